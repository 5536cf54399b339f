#include "common/remote/calls.h"

#include <ctype.h>
#include <time.h>

#define MOST_NAME_BYTES 255

#define MAX_TRIES 5
// Each pause is twice the last, less up to a half by chance. Together they pass one second, in
// which GCS lets an object be written only once.
#define FIRST_BACKOFF_NS (150 * NS_PER_MS)
#define SETUP_TIMEOUT_NS (30 * NS_PER_SECOND)

// Of an answer that is not an object. A page of a thousand of the longest keys is far smaller.
#define MOST_ANSWER_BYTES (16 * MIB)
// A refusal may be longer than the range that was asked for.
#define MOST_REFUSAL_BYTES (64 * KIB)

static size_t most_body_bytes(const struct store *store, store_operation *operation,
                              const struct errand *errand)
{
    if (operation != store->ops->get)
        return MOST_ANSWER_BYTES;
    return errand->size ? MAX(errand->size, MOST_REFUSAL_BYTES) : SIZE_MAX;
}

// If the deadline has passed, the message keeps the failure that led to the pause.
static bool back_off(const struct store *store, int tries, struct deadline deadline,
                     struct error *err)
{
    int64_t most_ns = FIRST_BACKOFF_NS << (tries - 1);
    int64_t pause_ns =
        most_ns - (int64_t)(clock_random(store->options->clock).low % (uint64_t)(most_ns / 2));
    if (deadline.clock)
        pause_ns = MAX(MIN(pause_ns, deadline.steady_ns - clock_steady_ns(deadline.clock)), 0);
    nanosleep(&(struct timespec){pause_ns / NS_PER_SECOND, pause_ns % NS_PER_SECOND}, NULL);
    struct error late;
    if (deadline_check(deadline, &late))
        return true;
    err->code = late.code;
    return error_wrap(err, "%s", late.message);
}

static bool run(struct store *store, store_operation *operation, struct errand *errand,
                struct deadline deadline, struct arena *arena, struct error *err)
{
    const struct web_call call = {store->web, deadline, arena, err,
                                  most_body_bytes(store, operation, errand)};
    const struct errand start = *errand;
    for (int tries = 1; !operation(store, &call, errand); tries++) {
        if (err->code != CODE_UNAVAILABLE || tries == MAX_TRIES) {
            // What is wrong between us and the store is no fault of whoever asked. Nor may a
            // missing bucket or upload pass for a missing object.
            bool seeks_object = operation == store->ops->get || operation == store->ops->measure ||
                                operation == store->ops->remove;
            if (err->code == CODE_FAILED_PRECONDITION ||
                (err->code == CODE_NOT_FOUND && !seeks_object))
                err->code = CODE_UNAVAILABLE;
            return false;
        }
        if (!back_off(store, tries, deadline, err))
            return false;
        *errand = start;
    }
    return true;
}

bool store_run(struct store *store, store_operation *operation, const char *key,
               struct errand *errand, struct deadline deadline, struct arena *arena,
               struct error *err)
{
    errand->key = arena_printf(arena, err, "%s%s", store->prefix, key);
    return errand->key && run(store, operation, errand, deadline, arena, err);
}

static bool get(struct bucket *bucket, const char *key, struct deadline deadline,
                struct arena *arena, struct bytes *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct errand errand = {0};
    return store_run(as_store(bucket), as_store(bucket)->ops->get, key, &errand, deadline, &scratch,
                     err) &&
           arena_copy(arena, errand.data, out, err);
}

static bool remove_object(struct bucket *bucket, const char *key, struct deadline deadline,
                          struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct store *store = as_store(bucket);
    return store_run(store, store->ops->remove, key, &(struct errand){0}, deadline, &scratch,
                     err) ||
           err->code == CODE_NOT_FOUND;
}

// Goes through every page, and keeps the objects in `out` unless that is NULL.
static bool run_paged(struct store *store, store_operation *operation, const char *prefix,
                      struct errand first, struct deadline deadline, struct arena *arena,
                      struct bucket_objects *out, struct error *err)
{
    do {
        CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
        struct errand errand = first;
        if (!store_run(store, operation, prefix, &errand, deadline, &scratch, err))
            return false;
        for (size_t i = 0; out && i < errand.objects.count; i++) {
            struct bucket_object object = errand.objects.items[i];
            if (!bytes_has_prefix(bytes_of(object.key), bytes_of(errand.key)))
                return error_set(err, CODE_UNAVAILABLE, "the store lists keys outside the prefix");
            // Such as the "a/" by which a console marks a folder.
            struct bytes key = bytes_of(object.key + strlen(store->prefix));
            if (!bucket_check_key(key, err))
                continue;
            object.key = arena_string(arena, key, err);
            if (!object.key || !VECTOR_PUSH(arena, &out->found, object, err))
                return false;
        }
        if (errand.token && first.token && strcmp(errand.token, first.token) == 0)
            return error_set(err, CODE_UNAVAILABLE, "the store's listing does not move on");
        first.token = errand.token ? arena_string(arena, bytes_of(errand.token), err) : NULL;
        if (errand.token && !first.token)
            return false;
    } while (first.token);
    return true;
}

static bool list(struct bucket *bucket, const char *prefix, struct deadline deadline,
                 struct arena *arena, struct bucket_objects *out, struct error *err)
{
    struct store *store = as_store(bucket);
    return run_paged(store, store->ops->list, prefix, (struct errand){0}, deadline, arena, out,
                     err);
}

static bool sweep(struct bucket *bucket, int64_t begun_before_ns, struct deadline deadline,
                  struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct store *store = as_store(bucket);
    return !store->ops->sweep || run_paged(store, store->ops->sweep, "",
                                           (struct errand){.begun_before_ns = begun_before_ns},
                                           deadline, &scratch, NULL, err);
}

static void destroy(struct bucket *bucket)
{
    struct store *store = as_store(bucket);
    arena_release(&store->arena);
    free(store);
}

struct store *store_create(size_t size, const struct store_ops *ops,
                           const struct remote_options *options, struct error *err)
{
    static const struct bucket_ops bucket_ops = {.begin = upload_begin,
                                                 .append = upload_append,
                                                 .commit = upload_commit,
                                                 .writer_destroy = upload_destroy,
                                                 .read = store_read,
                                                 .get = get,
                                                 .list = list,
                                                 .remove = remove_object,
                                                 .sweep = sweep,
                                                 .destroy = destroy};
    struct store *store = calloc(1, size);
    if (!store) {
        error_format(err, CODE_UNAVAILABLE, "no memory for a bucket");
        return NULL;
    }
    *store = (struct store){.bucket = {.ops = &bucket_ops}, .ops = ops, .options = options};
    store->prefix =
        arena_printf(&store->arena, err, "%s%s", options->prefix, *options->prefix ? "/" : "");
    if (store->prefix && web_create(options, &store->arena, &store->web, err))
        return store;
    destroy(&store->bucket);
    return NULL;
}

struct web_call store_setup_call(struct store *store, struct error *err)
{
    return (struct web_call){
        store->web, deadline_within(DEADLINE_NEVER, store->options->clock, SETUP_TIMEOUT_NS),
        &store->arena, err, MOST_ANSWER_BYTES};
}

bool store_check_name(const char *name, const char *flag, struct error *err)
{
    size_t size = strlen(name);
    if (!size)
        return error_set(err, CODE_INVALID_ARGUMENT, "%s is not set", flag);
    bool is_valid = size <= MOST_NAME_BYTES && isalnum((uint8_t)*name);
    for (size_t i = 0; is_valid && i < size; i++)
        is_valid = isalnum((uint8_t)name[i]) || strchr("-._", name[i]);
    return is_valid || error_set(err, CODE_INVALID_ARGUMENT,
                                 "%s must be a bare name; a path goes in -storage.prefix", flag);
}

bool store_open(struct store *store, bool is_set_up, const char *name, struct bucket **out,
                struct error *err)
{
    // Nothing has this key, so the answer is short.
    struct web_call call = store_setup_call(store, err);
    if (is_set_up && store_run(store, store->ops->list, "~probe", &(struct errand){0},
                               call.deadline, call.arena, err)) {
        *out = &store->bucket;
        return true;
    }
    destroy(&store->bucket);
    return *name ? error_wrap(err, "bucket '%.100s'", name) : false;
}
