#include "cmd/config/config.h"

#include "cmd/config/conflicts.h"
#include "cmd/config/given.h"
#include "cmd/config/machine.h"
#include "cmd/config/manual.h"
#include "cmd/config/targets.h"
#include "common/document/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define LEAST_MEMORY_BYTES ((int64_t)(64 * MIB))

// Writes what the flags ask to be printed, if anything.
static void write_request(const struct values *values, const char *version, struct writer *writer)
{
    if (values->help || values->help_all)
        manual_write_help(values->help_all, writer);
    else if (values->reference)
        manual_write_reference(writer);
    else if (values->version)
        writer_printf(writer, "kiln %s\n", version);
    else if (values->modules)
        targets_write_names(writer);
}

static bool print(struct bytes text, struct error *err)
{
    if (fwrite(text.data, 1, text.size, stdout) != text.size || fflush(stdout) != 0)
        return error_set_errno(err, errno, "write to standard output");
    return true;
}

static bool add_file(struct given *given, const char *path, bool expand_env, struct error *err)
{
    struct bytes text;
    const struct node *root;
    return text_read(path, given->arena, &text, err) &&
           (!expand_env || text_expand(path, &text, given->arena, err)) &&
           document_parse(path, text, given->arena, &root, err) &&
           given_add_keys(given, path, "", root, err);
}

static bool settle_memory_limit(struct config *config, struct error *err)
{
    bool given = config->memory_limit_bytes != 0;
    if (!given) {
        int64_t available;
        if (!machine_memory_bytes("", &available, err))
            return error_wrap(err, "find the default of -memory-limit");
        config->memory_limit_bytes = available / 5 * 4;
    }
    if (config->memory_limit_bytes < LEAST_MEMORY_BYTES)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "-memory-limit: %" PRId64 " bytes%s is less than 64MiB",
                         config->memory_limit_bytes, given ? "" : ", 80% of what is available,");
    return true;
}

static void default_to_variable(const char **field, const char *name)
{
    const char *value = getenv(name);
    if (!**field && value)
        *field = value;
}

// A store ignores these variables: they may be meant for other programs, and name another server.
static void settle_agent(struct config *config)
{
    struct agent_settings *agent = &config->agent;
    if (config->targets == TARGET_ALL && config->scrape_jobs.count)
        config->targets |= TARGET_AGENT;
    if (!(config->targets & TARGET_AGENT))
        config->scrape_jobs.count = 0;
    if (config->ebpf.enabled)
        config->targets |= TARGET_AGENT;
    if (config->targets != TARGET_AGENT)
        return;
    default_to_variable(&agent->server_address, "PYROSCOPE_SERVER_ADDRESS");
    default_to_variable(&agent->tenant, "PYROSCOPE_TENANT_ID");
    if (!*agent->token_file)
        default_to_variable(&agent->token, "KILN_TOKEN");
}

// `flags` holds what the flags alone say, which is how the file is found.
static bool load(const struct values *flags, int argc, char **argv, struct arena *arena,
                 struct config *out, struct error *err)
{
    struct given given;
    struct values values = values_default();
    if (!given_init(&given, arena, err) ||
        (*flags->file && !add_file(&given, flags->file, flags->expand_env, err)) ||
        !given_add_flags(&given, argc, argv, err) || !given_apply(&given, arena, &values, err))
        return false;
    settle_agent(&values.config);
    if (!settle_memory_limit(&values.config, err) || !conflicts_check(&values.config, err))
        return false;
    log_set_format(values.config.log_format);
    if (values.config.log_level <= LOG_WARN)
        given_warn(&given);
    *out = values.config;
    return true;
}

enum config_outcome config_load(int argc, char **argv, const char *version, struct arena *arena,
                                struct config *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(arena->budget);
    struct given given;
    struct values flags = values_default();
    if (!given_init(&given, &scratch, err) || !given_add_flags(&given, argc, argv, err) ||
        !given_apply(&given, &scratch, &flags, err))
        return CONFIG_FAILED;

    struct writer writer = writer_init(&scratch, err);
    write_request(&flags, version, &writer);
    struct bytes text;
    if (!writer_finish(&writer, &text))
        return CONFIG_FAILED;
    if (text.size)
        return print(text, err) ? CONFIG_PRINTED : CONFIG_FAILED;
    return load(&flags, argc, argv, arena, out, err) ? CONFIG_RUN : CONFIG_FAILED;
}
