#include "agent/symbols/space.h"

#include "agent/symbols/proc.h"
#include "common/base/files.h"
#include "common/base/hash.h"
#include "common/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>

// Of a longer map, the newest lines are read.
#define MAX_PERF_MAP_BYTES (16 * MIB)

bool space_open(struct space *space, struct binaries *binaries, int pid, struct error *err)
{
    char path[32] = "/proc/self";
    if (pid)
        snprintf(path, sizeof path, "/proc/%d", pid);
    *space = (struct space){.binaries = binaries,
                            .folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
                            .arena = arena_init(binaries->budget),
                            .perf_map = IMAGE_NONE,
                            .jit_arena = arena_init(binaries->budget)};
    return space->folder >= 0 || error_set_errno(err, errno, "open %s", path);
}

static void drop_mappings(struct space *space)
{
    for (size_t i = 0; i < space->mappings.list.count; i++)
        binary_unref(space->mappings.list.items[i].binary);
    space->mappings = (struct code_mappings){0};
    arena_release(&space->arena);
}

void space_release(struct space *space)
{
    drop_mappings(space);
    arena_release(&space->jit_arena);
    image_close(&space->perf_map);
    descriptor_close(&space->folder);
}

// "start-end r-xp offset device inode path"
bool code_mappings_parse(struct bytes text, struct arena *arena, struct code_mappings *out,
                         struct error *err)
{
    *out = (struct code_mappings){0};
    for (uint64_t covered = 0; text.size;) {
        struct bytes line = bytes_take_until(&text, '\n');
        struct code_mapping mapping = {0};
        int64_t inode;
        if (!take_hex(&line, '-', &mapping.start) || !take_hex(&line, ' ', &mapping.end) ||
            !bytes_find(bytes_take_until(&line, ' '), BYTES("x"), NULL) ||
            !take_hex(&line, ' ', &mapping.offset) || !bytes_take_until(&line, ' ').size ||
            !bytes_to_int64(bytes_take_until(&line, ' '), &inode))
            continue;
        struct bytes path = bytes_trim(line);
        if (mapping.start < covered || mapping.end <= mapping.start ||
            (!inode && !bytes_equal(path, BYTES("[vdso]"))))
            continue;
        covered = mapping.end;
        mapping.inode = (uint64_t)inode;
        mapping.path = arena_string(arena, path, err);
        if (!mapping.path || !VECTOR_PUSH(arena, &out->list, mapping, err))
            return false;
    }
    return true;
}

static const struct code_mapping *find_mapping(const struct space *space, uint64_t address)
{
    const struct code_mapping *items = space->mappings.list.items;
    for (size_t low = 0, high = space->mappings.list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (address < items[middle].start)
            high = middle;
        else if (address >= items[middle].end)
            low = middle + 1;
        else
            return &items[middle];
    }
    return NULL;
}

static bool open_image(const struct space *space, const struct code_mapping *mapping, int root,
                       struct image *out, struct error *err)
{
    if (!mapping->inode) {
        // Every 64-bit process has the vDSO that we have. Its section headers come last.
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
        *out = image_of((struct bytes){(const uint8_t *)own,
                                       own ? own->e_shoff + own->e_shnum * sizeof(Elf64_Shdr) : 0});
        return true;
    }
    // The first way finds a file that has been deleted too, but takes a capability.
    char link[64];
    snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return image_open(space->folder, link, false, out, err) ||
           image_open(root, mapping->path, true, out, err);
}

static void open_binary(const struct space *space, struct code_mapping *mapping)
{
    CLEANUP(descriptor_close) int root = openat(space->folder, "root", O_PATH | O_CLOEXEC);
    struct image image;
    struct binary *binary;
    struct error err;
    uint64_t address;
    if (!open_image(space, mapping, root, &image, &err) ||
        !binary_open(space->binaries, image, root, mapping->path, &binary, &err)) {
        // There is no root once the process has ended.
        bool is_usual = root < 0 || err.code == CODE_NOT_FOUND || err.code == CODE_INVALID_ARGUMENT;
        log_write(is_usual ? LOG_DEBUG : LOG_WARN, "no names for the functions of %s: %s",
                  mapping->path, err.message);
    } else if (elf_file_address(binary_file(binary), mapping->offset, mapping->end - mapping->start,
                                &address)) {
        mapping->binary = binary;
        mapping->bias = mapping->start - address;
    } else {
        binary_unref(binary);
    }
}

bool space_refresh(struct space *space, bool *changed, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(space->binaries->budget);
    CLEANUP(arena_release) struct arena arena = arena_init(space->binaries->budget);
    struct bytes text = {0};
    struct code_mappings mappings;
    if (space->folder >= 0 && !proc_read(space->folder, "maps", &scratch, &text, err))
        return false;
    if (!text.size)
        return error_set(err, CODE_NOT_FOUND, "the process has no memory");
    if (!code_mappings_parse(text, &arena, &mappings, err))
        return false;
    bool differs = mappings.list.count != space->mappings.list.count;
    for (size_t i = 0; i < mappings.list.count; i++) {
        struct code_mapping *mapping = &mappings.list.items[i];
        const struct code_mapping *old = find_mapping(space, mapping->start);
        if (old && old->start == mapping->start && old->end == mapping->end &&
            old->offset == mapping->offset && old->inode == mapping->inode) {
            mapping->binary = binary_ref(old->binary);
            mapping->bias = old->bias;
        } else {
            open_binary(space, mapping);
            differs = true;
        }
    }
    drop_mappings(space);
    space->mappings = mappings;
    space->arena = arena;
    arena = arena_init(NULL);
    if (changed)
        *changed = differs;
    return true;
}

// The map is named for the ID that the process knows itself by: the last of the line "NSpid:".
// One that is open stays so unless there is another: the process may have ended.
static bool reopen_perf_map(struct space *space)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(space->binaries->budget);
    struct error ignored;
    struct bytes status;
    if (!proc_read(space->folder, "status", &scratch, &status, &ignored))
        return false;
    int64_t pid = 0;
    int64_t user = 0;
    while (status.size) {
        struct bytes line = bytes_take_until(&status, '\n');
        struct bytes key = bytes_take_until(&line, '\t');
        int64_t *last = bytes_equal(key, BYTES("NSpid:")) ? &pid
                        : bytes_equal(key, BYTES("Uid:")) ? &user
                                                          : NULL;
        while (last && line.size) {
            if (!bytes_to_int64(bytes_take_until(&line, '\t'), last))
                return false;
        }
    }
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%" PRId64 ".map", pid);
    CLEANUP(descriptor_close) int root = openat(space->folder, "root", O_PATH | O_CLOEXEC);
    CLEANUP(image_close) struct image map = IMAGE_NONE;
    struct stat file;
    // Anyone can write to /tmp, and so could give names to another's code.
    if (!image_open(root, path, true, &map, &ignored) || fstat(map.fd, &file) != 0 ||
        (file.st_uid != user && file.st_uid != 0))
        return false;
    image_close(&space->perf_map);
    space->perf_map = map;
    map = IMAGE_NONE;
    return true;
}

bool space_open_jit(struct space *space)
{
    return space->perf_map.fd >= 0 || reopen_perf_map(space);
}

bool space_refresh_jit(struct space *space, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(space->binaries->budget);
    struct image *map = &space->perf_map;
    // Some compilers write a whole new map, rather than append.
    if (!reopen_perf_map(space) && map->fd < 0)
        return true;
    struct stat status;
    if (fstat(map->fd, &status) != 0)
        return error_set_errno(err, errno, "stat a perf map");
    map->size = (uint64_t)status.st_size;
    const int64_t parts[] = {(int64_t)status.st_ino, status.st_size, status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec};
    uint64_t stamp = hash64((struct bytes){(const uint8_t *)parts, sizeof parts}, 0);
    if (stamp == space->jit_stamp)
        return true;
    space->jit_stamp = 0;
    arena_release(&space->jit_arena);
    space->jit = (struct listing){0};
    uint64_t size = MIN(map->size, MAX_PERF_MAP_BYTES);
    struct bytes text;
    if (!image_read(map, map->size - size, size, &scratch, &text, err))
        return error_wrap(err, "read a perf map");
    if (size < map->size)
        bytes_take_until(&text, '\n');
    if (!listing_parse(text, LISTING_PERF_MAP, &space->jit_arena, &space->jit, err))
        return false;
    space->jit_stamp = stamp;
    return true;
}

struct native_frame space_frame(const struct space *space, uint64_t address)
{
    struct native_frame frame = {0};
    const struct code_mapping *mapping = find_mapping(space, address);
    if (mapping) {
        frame.file = bytes_of(mapping->path);
        frame.offset = address - mapping->start + mapping->offset;
    }
    if (mapping && mapping->binary) {
        frame.build_id = bytes_of(binary_file(mapping->binary)->build_id);
        frame.name = binary_name(mapping->binary, address - mapping->bias);
    }
    if (!frame.name.size)
        frame.name = listing_find(&space->jit, address);
    return frame;
}
