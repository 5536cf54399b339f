#include "agent/scrape/pod.h"

#include "agent/scrape/draft.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>

#define META "__meta_kubernetes_pod_"
#define ANNOTATION "profiles.grafana.com/"

json_t *json_at(const json_t *json, const char *path)
{
    json_t *member = NULL;
    for (struct bytes rest = bytes_of(path); rest.size; json = member) {
        char key[32];
        struct bytes step = bytes_take_until(&rest, '.');
        snprintf(key, sizeof key, "%.*s", BYTES_ARG(step));
        member = json_object_get(json, key);
    }
    return member;
}

const char *json_text_at(const json_t *json, const char *path)
{
    return json_string_value(json_at(json, path));
}

static bool is(const char *text, const char *wanted)
{
    return bytes_equal(bytes_of(text), bytes_of(wanted));
}

// A container, and one of its ports, which may be NULL.
struct place {
    const json_t *container;
    const json_t *port;
};

struct reading {
    const json_t *pod;
    VECTOR(struct place) places; // Each port, and each container that has none.
    struct arena *arena;
    struct error *err;
};

// NULL if it is absent or empty. `kind` may be NULL.
static const char *annotation(const json_t *pod, const struct kind *kind, const char *name)
{
    char key[96];
    snprintf(key, sizeof key, ANNOTATION "%s.%s", kind ? kind->annotation : "", name);
    const char *value =
        json_string_value(json_object_get(json_at(pod, "metadata.annotations"), kind ? key : name));
    return value && *value ? value : NULL;
}

static void set_mapped(struct draft *draft, const char *prefix, const char *key, const char *value)
{
    char *name = arena_printf(draft->arena, draft->err, "%s%s", prefix, key);
    draft->failed |= !name;
    for (char *letter = name; letter && *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    draft_set(draft, name, value);
}

static void describe_metadata(const json_t *pod, struct draft *draft)
{
    const char *key;
    json_t *value;
    json_t *labels = json_at(pod, "metadata.labels");
    json_object_foreach(labels, key, value)
    {
        set_mapped(draft, isdigit((unsigned char)*key) ? "_" : "", key, json_string_value(value));
        set_mapped(draft, META "label_", key, json_string_value(value));
        set_mapped(draft, META "labelpresent_", key, "true");
    }
    json_t *annotations = json_at(pod, "metadata.annotations");
    json_object_foreach(annotations, key, value)
    {
        set_mapped(draft, META "annotation_", key, json_string_value(value));
        set_mapped(draft, META "annotationpresent_", key, "true");
    }
    const json_t *owners = json_at(pod, "metadata.ownerReferences");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *owner = json_array_get(owners, i);
        if (json_is_true(json_at(owner, "controller"))) {
            draft_set(draft, META "controller_kind", json_text_at(owner, "kind"));
            draft_set(draft, META "controller_name", json_text_at(owner, "name"));
        }
    }
}

static void describe_pod(const json_t *pod, struct draft *draft)
{
    static const char *const fields[][2] = {
        {"namespace", "metadata.namespace"},
        {"pod", "metadata.name"},
        {"__meta_kubernetes_namespace", "metadata.namespace"},
        {META "name", "metadata.name"},
        {META "uid", "metadata.uid"},
        {META "node_name", "spec.nodeName"},
        {META "ip", "status.podIP"},
        {META "host_ip", "status.hostIP"},
        {META "phase", "status.phase"},
    };
    // Of two for one label, the later wins.
    static const char *const annotated[][2] = {
        {LABEL_SERVICE, "pyroscope.io/service_name"},
        {LABEL_SERVICE, "resource.opentelemetry.io/service.name"},
        {LABEL_SERVICE, ANNOTATION "service_name"},
        {"service_repository", ANNOTATION "service_repository"},
        {"service_git_ref", ANNOTATION "service_git_ref"},
        {"service_root_path", ANNOTATION "service_root_path"},
    };
    describe_metadata(pod, draft);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        draft_set(draft, fields[i][0], json_text_at(pod, fields[i][1]));
    for (size_t i = 0; i < COUNT_OF(annotated); i++)
        draft_set(draft, annotated[i][0], annotation(pod, NULL, annotated[i][1]));
    const json_t *conditions = json_at(pod, "status.conditions");
    draft_set(draft, META "ready", "unknown");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *condition = json_array_get(conditions, i);
        if (is(json_text_at(condition, "type"), "Ready"))
            draft_set(draft, META "ready",
                      is(json_text_at(condition, "status"), "True") ? "true" : "false");
    }
}

static int64_t number_of(struct place place)
{
    return json_integer_value(json_at(place.port, "containerPort"));
}

static void describe_place(const json_t *pod, struct place place, const char *port,
                           struct draft *draft)
{
    const char *ip = json_text_at(pod, "status.podIP");
    bool is_ipv6 = strchr(ip, ':');
    const char *address = arena_printf(draft->arena, draft->err, "%s%s%s%s%s", is_ipv6 ? "[" : "",
                                       ip, is_ipv6 ? "]" : "", port ? ":" : "", port ? port : "");
    draft->failed |= !address;
    draft_set(draft, LABEL_ADDRESS, address);
    draft_set(draft, "container", json_text_at(place.container, "name"));
    draft_set(draft, META "container_name", json_text_at(place.container, "name"));
    draft_set(draft, META "container_image", json_text_at(place.container, "image"));
    draft_set(draft, META "container_port_number", port);
    draft_set(draft, META "container_port_name", json_text_at(place.port, "name"));
    draft_set(draft, META "container_port_protocol", json_text_at(place.port, "protocol"));
}

// `kind` is NULL for all that the job has. `port` is NULL for that of the place.
static bool add(const struct reading *reading, const struct kind *kind, struct place place,
                const char *port, candidate_list *out)
{
    struct draft draft = draft_init(reading->arena, reading->err);
    if (!port && place.port &&
        !(port = arena_printf(reading->arena, reading->err, "%ld", (long)number_of(place))))
        return false;
    describe_pod(reading->pod, &draft);
    describe_place(reading->pod, place, port, &draft);
    if (kind) {
        draft_set(&draft, LABEL_KIND, kind->key);
        draft_set(&draft, LABEL_SCHEME, annotation(reading->pod, kind, "scheme"));
        draft_set(&draft, LABEL_PATH, annotation(reading->pod, kind, "path"));
    }
    struct labels labels;
    return draft_finish(&draft, &labels) && VECTOR_PUSH(reading->arena, out, labels, reading->err);
}

// How well a place answers to the annotations, from 0 for not at all.
static int merit(struct place place, const char *name, const char *number)
{
    struct bytes own = bytes_of(json_text_at(place.port, "name"));
    int64_t wanted;
    if (name)
        return bytes_equal(own, bytes_of(name));
    if (number)
        return bytes_to_int64(bytes_of(number), &wanted) && wanted == number_of(place);
    if (bytes_has_suffix(own, BYTES("-profiles")))
        return 3;
    if (bytes_equal(own, BYTES("http2")) || bytes_has_suffix(own, BYTES("-metrics")))
        return 2;
    return place.port != NULL;
}

// One port, so that a process that listens on several is counted once.
static bool add_kind(const struct reading *reading, const struct kind *kind, candidate_list *out)
{
    const char *name = annotation(reading->pod, kind, "port_name");
    const char *number = annotation(reading->pod, kind, "port");
    struct place best = {reading->places.items[0].container, NULL};
    int best_merit = 0;
    for (size_t i = 0; i < reading->places.count; i++) {
        if (merit(reading->places.items[i], name, number) > best_merit) {
            best = reading->places.items[i];
            best_merit = merit(best, name, number);
        }
    }
    // A port need not be declared. A name that is not makes a bad address, which /targets shows.
    return add(reading, kind, best, best_merit ? NULL : name ? name : number, out);
}

static bool find_places(struct reading *reading, const json_t *containers, bool are_init)
{
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        const json_t *ports = json_at(container, "ports");
        // Of the init containers, only sidecars still run.
        if (are_init && !is(json_text_at(container, "restartPolicy"), "Always"))
            continue;
        for (size_t j = 0; j < MAX(json_array_size(ports), 1); j++) {
            struct place place = {container, json_array_get(ports, j)};
            if (!VECTOR_PUSH(reading->arena, &reading->places, place, reading->err))
                return false;
        }
    }
    return true;
}

bool pod_candidates(const json_t *pod, bool ignores_annotations, struct arena *arena,
                    candidate_list *out, struct error *err)
{
    if (!is(json_text_at(pod, "status.phase"), "Running") || !json_text_at(pod, "status.podIP"))
        return true;
    struct reading reading = {.pod = pod, .arena = arena, .err = err};
    if (!find_places(&reading, json_at(pod, "spec.containers"), false) ||
        !find_places(&reading, json_at(pod, "spec.initContainers"), true))
        return false;
    for (size_t i = 0; ignores_annotations && i < reading.places.count; i++) {
        if (!add(&reading, NULL, reading.places.items[i], NULL, out))
            return false;
    }
    for (size_t i = 0; !ignores_annotations && reading.places.count && i < KIND_COUNT; i++) {
        if (bytes_equal_fold(bytes_of(annotation(pod, &kinds[i], "scrape")), BYTES("true")) &&
            !add_kind(&reading, &kinds[i], out))
            return false;
    }
    return true;
}
