// jansson's allocator is one for the whole process, and its lexer does not check every allocation.
// So it keeps malloc, and the most that it can use is charged before it starts.
#include "common/json/json.h"

#include <jansson.h>
#include <math.h>

struct document {
    json_t *root;
    struct budget *budget;
    size_t charged_bytes;
};

// Every value follows a bracket, a comma or a colon. The costs are the sizes of jansson's nodes and
// tables with malloc's overhead, rounded up.
static size_t memory_bound(struct bytes text)
{
    static const uint16_t costs[256] = {['{'] = 256, ['['] = 224, [':'] = 192, [','] = 96};
    // A long string is held in the lexer's buffer, which doubles, and in its value.
    size_t bound = 3 * text.size;
    for (size_t i = 0; i < text.size; i++)
        bound += costs[text.data[i]];
    return bound;
}

static void release_document(void *subject)
{
    struct document *document = subject;
    json_decref(document->root);
    budget_return(document->budget, document->charged_bytes);
}

bool json_parse(struct bytes text, struct arena *arena, json_t **out, struct error *err)
{
    text = bytes_without_bom(text);
    if (!text.size)
        return error_set(err, CODE_INVALID_ARGUMENT, "bad JSON: the text is empty");
    struct document *document = ARENA_NEW(arena, struct document, err);
    size_t bound = memory_bound(text);
    if (!document || !budget_take(arena->budget, bound, arena->size, err))
        return false;
    *document = (struct document){.budget = arena->budget, .charged_bytes = bound};
    if (!arena_defer(arena, release_document, document, err))
        return false;

    json_error_t fault;
    document->root = json_loadb((const char *)text.data, text.size, 0, &fault);
    if (!document->root && json_error_code(&fault) == json_error_stack_overflow)
        return error_set(err, CODE_INVALID_ARGUMENT, "the JSON nests more than %d deep",
                         JSON_PARSER_MAX_DEPTH);
    if (!document->root)
        return error_set(err, CODE_INVALID_ARGUMENT, "bad JSON at line %d, column %d: %s",
                         fault.line, fault.column, fault.text);
    *out = document->root;
    return true;
}

bool json_read_double(const json_t *json, double *out)
{
    const char *text = json_string_value(json);
    if (!text) {
        *out = json_number_value(json);
        return json_is_number(json);
    }
    char *end;
    *out = strtod(text, &end);
    if (isfinite(*out))
        return end != text && !*end && !text[strspn(text, "+-.0123456789Ee")];
    return !strcmp(text, "NaN") || !strcmp(text, "Infinity") || !strcmp(text, "-Infinity");
}

bool json_read_int64(const json_t *json, int64_t *out)
{
    if (json_is_integer(json)) {
        *out = json_integer_value(json);
        return true;
    }
    if (bytes_to_int64(bytes_of(json_string_value(json)), out))
        return true;
    // Such as 1e3 or 5.0. Past 2^53 a double may have been rounded.
    double real;
    if (!json_read_double(json, &real) || !(real > -0x1p53 && real < 0x1p53))
        return false;
    *out = (int64_t)real;
    return (double)*out == real;
}
