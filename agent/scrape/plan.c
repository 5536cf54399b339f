#include "agent/scrape/plan.h"

#include "agent/scrape/draft.h"
#include "agent/scrape/url.h"
#include "common/base/clock.h"

#include <ctype.h>

#define MAX_SECONDS 3600

struct planning {
    const struct job *job;
    struct arena *arena; // For what lasts.
    plan_list *out;
    struct error *err;
};

// A candidate that relabelling has kept.
struct target {
    struct labels labels;
    struct bytes scheme;
    struct bytes address;
};

static bool is_address(struct bytes address)
{
    size_t host_size = 0;
    if (bytes_has_prefix(address, BYTES("[")) && !bytes_find(address, BYTES("]"), &host_size))
        return false;
    while (host_size < address.size && address.data[host_size] != ':')
        host_size++;
    for (size_t i = 0; i < host_size; i++) {
        if (!isalnum(address.data[i]) && !strchr(".-_[]:", address.data[i]))
            return false;
    }
    int64_t port;
    return host_size &&
           (host_size == address.size ||
            (bytes_to_int64(bytes_slice(address, host_size + 1, address.size), &port) && port > 0 &&
             port <= UINT16_MAX));
}

// People write a target as a URL too.
static struct target target_of(struct labels labels)
{
    struct target target = {labels, labels_get(labels, BYTES(LABEL_SCHEME)),
                            labels_get(labels, BYTES(LABEL_ADDRESS))};
    size_t at;
    if (bytes_find(target.address, BYTES("://"), &at)) {
        target.scheme = bytes_slice(target.address, 0, at);
        target.address = bytes_slice(target.address, at + 3, target.address.size);
    }
    // The address is shown and logged, so a password goes. The "@" stays, to be refused.
    const uint8_t *mark =
        target.address.size ? memrchr(target.address.data, '@', target.address.size) : NULL;
    if (mark)
        target.address =
            bytes_slice(target.address, (size_t)(mark - target.address.data), target.address.size);
    if (bytes_has_suffix(target.address, BYTES("/")))
        target.address.size--;
    if (!target.scheme.size || bytes_equal_fold(target.scheme, BYTES("http")))
        target.scheme = BYTES("http");
    else if (bytes_equal_fold(target.scheme, BYTES("https")))
        target.scheme = BYTES("https");
    return target;
}

static const char *fault_of(const struct target *target)
{
    if (!bytes_equal(target->scheme, BYTES("http")) && !bytes_equal(target->scheme, BYTES("https")))
        return "the scheme must be http or https";
    if (!is_address(target->address))
        return "the address must be host:port, with no user or path; a port's name must be one "
               "that the pod declares";
    return NULL;
}

// They are copied into the lasting arena.
static bool public_labels(const struct planning *planning, const struct target *target,
                          struct arena *scratch, struct labels *out)
{
    struct draft draft = draft_init(scratch, planning->err);
    struct bytes space = labels_get(target->labels, BYTES("namespace"));
    struct bytes container = labels_get(target->labels, BYTES("container"));
    const char *service = space.size && container.size
                              ? arena_printf(scratch, planning->err, "%.*s/%.*s", BYTES_ARG(space),
                                             BYTES_ARG(container))
                              : planning->job->name;
    draft_set(&draft, LABEL_SERVICE, service);
    draft_put(&draft, BYTES("instance"), target->address);
    for (size_t i = 0; i < target->labels.count; i++) {
        struct label label = target->labels.items[i];
        if (!bytes_has_prefix(label.name, BYTES("__")))
            draft_put(&draft, label.name, label.value);
    }
    if (!service || !draft_finish(&draft, out))
        return false;
    struct writer writer = writer_init(scratch, planning->err);
    labels_encode(*out, &writer);
    struct bytes encoded;
    if (!writer_finish(&writer, &encoded) ||
        !arena_copy(planning->arena, encoded, &encoded, planning->err))
        return false;
    struct reader reader = reader_init(encoded);
    return labels_decode(&reader, planning->arena, out, planning->err);
}

// The value of the first parameter `seconds`, or nothing.
static struct bytes seconds_in(struct bytes url)
{
    bytes_take_until(&url, '?');
    while (url.size) {
        struct bytes value = bytes_take_until(&url, '&');
        if (bytes_equal(bytes_take_until(&value, '='), BYTES("seconds")))
            return value;
    }
    return BYTES("");
}

static const char *url_of(const struct planning *planning, const struct target *target,
                          const struct kind *kind, struct bytes path, struct arena *scratch)
{
    const struct job *job = planning->job;
    const char *usual = job->kinds[kind - kinds].path;
    struct writer writer = writer_init(scratch, planning->err);
    writer_printf(&writer, "%.*s://", BYTES_ARG(target->scheme));
    writer_bytes(&writer, target->address);
    if (!path.size)
        url_write_path(&writer, bytes_of(job->path_prefix));
    url_write_path(&writer, path.size ? path : bytes_of(usual ? usual : kind->path));
    for (size_t i = 0; i < target->labels.count; i++) {
        struct bytes name = target->labels.items[i].name;
        // Given `seconds`, Go would answer with the change in what is in use, and in goroutines.
        if (bytes_has_prefix(name, BYTES(PARAMETER_PREFIX)) &&
            (kind->is_timed || !bytes_equal(name, BYTES(PARAMETER_PREFIX "seconds"))))
            url_write_parameter(&writer, bytes_slice(name, strlen(PARAMETER_PREFIX), name.size),
                                target->labels.items[i].value);
    }
    struct bytes url;
    // Go refuses to start a CPU profile while it still writes the one before.
    if (kind->is_timed && writer_finish(&writer, &url) && !seconds_in(url).size)
        writer_printf(&writer, "%cseconds=%ld", bytes_find(url, BYTES("?"), NULL) ? '&' : '?',
                      (long)MAX(job->interval_ns / NS_PER_SECOND - 1, 1));
    return writer_finish(&writer, &url) ? arena_string(planning->arena, url, planning->err) : NULL;
}

static bool is_wanted(const struct job *job, const struct kind *kind, struct bytes only)
{
    enum kind_choice choice = job->kinds[kind - kinds].choice;
    if (only.size)
        return choice != KIND_DISABLED && (bytes_equal(only, bytes_of(kind->key)) ||
                                           bytes_equal(only, bytes_of(kind->annotation)));
    // A godeltaprof kind takes the place of the one whose name it has, which would count it twice.
    for (size_t i = 0; choice == KIND_AS_USUAL && i < KIND_COUNT; i++) {
        if (job->kinds[i].choice == KIND_ENABLED && strcmp(kinds[i].name, kind->name) == 0)
            return false;
    }
    return choice == KIND_ENABLED || (choice == KIND_AS_USUAL && kind->is_usual);
}

static bool add_candidate(const struct planning *planning, struct labels labels)
{
    const struct job *job = planning->job;
    CLEANUP(arena_release) struct arena scratch = arena_init(planning->arena->budget);
    struct draft draft = draft_init(&scratch, planning->err);
    draft_set(&draft, "job", job->name);
    draft_set(&draft, LABEL_SCHEME, job->scheme);
    draft_put_all(&draft, (struct labels){job->parameters.items, job->parameters.count});
    draft_put_all(&draft, labels);
    bool is_kept;
    if (!draft_finish(&draft, &labels) ||
        !relabel_apply(job->rules, &labels, &scratch, &is_kept, planning->err))
        return false;
    if (!is_kept)
        return true;
    const struct target target = target_of(labels);
    struct bytes only = labels_get(labels, BYTES(LABEL_KIND));
    struct bytes path = only.size ? labels_get(labels, BYTES(LABEL_PATH)) : BYTES("");
    struct plan plan = {.address = arena_string(planning->arena, target.address, planning->err),
                        .fault = fault_of(&target)};
    if (!plan.address || !public_labels(planning, &target, &scratch, &plan.labels))
        return false;
    for (plan.kind = kinds; plan.kind < kinds + KIND_COUNT; plan.kind++) {
        if (!is_wanted(job, plan.kind, only))
            continue;
        if (!(plan.url = url_of(planning, &target, plan.kind, path, &scratch)))
            return false;
        int64_t seconds;
        plan.seconds = bytes_to_int64(seconds_in(bytes_of(plan.url)), &seconds)
                           ? MIN(MAX(seconds, 0), MAX_SECONDS)
                           : 0;
        if (!VECTOR_PUSH(planning->arena, planning->out, plan, planning->err))
            return false;
    }
    return true;
}

int plan_compare_identity(const struct plan *a, const struct plan *b)
{
    int order = strcmp(a->url, b->url);
    return order ? order : COMPARE(a->kind, b->kind);
}

// By labels too, so that of two plans for one endpoint the same always stands.
static int plan_compare(const void *a, const void *b)
{
    const struct plan *first = a, *second = b;
    int order = plan_compare_identity(first, second);
    return order ? order : labels_compare(first->labels, second->labels);
}

bool plans_make(const struct job *job, candidate_list candidates, struct arena *arena,
                plan_list *out, struct error *err)
{
    *out = (plan_list){0};
    const struct planning planning = {job, arena, out, err};
    for (size_t i = 0; i < candidates.count; i++) {
        if (!add_candidate(&planning, candidates.items[i]))
            return false;
    }
    VECTOR_SORT(out, plan_compare);
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (!kept || plan_compare_identity(&out->items[kept - 1], &out->items[i]) != 0)
            out->items[kept++] = out->items[i];
    }
    out->count = kept;
    return true;
}
