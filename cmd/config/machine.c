#include "cmd/config/machine.h"

#include "common/document/text.h"

#include <unistd.h>

struct search {
    const char *root;
    int64_t least_bytes;
    struct arena arena;
};

// Looks at every level, since a parent's limit binds too, and in a container only the top exists.
static bool search_levels(struct search *search, const char *mount, struct bytes group,
                          const char *file, struct error *err)
{
    for (size_t end = 0; end <= group.size; end++) {
        if (end < group.size && group.data[end] != '/')
            continue;
        const char *path = arena_printf(&search->arena, err, "%s%s%.*s/%s", search->root, mount,
                                        (int)end, (const char *)group.data, file);
        if (!path)
            return false;
        // A level with no limit has no such file, or says "max".
        struct bytes text;
        int64_t limit;
        if (text_read(path, &search->arena, &text, &(struct error){0}) &&
            bytes_to_int64(bytes_trim(text), &limit))
            search->least_bytes = MIN(search->least_bytes, limit);
    }
    return true;
}

// A line is "<id>:<controllers>:<path>", and v2 names no controllers.
static bool search_line(struct search *search, struct bytes line, struct error *err)
{
    bytes_take_until(&line, ':');
    struct bytes controllers = bytes_take_until(&line, ':');
    if (!controllers.size)
        return search_levels(search, "/sys/fs/cgroup", line, "memory.max", err);
    return !bytes_find(controllers, BYTES("memory"), NULL) ||
           search_levels(search, "/sys/fs/cgroup/memory", line, "memory.limit_in_bytes", err);
}

static bool search_groups(struct search *search, struct error *err)
{
    const char *path = arena_printf(&search->arena, err, "%s/proc/self/cgroup", search->root);
    struct bytes groups;
    if (!path)
        return false;
    if (!text_read(path, &search->arena, &groups, err))
        return err->code == CODE_NOT_FOUND;
    while (groups.size) {
        if (!search_line(search, bytes_take_until(&groups, '\n'), err))
            return false;
    }
    return true;
}

bool machine_memory_bytes(const char *root, int64_t *out, struct error *err)
{
    struct search search = {.root = root,
                            .least_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
    bool ok = search_groups(&search, err);
    arena_release(&search.arena);
    *out = search.least_bytes;
    return ok;
}
