#include "cmd/cli/cli.h"

#include "cmd/cli/options.h"
#include "cmd/cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

static const struct command *const commands[] = {
    &upload_command,   &query_command,  &diff_command,   &check_command,  &find_command,
    &services_command, &delete_command, &import_command, &blocks_command, &token_command,
};

static void print_commands(void)
{
    printf("Usage: kiln <command> [options]   Talks to a server.\n"
           "       kiln [flags]               Runs one. `kiln -help` lists the flags.\n\n"
           "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
    printf("\n`kiln <command> --help` has a command's options, and examples.\n");
}

static bool find_command_named(const char *name, const struct command **out, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        *out = commands[i];
        if (strcmp(name, commands[i]->name) == 0)
            return true;
    }
    return error_set(err, CODE_INVALID_ARGUMENT,
                     "unknown command '%.80s'; `kiln help` lists the commands, and flags alone "
                     "start the server",
                     name);
}

static bool deliver(const struct invocation *invocation, struct error *err)
{
    struct bytes text;
    if (!writer_finish(&invocation->out, &text))
        return false;
    bool is_file = terminal_output_path(invocation) != NULL;
    const char *name = is_file ? terminal_output_path(invocation) : "standard output";
    FILE *file = is_file ? fopen(name, "we") : stdout;
    if (!file)
        return error_set_errno(err, errno, "create %s", name);
    bool ok = !text.size || fwrite(text.data, 1, text.size, file) == text.size;
    ok &= (is_file ? fclose(file) : fflush(file)) == 0;
    // A reader such as `head` may leave early.
    return ok || errno == EPIPE || error_set_errno(err, errno, "write to %s", name);
}

static bool run(int argc, char **argv, struct invocation *invocation, struct error *err)
{
    bool wants_help = strcmp(argv[0], "help") == 0;
    if (wants_help && (argc == 1 || argv[1][0] == '-')) {
        print_commands();
        return true;
    }
    const struct command *command;
    if (!find_command_named(argv[wants_help], &command, err) ||
        (!wants_help && !options_parse(command, argc, argv, invocation, err)))
        return false;
    if (wants_help || invocation->values[OPTION_HELP]) {
        invocation->values[OPTION_OUTPUT] = NULL;
        options_write_help(command, &invocation->out);
    } else if (!command->run(invocation, err)) {
        return false;
    }
    terminal_end_progress();
    return deliver(invocation, err);
}

int cli_main(int argc, char **argv)
{
    // A closed socket or pipe is an error of the call that meets it.
    signal(SIGPIPE, SIG_IGN);
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct invocation invocation = {.arena = &arena,
                                    .clock = clock_system(),
                                    .now_ms = clock_now_ns(clock_system()) / NS_PER_MS + 1,
                                    .out = writer_init(&arena, &err)};
    if (run(argc - 1, argv + 1, &invocation, &err))
        return (int)invocation.status;
    terminal_note("kiln: %s", err.message);
    return STATUS_ERROR;
}
