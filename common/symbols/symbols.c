#include "common/symbols/symbols.h"

#include <inttypes.h>

size_t symbols_text_size(const struct symbols *symbols, size_t first)
{
    size_t size = 0;
    for (size_t i = first; i < symbols->strings.count; i++)
        size += symbols->strings.items[i].size + 1;
    return size;
}

static struct bytes base_name(struct bytes path)
{
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slash ? bytes_slice(path, (size_t)(slash - path.data) + 1, path.size) : path;
}

bool symbols_frame_name(const struct symbols *symbols, const struct location *location,
                        uint32_t frame, struct arena *arena, struct bytes *out, struct error *err)
{
    if (location->line_count) {
        uint32_t function = location_frame_function(symbols, location, frame);
        *out = symbols->strings.items[symbols->functions.items[function].name];
        return true;
    }
    struct bytes file =
        base_name(symbols->strings.items[symbols->mappings.items[location->mapping].filename]);
    if (!file.size)
        file = BYTES("unknown");
    const char *name = arena_printf(arena, err, "%.*s!0x%" PRIx64, (int)file.size,
                                    (const char *)file.data, location->address);
    *out = bytes_of(name);
    return name != NULL;
}
