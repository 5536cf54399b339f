// kiln services: who has sent profiles, and of which types.
#include "cmd/cli/choice.h"
#include "cmd/cli/options.h"
#include "cmd/cli/table.h"
#include "cmd/cli/terminal.h"
#include "cmd/cli/types.h"
#include "common/json/json.h"

static bool starts_service(struct offers offers, size_t index)
{
    return !index || index == offers.count ||
           strcmp(offers.items[index - 1].service, offers.items[index].service) != 0;
}

static bool write_table(struct invocation *invocation, struct offers offers, struct error *err)
{
    struct table table = table_init(invocation, "<<");
    TABLE_ROW(&table, TONE_BOLD, "SERVICE", "TYPES");
    struct writer types = writer_init(invocation->arena, err);
    for (size_t i = 0; i < offers.count; i++) {
        writer_bytes(&types, starts_service(offers, i) ? BYTES("") : BYTES(" "));
        writer_bytes(&types, type_short_name(bytes_of(offers.items[i].type)));
        if (!starts_service(offers, i + 1))
            continue;
        const char *text = writer_string(&types);
        if (!text)
            return false;
        TABLE_ROW(&table, TONE_PLAIN, offers.items[i].service, text);
        writer_clear(&types);
    }
    table_end(&table);
    return true;
}

static bool write_json(struct invocation *invocation, struct offers offers, struct error *err)
{
    struct writer json = writer_init(invocation->arena, err);
    writer_u8(&json, '{');
    for (size_t i = 0; i < offers.count; i++) {
        writer_bytes(&json, i ? BYTES(",") : BYTES(""));
        if (starts_service(offers, i)) {
            json_write_string(&json, bytes_of(offers.items[i].service));
            writer_bytes(&json, BYTES(":["));
        }
        json_write_string(&json, bytes_of(offers.items[i].type));
        writer_bytes(&json, starts_service(offers, i + 1) ? BYTES("]") : BYTES(""));
    }
    writer_u8(&json, '}');
    struct bytes text;
    if (!writer_finish(&json, &text))
        return false;
    terminal_write_lines(&invocation->out, text);
    return true;
}

static bool run(struct invocation *invocation, struct error *err)
{
    bool is_json;
    struct choice choice;
    struct client client;
    struct offers offers;
    if (!option_wants_json(invocation, &is_json, err) ||
        !choice_read(invocation, NO_SIDE, &choice, err) || !client_open(invocation, &client, err) ||
        !choice_offers(&choice, &client, invocation->arena, &offers, err))
        return false;
    choice_keep_wanted(&choice, &offers);
    if (is_json)
        return write_json(invocation, offers, err);
    if (offers.count)
        return write_table(invocation, offers, err);
    const char *description = choice_describe(&choice, invocation->arena, err);
    if (description)
        terminal_note("No profiles match %s.", description);
    return description != NULL;
}

const struct command services_command = {
    .name = "services",
    .usage = "[SELECTOR] [options]",
    .summary = "List the services, and the types of profile that each sends",
    .details = "Lists the services that have profiles. Each type is shown as --type takes it, and\n"
               "in JSON by its whole ID.",
    .examples = "kiln services\n"
                "kiln services 'namespace=\"shop\"' --from now-7d --type heap",
    .options = (const struct option_use[]){{.id = OPTION_QUERY},
                                           {OPTION_TYPE, "Only this type; all by default"},
                                           {.id = OPTION_FROM},
                                           {.id = OPTION_UNTIL},
                                           {.id = OPTION_FORMAT},
                                           {.id = OPTION_OUTPUT},
                                           {0}},
    .operands = OPERANDS_SELECTOR,
    .run = run,
};
