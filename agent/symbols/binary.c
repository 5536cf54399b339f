#include "agent/symbols/binary.h"

#include "agent/symbols/demangle.h"
#include "agent/symbols/go.h"
#include "common/base/hash.h"
#include "common/base/hash_index.h"
#include "common/base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_ALIASES 16

struct identity {
    uint64_t device;
    uint64_t inode; // For an image in memory, its address.
    uint64_t size;
    struct timespec modified;
};

struct known_name {
    const struct code_range *function;
    struct bytes name;
};

struct binary {
    struct binaries *set;
    struct binary *next;
    struct identity identity;
    size_t reference_count;
    struct arena arena;
    const char *path;
    struct elf_file file;
    struct elf_file debug; // Has no image if none was found.
    void *attachment;

    bool has_read_go;
    struct go_table go;
    bool has_read_symbols;
    struct code_ranges symbols;
    uint64_t names_offset;
    // Names stay in the file until they are asked for: most never are.
    VECTOR(struct known_name) known;
    struct hash_index known_index;
};

static bool is_debug_file_of(const struct elf_file *debug, const struct elf_file *file)
{
    const Elf64_Shdr *a = elf_file_section(debug, ".text");
    const Elf64_Shdr *b = elf_file_section(file, ".text");
    return strcmp(debug->build_id, file->build_id) == 0 && elf_file_section(debug, ".symtab") &&
           a && b && a->sh_addr == b->sh_addr && a->sh_size == b->sh_size;
}

static PRINTF(3, 4) bool try_debug_file(struct binary *binary, int root, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct image image;
    struct elf_file debug;
    struct error ignored;
    if (image_open(root, path, true, &image, &ignored) &&
        elf_file_read(image, &binary->arena, &debug, &ignored) &&
        is_debug_file_of(&debug, &binary->file)) {
        binary->debug = debug;
        return true;
    }
    image_close(&image);
    return false;
}

// These are the places where GDB looks.
static bool find_debug_file(struct binary *binary, int root)
{
    const char *id = binary->file.build_id;
    if (*id && try_debug_file(binary, root, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2))
        return true;
    const Elf64_Shdr *section = elf_file_section(&binary->file, ".gnu_debuglink");
    const char *path = binary->path;
    const char *slash = strrchr(path, '/');
    if (!section || !slash)
        return false;
    char link[NAME_MAX + 1] = "";
    link[image_string(&binary->file.image, section->sh_offset, (uint8_t *)link, NAME_MAX).size] = 0;
    int size = (int)(slash - path);
    return try_debug_file(binary, root, "%.*s/%s", size, path, link) ||
           try_debug_file(binary, root, "%.*s/.debug/%s", size, path, link) ||
           try_debug_file(binary, root, "/usr/lib/debug%.*s/%s", size, path, link);
}

static bool identify(const struct image *image, struct identity *out, struct error *err)
{
    struct stat status = {.st_ino = (uintptr_t)image->data};
    if (image->fd >= 0 && fstat(image->fd, &status) != 0)
        return error_set_errno(err, errno, "stat");
    *out = (struct identity){status.st_dev, status.st_ino, image->size, status.st_mtim};
    return true;
}

bool binary_open(struct binaries *set, struct image image, int root, const char *path,
                 struct binary **out, struct error *err)
{
    CLEANUP(image_close) struct image owned = image;
    struct identity identity;
    if (!identify(&image, &identity, err))
        return false;
    for (struct binary *binary = set->first; binary; binary = binary->next) {
        if (memcmp(&binary->identity, &identity, sizeof identity) == 0) {
            *out = binary_ref(binary);
            return true;
        }
    }
    CLEANUP(arena_release) struct arena arena = arena_init(set->budget);
    struct binary *binary = ARENA_NEW(&arena, struct binary, err);
    const char *copy = arena_string(&arena, bytes_of(path), err);
    struct elf_file file;
    if (!binary || !copy || !elf_file_read(image, &arena, &file, err))
        return false;
    *binary = (struct binary){.set = set,
                              .next = set->first,
                              .identity = identity,
                              .reference_count = 1,
                              .arena = arena,
                              .path = copy,
                              .file = file,
                              .debug.image = IMAGE_NONE};
    arena = arena_init(NULL);
    owned = IMAGE_NONE;
    if (root >= 0 && !elf_file_section(&file, ".symtab"))
        find_debug_file(binary, root);
    *out = set->first = binary;
    return true;
}

struct binary *binary_ref(struct binary *binary)
{
    if (binary)
        binary->reference_count++;
    return binary;
}

void binary_unref(struct binary *binary)
{
    if (!binary || --binary->reference_count)
        return;
    struct binary **link = &binary->set->first;
    while (*link != binary)
        link = &(*link)->next;
    *link = binary->next;
    image_close(&binary->file.image);
    image_close(&binary->debug.image);
    struct arena arena = binary->arena;
    arena_release(&arena);
}

const struct elf_file *binary_file(const struct binary *binary)
{
    return &binary->file;
}

struct arena *binary_arena(struct binary *binary)
{
    return &binary->arena;
}

void **binary_attachment(struct binary *binary)
{
    return &binary->attachment;
}

static const struct elf_file *file_with_symbols(const struct binary *binary)
{
    return binary->debug.image.size ? &binary->debug : &binary->file;
}

static const struct code_range *find_go_function(struct binary *binary, uint64_t address)
{
    struct error err;
    if (!binary->has_read_go && !go_table_read(&binary->file, &binary->arena, &binary->go, &err))
        log_write(LOG_WARN, "no names for the functions of %s: %s", binary->path, err.message);
    binary->has_read_go = true;
    return code_ranges_find(&binary->go.functions, address);
}

static const struct code_range *find_symbol(struct binary *binary, uint64_t address)
{
    struct error err;
    if (!binary->has_read_symbols &&
        !elf_file_functions(file_with_symbols(binary), &binary->arena, &binary->symbols,
                            &binary->names_offset, &err))
        log_write(LOG_WARN, "no names for the functions of %s: %s", binary->path, err.message);
    binary->has_read_symbols = true;
    return code_ranges_find(&binary->symbols, address);
}

static struct bytes symbol_name(const struct binary *binary, const struct code_range *symbol,
                                uint8_t buffer[SYMBOL_MAX_BYTES])
{
    return image_string(&file_with_symbols(binary)->image, binary->names_offset + symbol->name,
                        buffer, SYMBOL_MAX_BYTES);
}

// "free" rather than "cfree" or "__libc_free". Aliases are sorted to just before `symbol`.
static const struct code_range *plainest_alias(const struct binary *binary,
                                               const struct code_range *symbol)
{
    const struct code_range *best = symbol;
    size_t least_cost = SIZE_MAX;
    size_t count = MIN((size_t)(symbol - binary->symbols.list.items) + 1, MAX_ALIASES);
    for (size_t i = 0; i < count && (symbol - i)->start == symbol->start; i++) {
        uint8_t buffer[SYMBOL_MAX_BYTES];
        struct bytes name = symbol_name(binary, symbol - i, buffer);
        name = bytes_take_until(&name, '@');
        size_t cost = name.size + bytes_has_prefix(name, BYTES("_")) * SYMBOL_MAX_BYTES;
        if (name.size && cost < least_cost) {
            best = symbol - i;
            least_cost = cost;
        }
    }
    return best;
}

struct bytes binary_name(struct binary *binary, uint64_t address)
{
    const struct code_range *go = find_go_function(binary, address);
    struct known_name known = {.function = go ? go : find_symbol(binary, address)};
    if (!known.function)
        return known.name;
    uint64_t hash = hash_mix(hash_table_seed, known.function->start);
    struct hash_probe probe = hash_index_probe(&binary->known_index, hash);
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        if (binary->known.items[id].function == known.function)
            return binary->known.items[id].name;
    }
    uint8_t raw[SYMBOL_MAX_BYTES];
    uint8_t plain[NAME_MAX_BYTES];
    struct bytes name =
        go ? go_table_name(&binary->go, &binary->file.image, go, plain, sizeof plain)
           : demangle(symbol_name(binary, plainest_alias(binary, known.function), raw), plain);
    struct error err;
    if (!arena_copy(&binary->arena, name, &known.name, &err) ||
        !VECTOR_PUSH(&binary->arena, &binary->known, known, &err) ||
        !hash_index_add(&binary->known_index, &binary->arena, hash, binary->known.count - 1, &err))
        return (struct bytes){0};
    return known.name;
}
