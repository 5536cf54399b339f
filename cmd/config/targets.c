#include "cmd/config/targets.h"

static const struct {
    const char *name;
    unsigned targets;
} names[] = {
    {"all", TARGET_ALL},
    {"distributor", TARGET_DISTRIBUTOR},
    {"ingester", TARGET_INGESTER},
    {"querier", TARGET_QUERIER},
    {"store-gateway", TARGET_STORE_GATEWAY},
    {"compactor", TARGET_COMPACTOR},
    {"agent", TARGET_AGENT},
    // Pyroscope has components of these names for routes that our querier serves.
    {"query-frontend", TARGET_QUERIER},
    {"tenant-settings", TARGET_QUERIER},
    {"ad-hoc-profiles", TARGET_QUERIER},
};

bool targets_parse(const char *text, unsigned *out, struct error *err)
{
    *out = 0;
    struct bytes rest = bytes_of(text);
    do {
        struct bytes name = bytes_trim(bytes_take_until(&rest, ','));
        size_t i = 0;
        while (i < COUNT_OF(names) && !bytes_equal_fold(name, bytes_of(names[i].name)))
            i++;
        if (i == COUNT_OF(names))
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "kiln has no component '%.*s'; -modules lists them", BYTES_ARG(name));
        *out |= names[i].targets;
    } while (rest.size);
    return true;
}

void targets_write_names(struct writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        writer_printf(writer, "%s\n", names[i].name);
}

void targets_write(unsigned targets, struct writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if ((targets & names[i].targets) != names[i].targets)
            continue;
        targets &= ~names[i].targets;
        writer_printf(writer, "%s%s", names[i].name, targets ? "," : "");
    }
}
