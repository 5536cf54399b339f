// push.v1.PusherService/Push: any number of label sets, each with any number of pprofs.
#include "common/formats/pprof.h"
#include "common/gzip/gzip.h"
#include "common/model/tenant.h"
#include "common/rpc/codec.h"
#include "distributor/batch.h"
#include "distributor/push.pb-c.h"
#include "distributor/routes.h"

struct push {
    struct batch *batch;
    size_t profile_count;
    size_t spent_bytes;
};

static void finish(void *call, const struct error *err)
{
    static const Push__V1__PushResponse response = PUSH__V1__PUSH_RESPONSE__INIT;
    if (err)
        rpc_fail(call, err);
    else
        rpc_reply(call, &response.base);
}

// All of a request's profiles together, unpacked and each with its labels, obey the body's limit.
// That bounds the work that one request can ask for.
static bool spend(struct push *push, size_t size, struct refusal *refusal)
{
    size_t max_size = limit_or_none(push->batch->limits->ingestion_body_limit_bytes);
    push->spent_bytes += size;
    return push->spent_bytes <= max_size || batch_refuse_total(push->batch, refusal);
}

static struct bytes payload_of(const Push__V1__RawSample *sample)
{
    return (struct bytes){sample->raw_profile.data, sample->raw_profile.len};
}

static size_t size_of_labels(const Push__V1__RawProfileSeries *series)
{
    size_t size = series->n_labels;
    for (size_t i = 0; i < series->n_labels; i++)
        size += strlen(series->labels[i]->name) + strlen(series->labels[i]->value);
    return size;
}

static bool read_labels(struct push *push, const Push__V1__RawProfileSeries *series,
                        struct arena *arena, struct labels *out, struct refusal *refusal)
{
    // The first keeps a request that is past its limit from being measured over and over.
    if (!spend(push, 0, refusal) || !spend(push, size_of_labels(series), refusal))
        return false;
    struct label *items = ARENA_ARRAY(arena, struct label, series->n_labels, &refusal->error);
    if (!items)
        return false;
    for (size_t i = 0; i < series->n_labels; i++)
        items[i] =
            (struct label){bytes_of(series->labels[i]->name), bytes_of(series->labels[i]->value)};
    *out = (struct labels){items, series->n_labels};
    return true;
}

static bool unpack(struct push *push, struct bytes *payload, struct arena *arena,
                   struct refusal *refusal)
{
    size_t held = arena->size;
    if (batch_unpack(push->batch, payload, arena, refusal))
        return spend(push, payload->size, refusal);
    // It may have been unpacked a long way before it failed.
    push->spent_bytes += arena->size - held;
    return false;
}

static bool submit(struct push *push, const Push__V1__RawProfileSeries *series,
                   const Push__V1__RawSample *sample, struct arena *arena, struct refusal *refusal)
{
    struct bytes payload = payload_of(sample);
    struct labels labels;
    struct profile profile;
    if (!read_labels(push, series, arena, &labels, refusal) ||
        !unpack(push, &payload, arena, refusal) ||
        !pprof_decode(payload, PPROF_STANDARD, arena, &profile, &refusal->error))
        return false;
    struct hash128 payload_hash = hash128(payload, 0);
    const struct submission submission = {.labels = labels,
                                          .profile = &profile,
                                          .size = payload.size,
                                          .payload_hash = &payload_hash,
                                          .client_id = bytes_of(sample->id)};
    batch_submit(push->batch, &submission, arena);
    return true;
}

// Among several, each profile gives its memory back as soon as it is durable.
static void push_profile(struct push *push, const Push__V1__RawProfileSeries *series,
                         const Push__V1__RawSample *sample)
{
    struct refusal refusal = {0};
    bool is_alone = push->profile_count == 1;
    struct arena *arena =
        is_alone ? push->batch->arena : arena_child(push->batch->arena, &refusal.error);
    if (arena && submit(push, series, sample, arena, &refusal))
        return;
    batch_refuse(push->batch, &refusal, sample->raw_profile.len);
    if (arena && !is_alone)
        arena_release(arena);
}

// What the request would spend if its gzip streams say the truth.
static double claimed_bytes(const Push__V1__PushRequest *request)
{
    double total = 0;
    for (size_t i = 0; i < request->n_series; i++) {
        const Push__V1__RawProfileSeries *series = request->series[i];
        total += (double)size_of_labels(series) * (double)series->n_samples;
        for (size_t j = 0; j < series->n_samples; j++) {
            struct bytes payload = payload_of(series->samples[j]);
            total += (double)(gzip_has_magic(payload) ? gzip_claimed_size(payload) : payload.size);
        }
    }
    return total;
}

// Refuses a request that is past the body's limit before any of it is stored. A damaged stream can
// claim any size, so what seems too large is unpacked on trial.
static bool check_total(struct push trial, const Push__V1__PushRequest *request,
                        struct refusal *refusal)
{
    size_t max_size = limit_or_none(trial.batch->limits->ingestion_body_limit_bytes);
    if (trial.profile_count == 1 || claimed_bytes(request) <= (double)max_size)
        return true;
    for (size_t i = 0; i < request->n_series; i++) {
        for (size_t j = 0; j < request->series[i]->n_samples; j++) {
            CLEANUP(arena_release) struct arena scratch = arena_init(trial.batch->arena->budget);
            struct bytes payload = payload_of(request->series[i]->samples[j]);
            struct refusal ignored = {0};
            trial.spent_bytes += size_of_labels(request->series[i]);
            unpack(&trial, &payload, &scratch, &ignored);
            if (!spend(&trial, 0, refusal))
                return false;
        }
    }
    return true;
}

static bool push_request(struct batch *batch, const Push__V1__PushRequest *request,
                         struct refusal *refusal)
{
    struct push push = {.batch = batch};
    for (size_t i = 0; i < request->n_series; i++)
        push.profile_count += request->series[i]->n_samples;
    if (!push.profile_count)
        return error_set(&refusal->error, CODE_INVALID_ARGUMENT, "no profiles received");
    if (!check_total(push, request, refusal))
        return false;
    for (size_t i = 0; i < request->n_series; i++) {
        for (size_t j = 0; j < request->series[i]->n_samples; j++)
            push_profile(&push, request->series[i], request->series[i]->samples[j]);
    }
    return true;
}

// Ends the batch. `size` is that of the encoded request.
static void push_all(struct batch *batch, const ProtobufCMessage *request, size_t size)
{
    struct refusal refusal = {0};
    if (!push_request(batch, (const Push__V1__PushRequest *)request, &refusal))
        batch_refuse(batch, &refusal, size);
    batch_end(batch);
}

static void handle(void *distributor, struct http_request *request)
{
    struct rpc_call *call =
        gate_read_call(distributor, &push__v1__push_request__descriptor, request);
    struct batch *batch =
        call ? batch_begin(distributor, request, call->deadline, finish, call) : NULL;
    if (batch)
        push_all(batch, call->request, request->body.size);
}

struct outcome {
    struct latch latch;
    struct error error;
};

static void finish_here(void *context, const struct error *err)
{
    struct outcome *outcome = context;
    if (err)
        outcome->error = *err;
    latch_count_down(&outcome->latch);
}

bool distributor_push(struct distributor *distributor, const char *tenant, struct bytes request,
                      struct tasks *tasks, struct deadline deadline, struct error *err)
{
    struct budget budget = budget_within(distributor->options.budget);
    CLEANUP(arena_release) struct arena arena = arena_init(&budget);
    ProtobufCMessage *message;
    if (!codec_decode(CODEC_PROTO, &push__v1__push_request__descriptor, request, &arena, &message,
                      err)) {
        if (err->code == CODE_RESOURCE_EXHAUSTED)
            err->code = CODE_INVALID_ARGUMENT;
        return false;
    }
    const struct http_header header = {TENANT_HEADER, bytes_of(tenant)};
    struct http_request own = {
        .headers = &header, .header_count = 1, .body = request, .arena = &arena};
    struct outcome outcome = {0};
    latch_init(&outcome.latch, 1);
    struct batch *batch = batch_begin(distributor, &own, deadline, finish_here, &outcome);
    if (batch)
        push_all(batch, message, request.size);
    tasks_wait(tasks, &outcome.latch);
    latch_release(&outcome.latch);
    *err = outcome.error;
    return err->code == CODE_OK;
}

static void refuse(void *distributor, struct http_request *request, int status,
                   const struct error *err)
{
    gate_count_refusal(distributor, request, status);
    rpc_refuse(request, err);
}

const struct http_route push_routes[] = {
    {.path = "/push.v1.PusherService/Push", .handle = handle, .refuse = refuse},
    {0},
};
