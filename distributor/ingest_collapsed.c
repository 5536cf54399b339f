// The formats of /ingest that hold only stacks and counts. The app's name gives their type.
#include "common/formats/collapsed.h"
#include "distributor/ingest.h"

static bool ingest_collapsed(struct ingest *ingest, enum collapsed_format format,
                             struct refusal *refusal)
{
    // Old SDKs send a span's samples under this label, and again as part of the whole profile.
    if (labels_get(ingest->labels, BYTES("profile_id")).size)
        return true;
    struct app_type type = app_type_of(ingest->app, ingest->sample_rate);
    const struct collapsed_options options = {
        .format = format,
        .type = type.type,
        .period = type.period,
        .scale = type.scale,
        .max_bytes = limit_or_none(ingest->batch->limits->max_profile_size_bytes)};
    struct profile profile;
    if (!collapsed_decode(ingest->body, &options, ingest->batch->arena, &profile, &refusal->error))
        return batch_explain_failure(ingest->batch, refusal);
    // No payload hash: two such uploads can well be equal without one being a retry.
    const struct label name = {BYTES(LABEL_NAME), type.name};
    ingest_submit(
        ingest, type.app,
        (struct submission){.labels = {&name, 1}, .profile = &profile, .size = ingest->body.size});
    return true;
}

bool ingest_folded(struct ingest *ingest, struct refusal *refusal)
{
    return ingest_collapsed(ingest, COLLAPSED_FOLDED, refusal);
}

bool ingest_lines(struct ingest *ingest, struct refusal *refusal)
{
    return ingest_collapsed(ingest, COLLAPSED_LINES, refusal);
}

bool ingest_trie(struct ingest *ingest, struct refusal *refusal)
{
    return ingest_collapsed(ingest, COLLAPSED_TRIE, refusal);
}

bool ingest_tree(struct ingest *ingest, struct refusal *refusal)
{
    return ingest_collapsed(ingest, COLLAPSED_TREE, refusal);
}
