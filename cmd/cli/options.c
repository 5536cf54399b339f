#include "cmd/cli/options.h"

#include <getopt.h>
#include <stdio.h>

#define HELP_INDENT 27
// Among getopt's results: a word that is no option, and the first of our own IDs.
#define GOT_OPERAND 1
#define GOT_FIRST_ID 256

static const struct definition {
    const char *name;
    const char *argument; // NULL for a switch.
    const char *help;
    const char *variable;
    char letter;
} definitions[OPTION_COUNT] = {
    [OPTION_URL] = {.name = "url",
                    "URL",
                    "The server; http://localhost:4040 by default",
                    "KILN_URL"},
    [OPTION_TENANT] = {.name = "tenant", "ID", "Sent as X-Scope-OrgID", "KILN_TENANT"},
    [OPTION_TOKEN] = {.name = "token", "TOKEN", "Sent as a bearer token", "KILN_TOKEN"},
    [OPTION_CA_FILE] = {.name = "ca-file",
                        "FILE",
                        "Certificates to trust for https",
                        "KILN_CA_FILE"},
    [OPTION_TIMEOUT] = {.name = "timeout",
                        "DURATION",
                        "For each request; 5m by default",
                        "KILN_TIMEOUT"},
    [OPTION_QUERY] = {.name = "query",
                      "SELECTOR",
                      "A service's name, or labels as in '{service_name=\"shop\", env=~\"eu.*\"}'",
                      .letter = 'q'},
    [OPTION_TYPE] = {.name = "type",
                     "TYPE",
                     "cpu (default), wall, heap, alloc, goroutines, mutex, block,\n"
                     "or any other that `kiln services` shows"},
    [OPTION_FROM] = {.name = "from",
                     "TIME",
                     "now-2h, 2024-05-01T12:00:00Z or Unix time; by default an hour\n"
                     "before --until"},
    [OPTION_UNTIL] = {.name = "until", "TIME", "Now by default"},
    [OPTION_FORMAT] = {.name = "format", "FORMAT", "table (default) or json"},
    [OPTION_OUTPUT] = {.name = "output",
                       "FILE",
                       "Write there. Its extension stands in for --format",
                       .letter = 'o'},
    [OPTION_LIMIT] = {.name = "limit", "N"},
    [OPTION_SORT] = {.name = "sort", "COLUMN"},
    [OPTION_FUNCTION] = {.name = "function", "NAME"},
    [OPTION_MAX_NODES] = {.name = "max-nodes", "N"},
    [OPTION_EXACT] = {.name = "exact"},
    [OPTION_BASE] = {.name = "base", "SELECTOR", "The old side"},
    [OPTION_BASE_FROM] = {.name = "base-from", "TIME", "In place of --from, for the old side"},
    [OPTION_BASE_UNTIL] = {.name = "base-until", "TIME", "In place of --until"},
    [OPTION_HEAD] = {.name = "head", "SELECTOR", "The new side"},
    [OPTION_HEAD_FROM] = {.name = "head-from", "TIME", "In place of --from, for the new side"},
    [OPTION_HEAD_UNTIL] = {.name = "head-until", "TIME", "In place of --until"},
    [OPTION_SIGNIFICANCE] = {.name = "significance",
                             "P",
                             "The accepted chance of a false alarm; 1% by default"},
    [OPTION_MIN_CHANGE] = {.name = "min-change",
                           "SHARE",
                           "Ignore a change below this much of the function; 10% by default"},
    [OPTION_MIN_IMPACT] = {.name = "min-impact",
                           "SHARE",
                           "Ignore a change below this much of the whole; 0.5% by default"},
    [OPTION_SERVICE] = {.name = "service", "NAME"},
    [OPTION_LABEL] = {.name = "label", "NAME=VALUE"},
    [OPTION_TIME] = {.name = "time", "TIME"},
    [OPTION_KEEP_TIME] = {.name = "keep-time"},
    [OPTION_SAMPLE_RATE] = {.name = "sample-rate", "HZ"},
    [OPTION_YES] = {.name = "yes", .letter = 'y'},
    [OPTION_DRY_RUN] = {.name = "dry-run"},
    [OPTION_FROM_URL] = {.name = "from-url",
                         "URL",
                         "The Pyroscope or kiln to copy from",
                         "KILN_FROM_URL"},
    [OPTION_FROM_TENANT] = {.name = "from-tenant", "ID", "The tenant there", "KILN_FROM_TENANT"},
    [OPTION_FROM_TOKEN] = {.name = "from-token",
                           "TOKEN",
                           "The bearer token there",
                           "KILN_FROM_TOKEN"},
    [OPTION_FROM_CA_FILE] = {.name = "from-ca-file",
                             "FILE",
                             "Certificates to trust there",
                             "KILN_FROM_CA_FILE"},
    [OPTION_PARALLEL] = {.name = "parallel", "N"},
    [OPTION_OWNER] = {.name = "tenant", "ID"},
    [OPTION_SCOPES] = {.name = "scopes", "SCOPES"},
    [OPTION_NAME] = {.name = "name", "TEXT"},
    [OPTION_FILE] = {.name = "file", "FILE"},
    [OPTION_HELP] = {.name = "help", .letter = 'h'},
};

static const struct option_use connection[] = {{.id = OPTION_URL},     {.id = OPTION_TENANT},
                                               {.id = OPTION_TOKEN},   {.id = OPTION_CA_FILE},
                                               {.id = OPTION_TIMEOUT}, {0}};

const char *option_name(enum option_id id)
{
    return definitions[id].name;
}

// A command's options, as getopt takes them.
struct grammar {
    struct option options[OPTION_COUNT];
    size_t count;
    char letters[2 * OPTION_COUNT];
};

static void grammar_add(struct grammar *grammar, const struct option_use *uses)
{
    for (; uses->id; uses++) {
        const struct definition *option = &definitions[uses->id];
        grammar->options[grammar->count++] =
            (struct option){option->name, option->argument ? required_argument : no_argument, NULL,
                            GOT_FIRST_ID + (int)uses->id};
        size_t size = strlen(grammar->letters);
        if (option->letter)
            snprintf(grammar->letters + size, sizeof grammar->letters - size, "%c%s",
                     option->letter, option->argument ? ":" : "");
    }
}

static enum option_id id_of(int got)
{
    for (enum option_id id = OPTION_URL; id < OPTION_COUNT; id++) {
        if (got == GOT_FIRST_ID + (int)id || got == definitions[id].letter)
            return id;
    }
    return OPTION_NONE;
}

static bool set(struct invocation *invocation, enum option_id id, char *value, struct error *err)
{
    const struct definition *option = &definitions[id];
    // A shell variable that is not set must not come to mean "everything".
    if (value && !option->variable && !bytes_trim(bytes_of(value)).size)
        return error_set(err, CODE_INVALID_ARGUMENT, "--%s is empty", option->name);
    if (id == OPTION_LABEL)
        return VECTOR_PUSH(invocation->arena, &invocation->labels, value, err);
    if (value && invocation->values[id])
        return error_set(err, CODE_INVALID_ARGUMENT, "--%s is given twice", option->name);
    invocation->values[id] = value ? value : "";
    return true;
}

static bool add_operand(const struct command *command, struct invocation *invocation, char *word,
                        struct error *err)
{
    if (command->reads_bucket && invocation->operands.count)
        return VECTOR_PUSH(invocation->arena, &invocation->server_flags, word, err);
    if (command->operands == OPERANDS_ANY)
        return VECTOR_PUSH(invocation->arena, &invocation->operands, word, err);
    if (command->operands == OPERANDS_SELECTOR && !invocation->values[OPTION_QUERY])
        return set(invocation, OPTION_QUERY, word, err);
    return error_set(err, CODE_INVALID_ARGUMENT,
                     "unexpected argument '%.200s'; a selector goes in single quotes, and "
                     "`kiln %s --help` lists the options",
                     word, command->name);
}

// `word` is the argument that getopt has just read.
static bool take(const struct command *command, struct invocation *invocation, int got, char *word,
                 struct error *err)
{
    if (got == GOT_OPERAND)
        return add_operand(command, invocation, optarg, err);
    if (got == ':')
        return error_set(err, CODE_INVALID_ARGUMENT, "%s needs a value", word);
    if (id_of(got))
        return set(invocation, id_of(got), optarg, err);
    if (optopt >= GOT_FIRST_ID)
        return error_set(err, CODE_INVALID_ARGUMENT, "--%s takes no value",
                         option_name(id_of(optopt)));
    if (command->reads_bucket)
        return VECTOR_PUSH(invocation->arena, &invocation->server_flags, word, err);
    return error_set(err, CODE_INVALID_ARGUMENT,
                     "unknown option %.*s; `kiln %s --help` lists the options",
                     (int)strcspn(word, "="), word, command->name);
}

bool options_parse(const struct command *command, int argc, char **argv,
                   struct invocation *invocation, struct error *err)
{
    // Operands come in their turn, and getopt prints nothing itself.
    struct grammar grammar = {.letters = "-:"};
    grammar_add(&grammar, command->options);
    grammar_add(&grammar, (const struct option_use[]){{.id = OPTION_HELP}, {0}});
    if (!command->reads_bucket && !command->needs_no_server)
        grammar_add(&grammar, connection);
    if (!VECTOR_PUSH(invocation->arena, &invocation->server_flags, argv[0], err))
        return false;
    for (;;) {
        char *word = argv[optind];
        int got = getopt_long_only(argc, argv, grammar.letters, grammar.options, NULL);
        if (got < 0)
            break;
        if (!take(command, invocation, got, word, err))
            return false;
    }
    for (int i = optind; i < argc; i++) {
        if (!add_operand(command, invocation, argv[i], err))
            return false;
    }
    for (size_t id = 0; id < OPTION_COUNT; id++) {
        const char **value = &invocation->values[id];
        if (!definitions[id].variable)
            continue;
        *value = *value ? *value : getenv(definitions[id].variable);
        // Secrets that come from files often end in a line break.
        struct bytes text = bytes_trim(bytes_of(*value));
        *value = text.size ? arena_string(invocation->arena, text, err) : NULL;
        if (text.size && !*value)
            return false;
    }
    return true;
}

static void write_options(const char *heading, const struct option_use *uses, struct writer *writer)
{
    writer_printf(writer, "\n%s:\n", heading);
    for (; uses->id; uses++) {
        const struct definition *option = &definitions[uses->id];
        size_t start = writer_size(writer);
        if (option->letter)
            writer_printf(writer, "  -%c, ", option->letter);
        writer_printf(writer, "%s--%s %s", option->letter ? "" : "      ", option->name,
                      option->argument ? option->argument : "");
        for (struct bytes help = bytes_of(uses->help ? uses->help : option->help); help.size;) {
            struct bytes line = bytes_take_until(&help, '\n');
            writer_printf(writer, "%*s%.*s", HELP_INDENT - (int)(writer_size(writer) - start), "",
                          BYTES_ARG(line));
            if (!help.size && option->variable)
                writer_printf(writer, " [$%s]", option->variable);
            writer_u8(writer, '\n');
            start = writer_size(writer);
        }
    }
}

void options_write_help(const struct command *command, struct writer *writer)
{
    writer_printf(writer, "Usage: kiln %s %s\n\n%s\n", command->name, command->usage,
                  command->details);
    write_options("Options", command->options, writer);
    if (!command->reads_bucket && !command->needs_no_server)
        write_options("Server", connection, writer);
    writer_printf(writer, "\nExamples:\n");
    for (struct bytes rest = bytes_of(command->examples); rest.size;) {
        struct bytes line = bytes_take_until(&rest, '\n');
        writer_printf(writer, "  %.*s\n", BYTES_ARG(line));
    }
}
