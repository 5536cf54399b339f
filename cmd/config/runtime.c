#include "cmd/config/runtime.h"

#include "cmd/config/given.h"
#include "common/document/text.h"
#include "common/model/tenant.h"

struct file {
    const char *path;
    struct bytes text;
};

// One reading of all the files.
struct reading {
    VECTOR(struct file) files;
    struct hash128 hash;
    uint64_t filled_files;
    struct string_set tenants;
    VECTOR(struct given) givens; // By the tenant's ID in `tenants`.
    struct arena *scratch;
};

static bool read_files(struct reading *reading, const char *paths, struct error *err)
{
    for (struct bytes rest = bytes_of(paths); rest.size;) {
        struct bytes name = bytes_trim(bytes_take_until(&rest, ','));
        if (!name.size)
            continue;
        struct file file = {.path = arena_string(reading->scratch, name, err)};
        if (!file.path || !text_read(file.path, reading->scratch, &file.text, err) ||
            !VECTOR_PUSH(reading->scratch, &reading->files, file, err))
            return false;
        reading->hash = hash128(file.text, reading->hash.low);
    }
    return true;
}

static bool add_tenant(struct reading *reading, const char *path, struct node_entry entry,
                       struct error *err)
{
    if (!tenant_check(bytes_of(entry.key), err) || !node_expect(entry.value, NODE_MAPPING, err)) {
        err->code = CODE_INVALID_ARGUMENT;
        return error_wrap(err, "%s:%zu", path, entry.line);
    }
    uint32_t id;
    if (!string_set_add(&reading->tenants, reading->scratch, bytes_of(entry.key), &id, err))
        return false;
    struct given fresh;
    if (id == reading->givens.count &&
        (!given_init(&fresh, reading->scratch, err) ||
         !VECTOR_PUSH(reading->scratch, &reading->givens, fresh, err)))
        return false;
    return given_add_keys(&reading->givens.items[id], path, "limits", entry.value, err);
}

static bool add_section(struct reading *reading, const char *path, struct node_entry section,
                        struct error *err)
{
    if (strcmp(section.key, "overrides") != 0)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "%s:%zu: %s: unknown key; tenants go under overrides", path, section.line,
                         section.key);
    if (!node_expect(section.value, NODE_MAPPING, err))
        return error_wrap(err, "%s:%zu: overrides", path, section.line);
    for (size_t i = 0; i < section.value->entries.count; i++) {
        if (!add_tenant(reading, path, section.value->entries.items[i], err))
            return false;
    }
    return true;
}

static bool add_file(const struct runtime_config *runtime, struct reading *reading, size_t index,
                     struct error *err)
{
    struct file file = reading->files.items[index];
    const struct node *root;
    if (!document_parse(file.path, file.text, reading->scratch, &root, err))
        return false;
    // A write that failed leaves an empty file. Its tenants would fall back to the usual retention,
    // and the compactor would destroy what they were to keep for longer.
    uint64_t bit = index < 64 ? UINT64_C(1) << index : 0;
    if (root->kind != NODE_NULL)
        reading->filled_files |= bit;
    else if (runtime->filled_files & bit)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "%s has become empty; to drop its limits, write 'overrides: {}'",
                         file.path);
    if (!node_expect(root, NODE_MAPPING, err))
        return error_wrap(err, "%s", file.path);
    for (size_t i = 0; i < root->entries.count; i++) {
        if (!add_section(reading, file.path, root->entries.items[i], err))
            return false;
    }
    return true;
}

static bool put_in_force(const struct runtime_config *runtime, const struct reading *reading,
                         struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    size_t count = reading->givens.count;
    struct tenant_limits *tenants = ARENA_ARRAY(&arena, struct tenant_limits, count, err);
    if (!tenants)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct values values = {.config = *runtime->config};
        const char *tenant = arena_string(&arena, reading->tenants.strings.items[i], err);
        if (!tenant || !given_apply(&reading->givens.items[i], &arena, &values, err))
            return false;
        tenants[i] = (struct tenant_limits){tenant, values.config.limits};
    }
    return overrides_replace(runtime->overrides, tenants, count, &arena, err);
}

static bool load(struct runtime_config *runtime, struct error *err)
{
    runtime->read_at_ns = clock_steady_ns(runtime->clock);
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct reading reading = {.scratch = &scratch};
    if (!read_files(&reading, runtime->config->runtime_config_files, err))
        return false;
    if (hash128_equal(reading.hash, runtime->loaded))
        return true;
    for (size_t i = 0; i < reading.files.count; i++) {
        if (!add_file(runtime, &reading, i, err))
            return false;
    }
    if (!put_in_force(runtime, &reading, err))
        return false;
    runtime->loaded = reading.hash;
    runtime->filled_files = reading.filled_files;
    for (size_t i = 0; i < reading.givens.count; i++)
        given_warn(&reading.givens.items[i]);
    log_write(LOG_INFO, "loaded overrides; tenants with their own limits: %zu",
              reading.givens.count);
    return true;
}

bool runtime_config_init(struct runtime_config *runtime, const struct config *config,
                         struct overrides *overrides, struct clock *clock, struct error *err)
{
    *runtime = (struct runtime_config){.config = config, .overrides = overrides, .clock = clock};
    return load(runtime, err) || error_wrap(err, "-runtime-config.file");
}

void runtime_config_poll(struct runtime_config *runtime)
{
    if (clock_steady_ns(runtime->clock) - runtime->read_at_ns <
        runtime->config->runtime_config_period_ns)
        return;
    struct error err;
    if (load(runtime, &err))
        err = (struct error){0};
    else if (strcmp(err.message, runtime->fault.message) != 0)
        log_write(LOG_ERROR, "the last good overrides stay in force: %s", err.message);
    runtime->fault = err;
}
