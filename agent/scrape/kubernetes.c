// kubernetes_sd_configs: a copy of the pods that are targets, kept by the API's list and watch.
//
//     list, page by page ──► watch from the list's version ──► it ends: watch from the last event
//      ▲                        │
//      └── it is refused, or that version is gone
#include "agent/scrape/pod.h"
#include "agent/scrape/source.h"
#include "agent/scrape/url.h"
#include "common/document/text.h"
#include "common/json/json.h"

#include <jansson.h>
#include <search.h>

#define ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"
#define PODS_PER_PAGE "100"
#define PAGE_TIMEOUT_NS NS_PER_MINUTE
#define WATCH_NS (10 * NS_PER_MINUTE)
#define LONGEST_PAUSE_NS (30 * NS_PER_SECOND)

struct pod {
    const char *uid;
    struct bytes candidates; // Label sets, end to end.
    struct budget *budget;
    size_t size;
    char data[];
};

struct watch {
    struct source source;
    const struct kubernetes_config *config;
    struct access access;
    const char *url;
    struct budget *budget;
    struct fetcher *fetcher;
    struct fetch fetch;

    void *pods;    // A tree of tsearch's, by UID.
    void *listed;  // The same, of a list that is under way.
    char *version; // What `pods` is current at. NULL calls for a list.
    int64_t started_ns;
    int64_t pause_ns; // From one start to the next.
};

static int pod_compare(const void *a, const void *b)
{
    return strcmp(((const struct pod *)a)->uid, ((const struct pod *)b)->uid);
}

static void pod_destroy(void *subject)
{
    struct pod *pod = subject;
    budget_return(pod->budget, pod->size);
    free(pod);
}

static bool insert(struct watch *watch, void **tree, const char *uid, struct bytes candidates,
                   struct error *err)
{
    size_t uid_size = strlen(uid) + 1;
    size_t size = sizeof(struct pod) + uid_size + candidates.size;
    if (!budget_take(watch->budget, size, 0, err))
        return false;
    struct pod *pod = malloc(size);
    if (pod) {
        *pod = (struct pod){
            pod->data, {(uint8_t *)pod->data + uid_size, candidates.size}, watch->budget, size};
        memcpy(mempcpy(pod->data, uid, uid_size), candidates.data, candidates.size);
        if (tsearch(pod, tree, pod_compare))
            return true;
    }
    free(pod);
    budget_return(watch->budget, size);
    return error_set(err, CODE_UNAVAILABLE, "no memory for a pod");
}

static bool update(struct watch *watch, void **tree, const json_t *json, bool is_gone,
                   struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(watch->budget);
    const char *uid = json_text_at(json, "metadata.uid");
    candidate_list candidates = {0};
    if (!uid)
        return error_set(err, CODE_INVALID_ARGUMENT, "a pod has no UID");
    if (!is_gone &&
        !pod_candidates(json, watch->config->ignores_annotations, &arena, &candidates, err))
        return false;
    struct writer writer = writer_init(&arena, err);
    for (size_t i = 0; i < candidates.count; i++)
        labels_encode(candidates.items[i], &writer);
    struct bytes encoded;
    if (!writer_finish(&writer, &encoded))
        return false;

    struct pod *const *found = tfind(&(struct pod){.uid = uid}, tree, pod_compare);
    struct pod *old = found ? *found : NULL;
    if (bytes_equal(old ? old->candidates : BYTES(""), encoded))
        return true;
    watch->source.has_changed |= tree == &watch->pods;
    if (old) {
        tdelete(old, tree, pod_compare);
        pod_destroy(old);
    }
    return !encoded.size || insert(watch, tree, uid, encoded, err);
}

// An annotation may hold a NUL, for which jansson would refuse the whole list.
static bool parse(struct bytes input, struct arena *arena, json_t **out, struct error *err)
{
    static const uint8_t replacement[] = {'f', 'f', 'f', 'd'};
    if (!bytes_find(input, BYTES("\\u0000"), NULL))
        return json_parse(input, arena, out, err);
    uint8_t *text = (uint8_t *)arena_string(arena, input, err);
    for (size_t i = 0; text && i + 6 <= input.size; i += text[i] == '\\' ? 2 : 1) {
        if (text[i] == '\\' && memcmp(text + i, "\\u0000", 6) == 0)
            memcpy(text + i + 2, replacement, sizeof replacement);
    }
    return text && json_parse((struct bytes){text, input.size}, arena, out, err);
}

// `version` may be NULL.
static void set_version(struct watch *watch, const char *version)
{
    free(watch->version);
    watch->version = version ? strdup(version) : NULL;
}

static bool take_event(struct fetch *fetch, struct bytes line, struct error *err)
{
    struct watch *watch = CONTAINER_OF(fetch, struct watch, fetch);
    CLEANUP(arena_release) struct arena arena = arena_init(watch->budget);
    json_t *event;
    set_version(watch, NULL);
    if (!parse(line, &arena, &event, err))
        return false;
    struct bytes type = bytes_of(json_text_at(event, "type"));
    const json_t *object = json_at(event, "object");
    if (bytes_equal(type, BYTES("ERROR")))
        return error_set(err,
                         json_integer_value(json_at(object, "code")) == 410 ? CODE_OUT_OF_RANGE
                                                                            : CODE_UNAVAILABLE,
                         "%.*s", BYTES_ARG(bytes_of(json_text_at(object, "message"))));
    if (!bytes_equal(type, BYTES("BOOKMARK")) &&
        !update(watch, &watch->pods, object, bytes_equal(type, BYTES("DELETED")), err))
        return false;
    set_version(watch, json_text_at(object, "metadata.resourceVersion"));
    return true;
}

// `page` is the token of a list's next page, or NULL.
static bool request(struct watch *watch, const char *page, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct writer writer = writer_init(&arena, err);
    writer_printf(&writer, "%s?%s", watch->url,
                  watch->version ? "watch=true&allowWatchBookmarks=true" : "limit=" PODS_PER_PAGE);
    url_write_parameter(&writer, BYTES("resourceVersion"), bytes_of(watch->version));
    url_write_parameter(&writer, BYTES("continue"), bytes_of(page));
    url_write_parameter(&writer, BYTES("labelSelector"), bytes_of(watch->config->label_selector));
    url_write_parameter(&writer, BYTES("fieldSelector"), bytes_of(watch->config->field_selector));
    const char *url = writer_string(&writer);
    watch->fetch.on_line = watch->version ? take_event : NULL;
    return url && fetch_start(watch->fetcher, &watch->fetch, url,
                              watch->version ? WATCH_NS : PAGE_TIMEOUT_NS, err);
}

static bool take_page(struct watch *watch, struct bytes body, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(watch->budget);
    json_t *page;
    if (!parse(body, &arena, &page, err))
        return false;
    const char *version = json_text_at(page, "metadata.resourceVersion");
    if (!version)
        return error_set(err, CODE_INVALID_ARGUMENT, "the answer is not a list of pods");
    const json_t *items = json_at(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (!update(watch, &watch->listed, json_array_get(items, i), false, err))
            return false;
    }
    const char *next = json_text_at(page, "metadata.continue");
    if (!next || !*next) {
        tdestroy(watch->pods, pod_destroy);
        watch->pods = watch->listed;
        watch->listed = NULL;
        watch->source.has_changed = true;
        watch->source.fault = (struct error){0};
        set_version(watch, version);
    }
    return request(watch, next, err);
}

// A list follows, and its success clears the fault.
static void fail(struct watch *watch, const struct error *err)
{
    set_version(watch, NULL);
    watch->source.fault = *err;
    watch->pause_ns = MIN(2 * watch->pause_ns + NS_PER_SECOND, LONGEST_PAUSE_NS);
    tdestroy(watch->listed, pod_destroy);
    watch->listed = NULL;
}

static void on_end(struct fetch *fetch, struct bytes body, const struct error *err)
{
    struct watch *watch = CONTAINER_OF(fetch, struct watch, fetch);
    struct error own;
    if (!fetch->on_line) {
        if (err || !take_page(watch, body, &own))
            fail(watch, err ? err : &own);
        return;
    }
    if (!err || err->code == CODE_DEADLINE_EXCEEDED || err->code == CODE_OUT_OF_RANGE) {
        watch->pause_ns = 0;
        return;
    }
    fail(watch, err);
}

static void poll_watch(struct source *source, int64_t steady_ns)
{
    struct watch *watch = CONTAINER_OF(source, struct watch, source);
    if (watch->fetch.transfer) {
        // A watch that has lasted is a good one.
        if (watch->fetch.on_line && steady_ns > watch->started_ns + LONGEST_PAUSE_NS)
            watch->pause_ns = 0;
        return;
    }
    if (steady_ns < watch->started_ns + watch->pause_ns)
        return;
    watch->started_ns = steady_ns;
    struct error err;
    if (!request(watch, NULL, &err))
        fail(watch, &err);
}

struct listing {
    struct arena *arena;
    candidate_list *out;
    struct error *err;
    bool failed;
};

static void list_pod(const void *node, VISIT visit, void *context)
{
    struct listing *listing = context;
    if (visit != postorder && visit != leaf)
        return;
    struct reader reader = reader_init((*(const struct pod *const *)node)->candidates);
    for (struct labels labels; !listing->failed && reader_remaining(&reader);)
        listing->failed = !labels_decode(&reader, listing->arena, &labels, listing->err) ||
                          !VECTOR_PUSH(listing->arena, listing->out, labels, listing->err);
}

static bool list_pods(struct source *source, struct arena *arena, candidate_list *out,
                      struct error *err)
{
    struct listing listing = {arena, out, err, false};
    twalk_r(CONTAINER_OF(source, struct watch, source)->pods, list_pod, &listing);
    return !listing.failed;
}

static void release(void *subject)
{
    struct watch *watch = subject;
    fetch_cancel(&watch->fetch);
    tdestroy(watch->pods, pod_destroy);
    tdestroy(watch->listed, pod_destroy);
    free(watch->version);
}

static const char *find_server(const struct kubernetes_config *config, struct access *access,
                               struct arena *arena, struct error *err)
{
    *access = config->access;
    if (config->api_server)
        return config->api_server;
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !port) {
        error_format(err, CODE_INVALID_ARGUMENT,
                     "kubernetes_sd_configs: outside a pod, api_server must be set");
        return NULL;
    }
    if (!access->ca_file)
        access->ca_file = ACCOUNT "ca.crt";
    if (!access->secret && !access->secret_file)
        access->secret_file = ACCOUNT "token";
    return arena_printf(arena, err, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                        port);
}

// `space` is NULL for every namespace.
static bool add_watch(const struct kubernetes_config *config, const char *space,
                      struct fetcher *fetcher, struct arena *arena, source_list *out,
                      struct error *err)
{
    struct watch *watch = ARENA_NEW(arena, struct watch, err);
    if (!watch)
        return false;
    *watch = (struct watch){.source = {.poll = poll_watch, .list = list_pods},
                            .config = config,
                            .budget = arena->budget,
                            .fetcher = fetcher,
                            .fetch = {&watch->access, SIZE_MAX, .on_end = on_end}};
    const char *server = find_server(config, &watch->access, arena, err);
    if (!server)
        return false;
    watch->source.name = watch->url = arena_printf(arena, err, "%s/api/v1%s%s/pods", server,
                                                   space ? "/namespaces/" : "", space ? space : "");
    return watch->url && arena_defer(arena, release, watch, err) &&
           VECTOR_PUSH(arena, out, &watch->source, err);
}

bool kubernetes_create(const struct kubernetes_config *config, struct fetcher *fetcher,
                       struct arena *arena, source_list *out, struct error *err)
{
    for (size_t i = 0; i < config->namespaces.count; i++) {
        if (!add_watch(config, config->namespaces.items[i], fetcher, arena, out, err))
            return false;
    }
    struct bytes own = {0};
    if (config->has_own_namespace && !text_read_secret(ACCOUNT "namespace", arena, &own, err))
        return error_wrap(err, "own_namespace");
    return (config->namespaces.count && !own.size) ||
           add_watch(config, (const char *)own.data, fetcher, arena, out, err);
}
