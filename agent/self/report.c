#include "agent/self/report.h"

#include <assert.h>
#include <malloc.h>

static_assert(HEAP_MAX_DEPTH <= CPU_MAX_DEPTH, "add_stack has room for either");

static void add_named(struct native_profile *profile, const char *name, const int64_t *values)
{
    uint32_t frame = native_profile_frame(profile, (struct native_frame){.name = bytes_of(name)});
    native_profile_add(profile, &frame, 1, values);
}

static void add_stack(struct native_profile *profile, const struct space *space,
                      const uint64_t *addresses, size_t depth, const int64_t *values)
{
    uint32_t frames[CPU_MAX_DEPTH];
    for (size_t i = 0; i < depth; i++)
        frames[i] = native_profile_frame(profile, space_frame(space, addresses[i]));
    if (depth)
        native_profile_add(profile, frames, depth, values);
    else
        add_named(profile, "[unknown]", values);
}

struct native_profile cpu_report_init(int64_t start_ns, struct arena *arena, struct error *err)
{
    static const struct native_type types[] = {{"samples", "count"}, {"cpu", "nanoseconds"}};
    const struct native_profile_header header = {types, COUNT_OF(types), types[1], CPU_PERIOD_NS,
                                                 .start_ns = start_ns};
    return native_profile_init(header, arena, err);
}

void cpu_report_add(struct native_profile *profile, const struct space *space,
                    const struct cpu_sample *sample)
{
    add_stack(profile, space, sample->addresses, sample->depth,
              (const int64_t[]){1, sample->cpu_ns});
}

bool cpu_report_finish(struct native_profile *profile, int64_t duration_ns, struct bytes *out)
{
    profile->header.duration_ns = duration_ns;
    return native_profile_finish(profile, out);
}

// Returns the bytes in use.
static int64_t add_sites(struct native_profile *profile, const struct space *space,
                         struct heap_marks *marks)
{
    int64_t used_bytes = 0;
    struct heap_site site;
    for (size_t i = 0; heap_sampler_site(i, &site); i++) {
        for (size_t j = HEAP_ALLOC_OBJECTS; marks && j <= HEAP_ALLOC_BYTES; j++) {
            site.values[j] -= marks->allocated[i][j];
            marks->allocated[i][j] += site.values[j];
        }
        if (site.values[HEAP_ALLOC_BYTES] || site.values[HEAP_INUSE_BYTES])
            add_stack(profile, space, site.addresses, site.depth, site.values);
        used_bytes += site.values[HEAP_INUSE_BYTES];
    }
    return used_bytes;
}

bool heap_report_write(struct heap_report report, const struct space *space, struct arena *arena,
                       struct bytes *out, struct error *err)
{
    static const struct native_type types[HEAP_VALUE_COUNT] = {{"alloc_objects", "count"},
                                                               {"alloc_space", "bytes"},
                                                               {"inuse_objects", "count"},
                                                               {"inuse_space", "bytes"}};
    const struct native_profile_header header = {
        types,
        HEAP_VALUE_COUNT,
        {"space", "bytes"},
        .start_ns = report.now_ns,
        .default_type = report.shows_allocations ? "alloc_space" : NULL};
    struct native_profile profile = native_profile_init(header, arena, err);
    struct mallinfo2 heap = mallinfo2();
    int64_t other[HEAP_VALUE_COUNT] = {[HEAP_INUSE_BYTES] = (int64_t)(heap.uordblks + heap.hblkhd)};
    other[HEAP_INUSE_BYTES] -= add_sites(&profile, space, report.marks);
    if (other[HEAP_INUSE_BYTES] > 0)
        add_named(&profile, "[outside arenas]", other);
    return native_profile_finish(&profile, out);
}
