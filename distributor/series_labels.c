#include "distributor/series_labels.h"

#include "common/base/string_set.h"

#include <ctype.h>

#define LABEL_NAME_REPLACED "__name_replaced__"
#define LABEL_TYPE "__type__"
#define LABEL_UNIT "__unit__"

// A set that is being changed, with room for as many more labels as its maker asked for.
struct draft {
    struct label *items;
    size_t count;
};

static bool draft_init(struct draft *draft, struct labels from, size_t extra, struct arena *arena,
                       struct error *err)
{
    *draft = (struct draft){.items = ARENA_ARRAY(arena, struct label, from.count + extra, err)};
    for (size_t i = 0; draft->items && i < from.count; i++)
        draft->items[draft->count++] = from.items[i];
    return draft->items != NULL;
}

static void draft_set(struct draft *draft, struct bytes name, struct bytes value)
{
    size_t i = 0;
    while (i < draft->count && !bytes_equal(draft->items[i].name, name))
        i++;
    draft->items[i] = (struct label){name, value};
    draft->count = MAX(draft->count, i + 1);
}

// Sorts, and leaves out empty values.
static struct labels draft_finish(struct draft *draft)
{
    size_t count = 0;
    for (size_t i = 0; i < draft->count; i++) {
        if (draft->items[i].value.size)
            draft->items[count++] = draft->items[i];
    }
    SORT(draft->items, count, label_compare);
    return (struct labels){draft->items, count};
}

bool labels_sort(struct labels sent, struct arena *arena, struct labels *out, struct error *err)
{
    struct draft draft;
    if (!draft_init(&draft, sent, 0, arena, err))
        return false;
    *out = draft_finish(&draft);
    return true;
}

// A session ID is 16 hex digits, a little-endian number. Any other value stays as it is.
static bool bound_session(struct bytes *session, int64_t max_sessions, struct arena *arena,
                          struct error *err)
{
    if (!max_sessions) {
        *session = BYTES("");
        return true;
    }
    uint64_t number;
    if (!bytes_from_hex(*session, (uint8_t *)&number, sizeof number))
        return true;
    number = htole64(le64toh(number) % (uint64_t)max_sessions);
    char hex[2 * sizeof number + 1];
    bytes_to_hex((struct bytes){(const uint8_t *)&number, sizeof number}, hex);
    return arena_copy(arena, bytes_of(hex), session, err);
}

bool labels_of_request(struct labels sorted, const struct limits *limits, struct arena *arena,
                       struct labels *out, struct error *err)
{
    struct bytes session = labels_get(sorted, BYTES(LABEL_SESSION));
    struct draft draft;
    if (!bound_session(&session, limits->max_sessions_per_series, arena, err) ||
        !draft_init(&draft, sorted, 2, arena, err))
        return false;
    draft_set(&draft, BYTES(LABEL_SESSION), session);
    if (!labels_get(sorted, BYTES(LABEL_SERVICE)).size)
        draft_set(&draft, BYTES(LABEL_SERVICE), BYTES("unknown_service"));
    *out = draft_finish(&draft);
    return true;
}

bool labels_keep_type(struct labels request, struct value_type type, const struct limits *limits,
                      struct arena *arena, bool *kept, struct error *err)
{
    *kept = true;
    if (!limits->sample_type_relabeling_rules.count)
        return true;
    struct draft draft;
    if (!draft_init(&draft, request, 2, arena, err))
        return false;
    draft_set(&draft, BYTES(LABEL_TYPE), type.type);
    draft_set(&draft, BYTES(LABEL_UNIT), type.unit);
    struct labels labels = draft_finish(&draft);
    return relabel_apply(limits->sample_type_relabeling_rules, &labels, arena, kept, err);
}

static int compare_names(const void *a, const void *b)
{
    return bytes_compare(((const struct label *)a)->name, ((const struct label *)b)->name);
}

static bool refuse_duplicate(struct label label, struct refusal *refusal)
{
    return refusal_set(refusal, DISCARD_DUPLICATE_LABELS, "the label name '%.*s' comes twice",
                       BYTES_ARG(label.name));
}

// Of a sample's labels that have one name, the first stands.
static bool join(struct labels request, struct labels sample, struct arena *arena,
                 struct labels *out, struct refusal *refusal)
{
    for (size_t i = 1; i < request.count; i++) {
        if (!compare_names(&request.items[i - 1], &request.items[i]))
            return refuse_duplicate(request.items[i], refusal);
    }
    *out = request;
    if (!sample.count)
        return true;
    struct draft draft;
    if (!draft_init(&draft, request, sample.count, arena, &refusal->error))
        return false;
    struct string_set names = {0};
    for (size_t i = 0; i < sample.count; i++) {
        const struct label *label = &sample.items[i];
        if (!label->value.size ||
            bsearch(label, request.items, request.count, sizeof *label, compare_names))
            continue;
        uint32_t id;
        if (!string_set_add(&names, arena, label->name, &id, &refusal->error))
            return false;
        if (request.count + id == draft.count)
            draft.items[draft.count++] = *label;
    }
    *out = draft_finish(&draft);
    return true;
}

// Pyroscope's built-in relabel rules. The second one needs a `__type__` that the client sent.
static bool apply_default_rules(struct labels *labels, struct arena *arena, struct error *err)
{
    const struct bytes delta_prefix = BYTES("godeltaprof_");
    struct bytes name = labels_get(*labels, BYTES(LABEL_NAME));
    bool is_delta = bytes_has_prefix(name, delta_prefix);
    bool is_cpu_of_wall = bytes_equal(name, BYTES("wall")) &&
                          bytes_equal(labels_get(*labels, BYTES(LABEL_TYPE)), BYTES("cpu"));
    if (!is_delta && !is_cpu_of_wall)
        return true;
    struct draft draft;
    if (!draft_init(&draft, *labels, 2, arena, err))
        return false;
    draft_set(&draft, BYTES(LABEL_NAME_REPLACED), name);
    draft_set(&draft, BYTES(LABEL_NAME),
              is_delta ? bytes_slice(name, delta_prefix.size, name.size) : BYTES("process_cpu"));
    if (is_delta)
        draft_set(&draft, BYTES(LABEL_DELTA), BYTES("false"));
    *labels = draft_finish(&draft);
    return true;
}

static bool relabel(struct labels *labels, const struct limits *limits, struct arena *arena,
                    bool *kept, struct error *err)
{
    enum default_rules_position position = limits->ingestion_relabeling_default_rules_position;
    return (position != DEFAULT_RULES_FIRST || apply_default_rules(labels, arena, err)) &&
           relabel_apply(limits->ingestion_relabeling_rules, labels, arena, kept, err) &&
           (position != DEFAULT_RULES_LAST || !*kept || apply_default_rules(labels, arena, err));
}

static bool is_text(struct bytes value)
{
    return bytes_is_utf8(value) && !bytes_find(value, BYTES("\0"), NULL);
}

static bool check_label(struct label label, const struct limits *limits, struct refusal *refusal)
{
    if (label.name.size > limit_or_none(limits->max_label_name_length))
        return refusal_set(refusal, DISCARD_LABEL_NAME_LENGTH,
                           "the label name '%.*s' has %zu bytes, and "
                           "-validation.max-length-label-name allows %zu",
                           BYTES_ARG(label.name), label.name.size,
                           (size_t)limits->max_label_name_length);
    if (label.value.size > limit_or_none(limits->max_label_value_length))
        return refusal_set(refusal, DISCARD_LABEL_VALUE_LENGTH,
                           "the value of the label '%.*s' has %zu bytes, and "
                           "-validation.max-length-label-value allows %zu",
                           BYTES_ARG(label.name), label.value.size,
                           (size_t)limits->max_label_value_length);
    if (!label.name.size || !is_text(label.name))
        return refusal_set(refusal, DISCARD_INVALID_LABELS,
                           "the label name '%.*s' is empty, is not UTF-8 or holds a NUL",
                           BYTES_ARG(label.name));
    if (!is_text(label.value))
        return refusal_set(refusal, DISCARD_INVALID_LABELS,
                           "the value of the label '%.*s' is not UTF-8 or holds a NUL",
                           BYTES_ARG(label.name));
    return true;
}

static bool check_set(struct labels labels, const struct limits *limits, struct refusal *refusal)
{
    if (labels.count > limit_or_none(limits->max_label_names_per_series))
        return refusal_set(
            refusal, DISCARD_LABEL_COUNT,
            "a series has %zu labels, and -validation.max-label-names-per-series allows %zu",
            labels.count, (size_t)limits->max_label_names_per_series);
    if (!labels_get(labels, BYTES(LABEL_NAME)).size)
        return refusal_set(refusal, DISCARD_INVALID_LABELS, "the label " LABEL_NAME " is missing");
    if (!labels_get(labels, BYTES(LABEL_SERVICE)).size)
        return refusal_set(refusal, DISCARD_MISSING_LABELS,
                           "a relabel rule has removed the label " LABEL_SERVICE);
    for (size_t i = 0; i < labels.count; i++) {
        if (!check_label(labels.items[i], limits, refusal))
            return false;
    }
    return true;
}

// Makes it a name that Prometheus 2 would take, if turning dots into underscores can.
static bool sanitize_name(struct bytes *name, struct arena *arena, struct refusal *refusal)
{
    char *copy = arena_string(arena, *name, &refusal->error);
    if (!copy)
        return false;
    for (size_t i = 0; i < name->size; i++) {
        uint8_t character = name->data[i];
        if (character == '.')
            copy[i] = '_';
        else if (character != '_' && !isalpha(character) && !(i > 0 && isdigit(character)))
            return refusal_set(refusal, DISCARD_INVALID_LABELS,
                               "the label name '%.*s' may hold only letters, '_', '.' and, after "
                               "its start, digits, unless -validation.disable-label-sanitization",
                               BYTES_ARG(*name));
    }
    *name = bytes_of(copy);
    return true;
}

static bool is_stored(struct bytes name)
{
    return !bytes_has_prefix(name, BYTES("__")) ||
           !(series_is_derived_label(name) || bytes_equal(name, BYTES(LABEL_DELTA)) ||
             bytes_equal(name, BYTES("__order__")) || bytes_equal(name, BYTES("__otel__")));
}

static bool keep_stored(struct labels *labels, bool sanitizes, struct arena *arena,
                        struct refusal *refusal)
{
    struct draft draft;
    if (!draft_init(&draft, *labels, 0, arena, &refusal->error))
        return false;
    if (sanitizes) {
        for (size_t i = 0; i < draft.count; i++) {
            if (!sanitize_name(&draft.items[i].name, arena, refusal))
                return false;
        }
        SORT(draft.items, draft.count, label_compare);
    }
    size_t count = 0;
    for (size_t i = 0; i < draft.count; i++) {
        struct label label = draft.items[i];
        if (bytes_equal(label.name, BYTES(LABEL_NAME)) &&
            !series_clean_id_part(&label.value, arena, &refusal->error))
            return false;
        bool repeats = count && bytes_equal(draft.items[count - 1].name, label.name);
        if (repeats && !bytes_equal(draft.items[count - 1].value, label.value))
            return refuse_duplicate(label, refusal);
        if (!repeats && is_stored(label.name))
            draft.items[count++] = label;
    }
    *labels = (struct labels){draft.items, count};
    return true;
}

bool labels_of_series(struct labels request, struct labels sample, const struct limits *limits,
                      struct arena *arena, struct labels *out, struct refusal *refusal)
{
    bool kept;
    if (!join(request, sample, arena, out, refusal) ||
        !relabel(out, limits, arena, &kept, &refusal->error))
        return false;
    if (!kept) {
        *out = (struct labels){0};
        return true;
    }
    return check_set(*out, limits, refusal) &&
           keep_stored(out, !limits->disable_label_sanitization, arena, refusal);
}
