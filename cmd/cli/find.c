// kiln find: where some functions run, across all services.
#include "cmd/cli/choice.h"
#include "cmd/cli/options.h"
#include "cmd/cli/table.h"
#include "cmd/cli/terminal.h"
#include "cmd/cli/types.h"
#include "cmd/cli/words.h"

#include <inttypes.h>
#include <math.h>

#define DEFAULT_FUNCTION_COUNT 3
#define MOST_BARS 30
#define DAY_S 86400

static int64_t step_s(const struct choice *choice)
{
    // With no step of an hour, a day's steps are those of the blocks' longest rollups.
    static const int64_t round_s[] = {1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 7200, 21600};
    int64_t least_ms = (choice->end_ms - choice->start_ms) / MOST_BARS;
    for (size_t i = 0; i < COUNT_OF(round_s); i++) {
        if (round_s[i] * 1000 >= least_ms)
            return round_s[i];
    }
    return (least_ms / 1000 / DAY_S + 1) * DAY_S;
}

// Each service has its own scale, from 0. A step with no cost at all is a dot.
static const char *sparkline(const Api__FoundService *service, struct arena *arena,
                             struct error *err)
{
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t highest = COUNT_OF(bars) - 1;
    int64_t most = 1;
    for (size_t i = 0; i < service->n_timeline; i++)
        most = MAX(most, service->timeline[i]);
    struct writer writer = writer_init(arena, err);
    for (size_t i = 0; i < service->n_timeline; i++) {
        double height = (double)MAX(service->timeline[i], 0) / (double)most;
        writer_bytes(&writer, bytes_of(bars[(size_t)ceil(height * (double)highest)]));
    }
    return writer_string(&writer);
}

static bool add_service(struct table *table, const Api__FoundService *service, struct bytes unit,
                        struct error *err)
{
    struct arena *arena = table->invocation->arena;
    const char *timeline = sparkline(service, arena, err);
    if (!timeline)
        return false;
    TABLE_ROW(table, TONE_BOLD, word_amount(service->total, unit).text,
              word_amount(service->self, unit).text,
              word_share(service->total, service->service_total).text, timeline,
              service->service_name);
    for (size_t i = 0; i < service->n_functions; i++) {
        const Api__FunctionCost *function = service->functions[i];
        const char *name = arena_printf(arena, err, "  %s", function->name);
        if (!name)
            return false;
        TABLE_ROW(table, TONE_PLAIN, word_amount(function->total, unit).text,
                  word_amount(function->self, unit).text,
                  word_share(function->total, service->service_total).text, "", name);
    }
    if (service->function_count > (int64_t)service->n_functions)
        TABLE_ROW(table, TONE_PLAIN, "", "", "", "",
                  word_printf("  and %" PRId64 " more",
                              service->function_count - (int64_t)service->n_functions)
                      .text);
    return true;
}

static bool write_table(struct invocation *invocation, const struct choice *choice,
                        const Api__FindResponse *answer, struct error *err)
{
    const char *description = choice_describe(choice, invocation->arena, err);
    if (!description)
        return false;
    if (!answer->n_services) {
        terminal_note("No function matches in %s.", description);
        return true;
    }
    table_say(invocation, "%s", description);
    struct table table = table_init(invocation, ">>><<");
    TABLE_ROW(&table, TONE_BOLD, "TOTAL", "SELF", "SHARE", "TIMELINE", "SERVICE AND FUNCTIONS");
    for (size_t i = 0; i < answer->n_services; i++) {
        if (!add_service(&table, answer->services[i], type_unit(bytes_of(choice->type)), err))
            return false;
    }
    table_end(&table);
    return true;
}

static bool run(struct invocation *invocation, struct error *err)
{
    if (invocation->operands.count != 1 || !*invocation->operands.items[0])
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "give one name or regular expression, in single quotes: kiln find "
                         "'json\\.(Un)?[mM]arshal'");
    bool is_json;
    int64_t limit = DEFAULT_FUNCTION_COUNT;
    struct choice choice;
    struct client client;
    if (!option_wants_json(invocation, &is_json, err) ||
        !option_number(invocation, OPTION_LIMIT, 0, INT32_MAX, &limit, err) ||
        !choice_read(invocation, NO_SIDE, &choice, err) || !client_open(invocation, &client, err))
        return false;
    terminal_progress("Asking %s", client.shown_url);
    if (!choice_settle_type(&choice, &client, invocation->arena, err))
        return false;
    Api__Profiles profiles = choice_profiles(&choice);
    Api__FindRequest request = API__FIND_REQUEST__INIT;
    request.profiles = &profiles;
    request.pattern = invocation->operands.items[0];
    request.exact = invocation->values[OPTION_EXACT] != NULL;
    request.step = (double)step_s(&choice);
    request.limit = limit ? limit : -1;
    const Api__FindResponse *answer = CLIENT_CALL(&client, INSIGHT_PATH "Find", &request,
                                                  api__find_response, invocation->arena, err);
    return answer && (is_json ? client_print_json(invocation, &answer->base, err)
                              : write_table(invocation, &choice, answer, err));
}

const struct command find_command = {
    .name = "find",
    .usage = "REGEX [options]",
    .summary = "Find the services in which a function runs, and what it costs",
    .details = "Looks for functions that have this name, or whose name holds a match of this RE2\n"
               "expression. SHARE is of the service's whole cost.",
    .examples = "kiln find regexp.Compile\n"
                "kiln find '(?i)json.*marshal' --from now-1d\n"
                "kiln find 'bytes.growSlice' --type alloc --query 'env=\"prod\"'",
    .options =
        (const struct option_use[]){
            {OPTION_QUERY, "Look only in this service, or where these labels match"},
            {.id = OPTION_TYPE},
            {.id = OPTION_FROM},
            {.id = OPTION_UNTIL},
            {OPTION_EXACT, "Match the whole name only, as plain text"},
            {OPTION_LIMIT, "Functions to list for each service; 3 by default, and 0 for all"},
            {.id = OPTION_FORMAT},
            {.id = OPTION_OUTPUT},
            {0}},
    .operands = OPERANDS_ANY,
    .run = run,
};
