#include "querier/api/selection.h"

#define SHORT_ID_BYTES 8
#define LONG_ID_BYTES 16

// How the IDs of one field are written.
struct id_form {
    const char *field;
    const char *description;
    size_t size;
    bool (*parse)(struct bytes text, uint8_t *out, size_t size);
    int (*compare)(const void *a, const void *b);
};

bool selection_init(struct selection *selection, const struct request *request,
                    const char *profile_type, const char *selector, int64_t start_ms,
                    int64_t end_ms, struct error *err)
{
    *selection = (struct selection){0};
    return profile_type_parse(bytes_of(profile_type), &selection->type, err) &&
           request_window(request, start_ms, end_ms, &selection->window, err) &&
           selector_require(&selection->selector, BYTES(LABEL_PROFILE_TYPE), selection->type.id,
                            request->arena, err) &&
           selector_parse(&selection->selector, bytes_of(selector), request->arena, err);
}

struct query selection_query(const struct selection *selection, const struct request *request)
{
    struct query query = request_query(request, selection->window);
    query.selector = selection->selector;
    return query;
}

bool selection_filter_stacks(struct selection *selection, const struct request *request,
                             const Api__StackSelector *stacks, struct error *err)
{
    if (!stacks)
        return true;
    struct bytes *names = ARENA_ARRAY(request->arena, struct bytes, stacks->n_call_site, err);
    if (!names)
        return false;
    for (size_t i = 0; i < stacks->n_call_site; i++)
        names[i] = bytes_of(stacks->call_site[i]->name);
    selection->filter.call_site = (struct names){names, stacks->n_call_site};
    return true;
}

static bool parse_uuid(struct bytes text, uint8_t *out, size_t size)
{
    struct profile_id id;
    if (!profile_id_parse(text, &id))
        return false;
    memcpy(out, id.bytes, size);
    return true;
}

static int compare_short_ids(const void *a, const void *b)
{
    return memcmp(a, b, SHORT_ID_BYTES);
}

static int compare_long_ids(const void *a, const void *b)
{
    return memcmp(a, b, LONG_ID_BYTES);
}

static bool parse_ids(const struct id_form *form, char *const *texts, size_t count,
                      struct arena *arena, struct id_list *out, struct error *err)
{
    uint8_t *ids = arena_alloc(arena, count, form->size, err);
    if (!ids)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct bytes text = bytes_of(texts[i]);
        if (!form->parse(text, ids + i * form->size, form->size))
            return error_set(err, CODE_INVALID_ARGUMENT, "%s has \"%.*s\", which is not %s",
                             form->field, BYTES_ARG(text), form->description);
    }
    qsort(ids, count, form->size, form->compare);
    *out = (struct id_list){ids, count};
    return true;
}

bool selection_filter_ids(struct selection *selection, const struct request *request,
                          const Api__StacktracesRequest *in, struct error *err)
{
    static const struct id_form profile = {"profile_id_selector", "a UUID", LONG_ID_BYTES,
                                           parse_uuid, compare_long_ids};
    static const struct id_form span = {"span_selector", "16 hex digits", SHORT_ID_BYTES,
                                        bytes_from_hex, compare_short_ids};
    static const struct id_form trace = {"trace_id_selector", "32 hex digits", LONG_ID_BYTES,
                                         bytes_from_hex, compare_long_ids};
    if (in->n_span_selector && in->n_trace_id_selector)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "span_selector and trace_id_selector cannot be combined");
    struct sample_filter *filter = &selection->filter;
    return parse_ids(&profile, in->profile_id_selector, in->n_profile_id_selector, request->arena,
                     &filter->profile_ids, err) &&
           parse_ids(&span, in->span_selector, in->n_span_selector, request->arena,
                     &filter->span_ids, err) &&
           parse_ids(&trace, in->trace_id_selector, in->n_trace_id_selector, request->arena,
                     &filter->trace_ids, err);
}
