// settings.v1.RecordingRulesService. Each rule is an object of its own. A generation catches an
// edit of a stale copy; of two edits that overlap in time, either may stay.
#include "querier/watch/rules.h"

#include "common/base/string_set.h"
#include "querier/api/shelf.h"
#include "querier/render/message.h"
#include "querier/render/profile_type.h"

#include <ctype.h>
#include <inttypes.h>

#define SERVICE "/settings.v1.RecordingRulesService/"
#define METRIC_PREFIX "profiles_recorded_"

#define MAX_RULES 100
#define MAX_RULE_BYTES (16 * KIB)
#define MAX_ID_BYTES 64
#define NEW_ID_BYTES 10

static const struct shelf shelf = {.folder = "recording-rules", .version = 1};

// Whether it is letters, digits and `others`.
static bool is_word(const char *text, const char *others)
{
    while (*text && (isalnum((uint8_t)*text) || strchr(others, *text)))
        text++;
    return !*text;
}

static bool check_id(const char *id, struct error *err)
{
    return (*id && strlen(id) <= MAX_ID_BYTES && is_word(id, "_-")) ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "id is \"%.*s\", and must be 1 to %d letters, digits, _ or -",
                     BYTES_ARG(bytes_of(id)), MAX_ID_BYTES);
}

bool rules_list(const struct request *request, const char ***ids, size_t *count, struct error *err)
{
    size_t listed;
    if (!shelf_list(&shelf, request, ids, &listed, err))
        return false;
    *count = 0;
    // Someone may have left a backup or a note in the folder.
    for (size_t i = 0; i < listed; i++) {
        if (check_id((*ids)[i], &(struct error){0}))
            (*ids)[(*count)++] = (*ids)[i];
    }
    return true;
}

bool rule_load(const struct request *request, const char *id, Api__Rule **out, struct error *err)
{
    if (!shelf_get_message(&shelf, request, id, &api__rule__descriptor, (ProtobufCMessage **)out,
                           err))
        return err->code == CODE_NOT_FOUND
                   ? error_set(err, CODE_NOT_FOUND, "there is no rule with the id %s", id)
                   : false;
    (*out)->id = (char *)id;
    return true;
}

static bool check_labels(const Api__Rule *rule, struct arena *arena, struct error *err)
{
    struct string_set names = {0};
    for (size_t i = 0; i < rule->n_group_by + rule->n_external_labels; i++) {
        struct bytes name =
            bytes_of(i < rule->n_group_by ? rule->group_by[i]
                                          : rule->external_labels[i - rule->n_group_by]->name);
        uint32_t id;
        if (!string_set_add(&names, arena, name, &id, err))
            return false;
        const char *fault = NULL;
        if (!selector_is_plain_name(name))
            fault = "must be letters, digits and _, and not begin with a digit";
        else if (bytes_has_prefix(name, BYTES("__")) || bytes_equal(name, BYTES(RULE_ID_LABEL)) ||
                 bytes_equal(name, BYTES(RULE_TENANT_LABEL)))
            fault = "is reserved";
        else if (id < i)
            fault = "is given twice";
        if (fault)
            return error_set(err, CODE_INVALID_ARGUMENT, "the label name \"%.*s\" of %s %s",
                             BYTES_ARG(name), i < rule->n_group_by ? "group_by" : "external_labels",
                             fault);
    }
    return true;
}

bool rule_compile(Api__Rule *rule, struct arena *arena, struct selector *out, struct error *err)
{
    struct bytes name = bytes_of(rule->metric_name);
    if (!bytes_has_prefix(name, BYTES(METRIC_PREFIX)) || !is_word(rule->metric_name, "_:"))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "metric_name is \"%.*s\", and must be " METRIC_PREFIX
                         " followed by letters, digits, _ or :",
                         BYTES_ARG(name));
    *out = (struct selector){0};
    for (size_t i = 0; i < rule->n_matchers; i++) {
        if (!selector_parse(out, bytes_of(rule->matchers[i]), arena, err))
            return false;
    }
    const struct matcher *of_type = NULL;
    size_t count = 0;
    for (size_t i = 0; i < out->matchers.count; i++) {
        if (bytes_equal(out->matchers.items[i].name, BYTES(LABEL_PROFILE_TYPE))) {
            of_type = &out->matchers.items[i];
            count++;
        }
    }
    if (count != 1 || of_type->kind != MATCH_EQUAL)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "matchers must name one profile type, as {" LABEL_PROFILE_TYPE
                         "=\"...\"}");
    struct profile_type type;
    return profile_type_parse(of_type->value, &type, err) && check_labels(rule, arena, err) &&
           (rule->profile_type = arena_string(arena, of_type->value, err));
}

static bool list_rules(const struct request *request, const void *in, void *response,
                       struct error *err)
{
    (void)in;
    Api__RulesResponse *out = response;
    const char **ids;
    size_t count;
    if (!rules_list(request, &ids, &count, err) ||
        !(out->rules = ARENA_ARRAY(request->arena, Api__Rule *, count, err)))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (rule_load(request, ids[i], &out->rules[out->n_rules], err))
            out->n_rules++;
        else if (err->code != CODE_NOT_FOUND) // Deleted since it was listed.
            return false;
    }
    return true;
}

static bool get_rule(const struct request *request, const void *message, void *response,
                     struct error *err)
{
    const Api__RuleId *in = message;
    return check_id(in->id, err) &&
           rule_load(request, in->id, &((Api__OneRule *)response)->rule, err);
}

static bool delete_rule(const struct request *request, const void *message, void *out,
                        struct error *err)
{
    (void)out;
    const Api__RuleId *in = message;
    return check_id(in->id, err) && shelf_delete(&shelf, request, in->id, err);
}

// Letters, as Pyroscope's are.
static char *new_id(const struct request *request, struct error *err)
{
    char *id = ARENA_ZEROED(request->arena, char, NEW_ID_BYTES + 1, err);
    uint64_t chance = clock_random(request->clock).low;
    for (size_t i = 0; id && i < NEW_ID_BYTES; i++, chance /= 26)
        id[i] = (char)('a' + chance % 26);
    return id;
}

static bool set_generation(const struct request *request, Api__Rule *rule, int64_t replaced,
                           struct error *err)
{
    Api__Rule *stored;
    if (rule_load(request, rule->id, &stored, err)) {
        rule->generation = stored->generation + 1;
        return stored->generation == replaced ||
               error_set(err, CODE_ALREADY_EXISTS,
                         "the rule %s is at generation %" PRId64 ", not %" PRId64
                         "; get it again before changing it",
                         rule->id, stored->generation, replaced);
    }
    rule->generation = 1;
    // Writing a damaged one anew is the way to mend it.
    if (err->code != CODE_NOT_FOUND)
        return err->code == CODE_DATA_LOSS;
    const char **ids;
    size_t count;
    return rules_list(request, &ids, &count, err) &&
           (count < MAX_RULES ||
            error_set(err, CODE_RESOURCE_EXHAUSTED, "the tenant has %zu rules, and the limit is %d",
                      count, MAX_RULES));
}

static bool upsert_rule(const struct request *request, const void *message, void *response,
                        struct error *err)
{
    const Api__UpsertRuleRequest *in = message;
    size_t size = protobuf_c_message_get_packed_size(&in->base);
    if (size > MAX_RULE_BYTES)
        return error_set(err, CODE_INVALID_ARGUMENT, "the rule has %zu bytes, and the limit is %zu",
                         size, MAX_RULE_BYTES);
    Api__Rule *rule = ((Api__OneRule *)response)->rule =
        MESSAGE_NEW(request->arena, api__rule, err);
    if (!rule)
        return false;
    rule->id = *in->id ? in->id : new_id(request, err);
    rule->metric_name = arena_string(request->arena, bytes_trim(bytes_of(in->metric_name)), err);
    rule->matchers = in->matchers;
    rule->n_matchers = in->n_matchers;
    rule->group_by = in->group_by;
    rule->n_group_by = in->n_group_by;
    rule->external_labels = in->external_labels;
    rule->n_external_labels = in->n_external_labels;
    rule->stacktrace_filter = in->stacktrace_filter;
    struct selector selector;
    return rule->id && rule->metric_name && check_id(rule->id, err) &&
           rule_compile(rule, request->arena, &selector, err) &&
           set_generation(request, rule, in->generation, err) &&
           shelf_put_message(&shelf, request, rule->id, &rule->base, err);
}

const struct route rule_routes[] = {
    {ROUTE_METHOD(ACCESS_READ, SERVICE "ListRecordingRules", list_rules, api__empty,
                  api__rules_response)},
    {ROUTE_METHOD(ACCESS_READ, SERVICE "GetRecordingRule", get_rule, api__rule_id, api__one_rule)},
    {ROUTE_METHOD(ACCESS_ADMIN, SERVICE "UpsertRecordingRule", upsert_rule,
                  api__upsert_rule_request, api__one_rule)},
    {ROUTE_METHOD(ACCESS_ADMIN, SERVICE "DeleteRecordingRule", delete_rule, api__rule_id,
                  api__empty)},
    {0},
};
