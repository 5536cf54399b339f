// cmd/cli/command.h: what a command declares, and what it is given to run.
#pragma once
#include "common/base/clock.h"
#include "common/base/writer.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_FOUND = 1, // A check ran to its end, and found a regression or damage.
    STATUS_ERROR = 2,
};

enum option_id {
    OPTION_NONE,
    OPTION_URL,
    OPTION_TENANT,
    OPTION_TOKEN,
    OPTION_CA_FILE,
    OPTION_TIMEOUT,
    OPTION_QUERY,
    OPTION_TYPE,
    OPTION_FROM,
    OPTION_UNTIL,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_LIMIT,
    OPTION_SORT,
    OPTION_FUNCTION,
    OPTION_MAX_NODES,
    OPTION_EXACT,
    OPTION_BASE,
    OPTION_BASE_FROM,
    OPTION_BASE_UNTIL,
    OPTION_HEAD,
    OPTION_HEAD_FROM,
    OPTION_HEAD_UNTIL,
    OPTION_SIGNIFICANCE,
    OPTION_MIN_CHANGE,
    OPTION_MIN_IMPACT,
    OPTION_SERVICE,
    OPTION_LABEL,
    OPTION_TIME,
    OPTION_KEEP_TIME,
    OPTION_SAMPLE_RATE,
    OPTION_YES,
    OPTION_DRY_RUN,
    OPTION_FROM_URL,
    OPTION_FROM_TENANT,
    OPTION_FROM_TOKEN,
    OPTION_FROM_CA_FILE,
    OPTION_PARALLEL,
    OPTION_OWNER,
    OPTION_SCOPES,
    OPTION_NAME,
    OPTION_FILE,
    OPTION_HELP,
    OPTION_COUNT,
};

struct invocation {
    struct arena *arena;
    struct clock *clock;
    int64_t now_ms;                   // One for the whole command, rounded up.
    const char *values[OPTION_COUNT]; // NULL if not given. A switch that is given is empty.
    VECTOR(char *) labels;            // Each --label.
    VECTOR(char *) operands;
    VECTOR(char *) server_flags; // After the program's name, as config_load takes them.

    // Goes to standard output or to --output, and only if the command succeeds.
    struct writer out;
    enum exit_status status;
};

struct option_use {
    enum option_id id;
    const char *help; // NULL for the option's usual text.
};

enum operands {
    OPERANDS_NONE,
    OPERANDS_SELECTOR, // At most one, which stands for --query.
    OPERANDS_ANY,
};

struct command {
    const char *name;
    const char *usage;
    const char *summary;
    const char *details;
    const char *examples;
    const struct option_use *options; // Up to OPTION_NONE.
    enum operands operands;
    // It takes the server's flags, in place of the options that say where the server is.
    bool reads_bucket;
    bool needs_no_server;
    bool (*run)(struct invocation *invocation, struct error *err);
};

extern const struct command upload_command, query_command, diff_command, find_command,
    check_command, services_command, delete_command, blocks_command, import_command, token_command;
