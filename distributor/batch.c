#include "distributor/batch.h"

#include "common/base/lock.h"
#include "common/gzip/gzip.h"
#include "common/model/tenant.h"
#include "distributor/normalize.h"
#include "distributor/routes.h"
#include "distributor/series_labels.h"

#include <stdio.h>

// A profile on its way. It lives in its own arena.
struct delivery {
    struct batch *batch;
    struct arena *arena;
    size_t size;
    atomic_size_t pending; // Writes under way, and 1 while they are being started.
};

struct write {
    struct call call;
    struct write_request request;
    struct delivery *delivery;
};

static const struct metric_family received_profiles = {
    .name = "pyroscope_distributor_profiles_received_total",
    .kind = METRIC_COUNTER,
    .help = "Profiles that were decoded.",
    .labels = {"tenant"},
};

static const struct metric_family received_bytes = {
    .name = "kiln_distributor_received_bytes_total",
    .kind = METRIC_COUNTER,
    .help = "Unpacked bytes of the profiles that were decoded.",
    .labels = {"tenant"},
};

// A failure that a retry may mend outranks one that it cannot: a client that is told to give up
// would lose good profiles, while one that resends stored profiles does no harm.
static void note_failure(struct batch *batch, const struct error *err)
{
    LOCK_SCOPE(&batch->mutex);
    enum error_code held = batch->failure.code;
    if (held == CODE_OK || (held == CODE_INVALID_ARGUMENT && err->code != CODE_INVALID_ARGUMENT))
        batch->failure = *err;
}

void batch_refuse(struct batch *batch, const struct refusal *refusal, size_t size)
{
    struct refusal noted = *refusal;
    // Clients retry this code, but an arena gives it only to what would never fit.
    if (noted.error.code == CODE_RESOURCE_EXHAUSTED && noted.reason != DISCARD_RATE_LIMITED) {
        noted.error.code = CODE_INVALID_ARGUMENT;
        noted.reason = DISCARD_PROFILE_SIZE;
    }
    if (noted.error.code == CODE_INVALID_ARGUMENT || noted.reason == DISCARD_RATE_LIMITED)
        discard_count(batch->distributor->options.metrics, batch->tenant, noted.reason, size);
    note_failure(batch, &noted.error);
}

void batch_end(struct batch *batch)
{
    if (atomic_fetch_sub(&batch->pending, 1) == 1)
        batch->finish(batch->context, batch->failure.code == CODE_OK ? NULL : &batch->failure);
}

static bool admit(struct batch *batch, const struct http_request *request, struct error *err)
{
    const struct distributor_options *options = &batch->distributor->options;
    if (!tenant_parse(options->multitenancy_enabled, http_header(request, TENANT_HEADER),
                      batch->arena, &batch->tenant, err) ||
        !overrides_get(options->overrides, batch->tenant, batch->arena, &batch->limits, err) ||
        !ring_store_get(options->ingesters, batch->arena, &batch->ring, err))
        return false;
    size_t max_size = limit_or_none(batch->limits->ingestion_body_limit_bytes);
    if (request->body.size <= max_size)
        return true;
    discard_count(options->metrics, batch->tenant, DISCARD_BODY_SIZE, request->body.size);
    return error_set(err, CODE_INVALID_ARGUMENT,
                     "the body has %zu bytes, and -distributor.ingestion-body-limit-mb allows %zu",
                     request->body.size, max_size);
}

struct batch *batch_begin(struct distributor *distributor, struct http_request *request,
                          struct deadline deadline, batch_finish *finish, void *context)
{
    struct error err;
    struct batch *batch = ARENA_ARRAY(request->arena, struct batch, 1, &err);
    if (batch) {
        *batch = (struct batch){.arena = request->arena,
                                .now_ns = clock_now_ns(distributor->options.clock),
                                .arrival_ns = clock_stamp_ns(distributor->options.clock),
                                .distributor = distributor,
                                .deadline = deadline,
                                .finish = finish,
                                .context = context,
                                .pending = 1,
                                .mutex = PTHREAD_MUTEX_INITIALIZER};
        if (admit(batch, request, &err))
            return batch;
    }
    if (err.code == CODE_RESOURCE_EXHAUSTED)
        err.code = CODE_INVALID_ARGUMENT;
    finish(context, &err);
    return NULL;
}

bool batch_refuse_size(const struct batch *batch, struct refusal *refusal)
{
    return refusal_set(refusal, DISCARD_PROFILE_SIZE,
                       "unpacked, the profile has more than the %zu bytes that "
                       "-validation.max-profile-size-bytes allows",
                       (size_t)batch->limits->max_profile_size_bytes);
}

bool batch_explain_failure(const struct batch *batch, struct refusal *refusal)
{
    return refusal->error.code == CODE_OUT_OF_RANGE && batch_refuse_size(batch, refusal);
}

bool batch_refuse_total(const struct batch *batch, struct refusal *refusal)
{
    return refusal_set(refusal, DISCARD_BODY_SIZE,
                       "unpacked, the request's profiles have more than the %zu bytes that "
                       "-distributor.ingestion-body-limit-mb allows",
                       limit_or_none(batch->limits->ingestion_body_limit_bytes));
}

bool batch_unpack(const struct batch *batch, struct bytes *payload, struct arena *arena,
                  struct refusal *refusal)
{
    size_t max_size = limit_or_none(batch->limits->max_profile_size_bytes);
    if (!gzip_has_magic(*payload))
        return payload->size <= max_size || batch_refuse_size(batch, refusal);
    return gzip_inflate(*payload, max_size, arena, payload, &refusal->error) ||
           batch_explain_failure(batch, refusal);
}

static bool make_id(const struct batch *batch, const struct submission *submission,
                    struct arena *arena, struct provenance *provenance, struct error *err)
{
    if (!submission->payload_hash || submission->profile->time_ns <= 0) {
        provenance->id = profile_id_of(clock_random(batch->distributor->options.clock));
        return true;
    }
    struct writer writer = writer_init(arena, err);
    writer_u64(&writer, submission->payload_hash->low);
    writer_u64(&writer, submission->payload_hash->high);
    writer_uvarint(&writer, submission->part);
    writer_sized(&writer, submission->client_id);
    labels_encode(provenance->labels, &writer);
    struct bytes identity;
    if (!writer_finish(&writer, &identity))
        return false;
    provenance->id = profile_id_of(hash128(identity, 0));
    return true;
}

static bool charge(struct batch *batch, const struct submission *submission,
                   struct refusal *refusal)
{
    const struct distributor_options *options = &batch->distributor->options;
    metric_add(metrics_get(options->metrics, &received_profiles, &batch->tenant), 1);
    metric_add(metrics_get(options->metrics, &received_bytes, &batch->tenant),
               (int64_t)submission->size);
    size_t size = submission->size;
    for (size_t i = 0; i < submission->labels.count; i++)
        size += submission->labels.items[i].name.size + submission->labels.items[i].value.size;
    return rate_limiter_take(&batch->distributor->rate_limiter, batch->tenant, batch->limits, size,
                             clock_steady_ns(options->clock), &batch->is_within_rate, refusal) &&
           (submission->size <= limit_or_none(batch->limits->max_profile_size_bytes) ||
            batch_refuse_size(batch, refusal));
}

static void release_child(const struct batch *batch, struct arena *arena)
{
    if (arena != batch->arena)
        arena_release(arena);
}

static void delivery_unref(struct delivery *delivery)
{
    if (atomic_fetch_sub(&delivery->pending, 1) != 1)
        return;
    struct batch *batch = delivery->batch;
    release_child(batch, delivery->arena);
    batch_end(batch);
}

// Unless the profile or the client is at fault, the code is the one that every client retries.
static void refuse_write(const struct delivery *delivery, const struct error *err)
{
    struct refusal refusal = {.error = *err};
    if (err->code != CODE_INVALID_ARGUMENT && err->code != CODE_RESOURCE_EXHAUSTED &&
        err->code != CODE_CANCELED && err->code != CODE_DEADLINE_EXCEEDED) {
        refusal.error.code = CODE_UNAVAILABLE;
        error_prefix(&refusal.error, "storage is unavailable");
    }
    batch_refuse(delivery->batch, &refusal, delivery->size);
}

static void write_done(struct call *call)
{
    struct delivery *delivery = CONTAINER_OF(call, struct write, call)->delivery;
    if (call->error.code != CODE_OK)
        refuse_write(delivery, &call->error);
    delivery_unref(delivery);
}

static bool deliver(struct batch *batch, const struct normalized *normalized, size_t size,
                    struct arena *arena, struct error *err)
{
    size_t count = normalized->uploads.count;
    struct delivery *delivery = ARENA_ARRAY(arena, struct delivery, 1, err);
    struct write *writes = ARENA_ARRAY(arena, struct write, count, err);
    if (!delivery || !writes)
        return false;
    *delivery =
        (struct delivery){.batch = batch, .arena = arena, .size = size, .pending = count + 1};
    atomic_fetch_add(&batch->pending, 1);
    for (size_t i = 0; i < count; i++) {
        const struct upload *upload = &normalized->uploads.items[i];
        writes[i] = (struct write){.call = {.service = SERVICE_INGESTER,
                                            .method = METHOD_WRITE,
                                            .request = &writes[i].request,
                                            .arena = arena,
                                            .deadline = batch->deadline,
                                            .done = write_done},
                                   .request = {.tenant = batch->tenant, .upload = upload},
                                   .delivery = delivery};
        replicator_call(&batch->distributor->replicator, batch->ring, size / count,
                        &writes[i].call);
    }
    delivery_unref(delivery);
    return true;
}

static bool submit(struct batch *batch, const struct submission *submission, struct arena *arena,
                   struct refusal *refusal)
{
    struct provenance provenance = {.now_ns = batch->now_ns, .arrival_ns = batch->arrival_ns};
    struct normalized normalized;
    if (!deadline_check(batch->deadline, &refusal->error) || !charge(batch, submission, refusal) ||
        !labels_sort(submission->labels, arena, &provenance.labels, &refusal->error) ||
        !make_id(batch, submission, arena, &provenance, &refusal->error) ||
        !normalize(submission->profile, &provenance, batch->limits, arena, &normalized, refusal))
        return false;
    if (normalized.was_dropped_by_rules && !normalized.uploads.count)
        discard_count(batch->distributor->options.metrics, batch->tenant, DISCARD_RELABELED,
                      submission->size);
    return deliver(batch, &normalized, submission->size, arena, &refusal->error);
}

// Says which profile a refusal is about, in as many of its labels as leave room for the cause.
static void name_profile(struct labels labels, struct error *err)
{
    char text[160] = "";
    size_t size = 0;
    for (size_t i = 0; i < labels.count && size < sizeof text; i++)
        size += (size_t)snprintf(text + size, sizeof text - size, "%s%.*s=\"%.*s\"", i ? "," : "",
                                 BYTES_ARG(labels.items[i].name), BYTES_ARG(labels.items[i].value));
    error_prefix(err, "profile {%s%s}", text, size < sizeof text ? "" : "...");
}

void batch_submit(struct batch *batch, const struct submission *submission, struct arena *arena)
{
    struct refusal refusal = {0};
    if (submit(batch, submission, arena, &refusal))
        return;
    name_profile(submission->labels, &refusal.error);
    batch_refuse(batch, &refusal, submission->size);
    release_child(batch, arena);
}
