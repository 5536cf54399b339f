// The formats of /ingest that profilers write for their own viewers. Each says what it measures,
// and may measure several things.
#include "common/formats/cpuprofile.h"
#include "common/formats/jfr/jfr.h"
#include "common/formats/perf/script.h"
#include "common/formats/speedscope.h"
#include "distributor/ingest.h"

#define JFR_DEFAULT_PERIOD_NS (10 * NS_PER_MS)

struct recording {
    struct profile_set set;
    struct bytes app;
    struct label label; // One more for every profile, unless its value is empty.
    struct bytes side_payload;
};

static bool begin(const struct ingest *ingest, struct recording *recording, struct error *err)
{
    *recording = (struct recording){.app = ingest->app};
    return profile_set_init(&recording->set,
                            limit_or_none(ingest->batch->limits->max_profile_size_bytes),
                            ingest->batch->arena, err);
}

static bool submit(struct ingest *ingest, const struct recording *recording)
{
    struct hash128 hash = hash128(ingest->body, hash64(recording->side_payload, 0));
    size_t size = ingest->body.size + recording->side_payload.size;
    size_t count = recording->set.members.count;
    for (size_t i = 0; i < count; i++) {
        const struct set_member *member = &recording->set.members.items[i];
        const struct label labels[] = {{BYTES(LABEL_NAME), member->kind->name}, recording->label};
        ingest_submit(ingest, recording->app,
                      (struct submission){.labels = {labels, recording->label.value.size ? 2 : 1},
                                          .profile = &member->profile,
                                          .size = size / count,
                                          .payload_hash = &hash,
                                          .part = i});
    }
    return true;
}

static int64_t period_ns(const struct ingest *ingest, int64_t without_rate_ns)
{
    return ingest->sample_rate ? NS_PER_SECOND / ingest->sample_rate : without_rate_ns;
}

static bool read_jfr_labels(const struct ingest *ingest, struct recording *recording,
                            struct refusal *refusal)
{
    multipart_find(ingest->form, "labels", &recording->side_payload);
    return batch_unpack(ingest->batch, &recording->side_payload, ingest->batch->arena, refusal);
}

bool ingest_jfr(struct ingest *ingest, struct refusal *refusal)
{
    struct recording recording;
    if (!begin(ingest, &recording, &refusal->error) ||
        (ingest->form && !read_jfr_labels(ingest, &recording, refusal)))
        return false;
    const struct jfr_input input = {.recording = ingest->body,
                                    .labels = recording.side_payload,
                                    .period_ns = period_ns(ingest, JFR_DEFAULT_PERIOD_NS)};
    recording.label.name = BYTES("jfr_event");
    if (!jfr_decode(&input, &recording.set, &recording.label.value, &refusal->error))
        return batch_explain_failure(ingest->batch, refusal);
    return submit(ingest, &recording);
}

// The app's name types a file's only profile, as it does folded text, unless their units disagree.
static bool type_by_name(const struct ingest *ingest, struct recording *recording,
                         struct error *err)
{
    struct app_type type = app_type_of(ingest->app, NS_PER_SECOND);
    recording->app = type.app;
    struct set_member *member = recording->set.members.items;
    if (!recording->set.members.count || !bytes_equal(member->kind->types[0].unit, type.type.unit))
        return true;
    struct profile_kind *kind = ARENA_NEW(ingest->batch->arena, struct profile_kind, err);
    if (!kind)
        return false;
    *kind = (struct profile_kind){type.name, type.period, {type.type}};
    member->kind = kind;
    member->profile.types = kind->types;
    member->profile.period = kind->period;
    return true;
}

bool ingest_speedscope(struct ingest *ingest, struct refusal *refusal)
{
    // Such an upload repeats samples of another, as with folded text.
    if (labels_get(ingest->labels, BYTES("profile_id")).size)
        return true;
    struct error *err = &refusal->error;
    struct recording recording;
    bool is_single;
    if (!begin(ingest, &recording, err) ||
        !speedscope_decode(ingest->body, &recording.set, &is_single, err) ||
        (is_single && !type_by_name(ingest, &recording, err)))
        return batch_explain_failure(ingest->batch, refusal);
    return submit(ingest, &recording);
}

bool ingest_perf_script(struct ingest *ingest, struct refusal *refusal)
{
    const struct perf_options options = {.default_period_ns = period_ns(ingest, 0)};
    struct recording recording;
    if (!begin(ingest, &recording, &refusal->error) ||
        !perf_script_decode(ingest->body, &options, &recording.set, &refusal->error))
        return batch_explain_failure(ingest->batch, refusal);
    return submit(ingest, &recording);
}

bool ingest_cpuprofile(struct ingest *ingest, struct refusal *refusal)
{
    struct recording recording;
    if (!begin(ingest, &recording, &refusal->error) ||
        !cpuprofile_decode(ingest->body, &recording.set, &refusal->error))
        return batch_explain_failure(ingest->batch, refusal);
    return submit(ingest, &recording);
}
