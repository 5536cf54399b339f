// file_sd_configs. Files are polled, since notifications miss links that are swapped, as they are
// in a ConfigMap's volume.
#include "agent/scrape/groups.h"
#include "agent/scrape/source.h"
#include "common/document/text.h"
#include "common/json/json.h"

#include <errno.h>
#include <glob.h>
#include <jansson.h>
#include <sys/stat.h>

struct file {
    struct file *next;
    bool is_present;
    uint64_t stamp; // Of the version that was last read.
    struct error fault;
    struct arena arena; // Holds the candidates of the last good version.
    candidate_list candidates;
    char path[];
};

struct files {
    struct source source;
    const char *pattern;
    struct budget *budget;
    struct file *first;
};

static int write_json(const char *data, size_t size, void *writer)
{
    writer_bytes(writer, (struct bytes){(const uint8_t *)data, size});
    return 0;
}

// JSON is YAML once its surrogate pairs are written as the characters that they stand for.
static bool json_to_yaml(struct bytes *text, struct arena *arena, struct error *err)
{
    json_t *json;
    struct writer writer = writer_init(arena, err);
    return json_parse(*text, arena, &json, err) &&
           (json_dump_callback(json, write_json, &writer, 0) == 0 ||
            error_set(err, CODE_UNAVAILABLE, "no memory for it")) &&
           writer_finish(&writer, text);
}

static bool load(struct file *file, struct budget *budget, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(budget);
    struct bytes text;
    const struct node *node;
    candidate_list candidates = {0};
    if (!text_read(file->path, &arena, &text, err))
        return false;
    if (bytes_has_suffix(bytes_of(file->path), BYTES(".json")) && !json_to_yaml(&text, &arena, err))
        return error_wrap(err, "%s", file->path);
    if (!document_parse(file->path, text, &arena, &node, err))
        return false;
    // That is how a file looks while it is being written, or after its writer has failed.
    if (node->kind == NODE_NULL)
        return error_set(err, CODE_INVALID_ARGUMENT, "%s is empty; for no targets, write []",
                         file->path);
    if (!groups_parse(node, file->path, &arena, &candidates, err))
        return error_wrap(err, "%s", file->path);
    arena_release(&file->arena);
    file->arena = arena;
    file->candidates = candidates;
    arena = arena_init(budget);
    return true;
}

static struct file *find_or_add(struct files *files, const char *path)
{
    struct file **place = &files->first;
    while (*place && strcmp((*place)->path, path) != 0)
        place = &(*place)->next;
    size_t size = strlen(path) + 1;
    if (!*place && (*place = calloc(1, sizeof **place + size)))
        memcpy((*place)->path, path, size);
    return *place;
}

static void visit(struct files *files, const char *path)
{
    struct stat status;
    struct file *file =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? find_or_add(files, path) : NULL;
    if (!file)
        return;
    const int64_t parts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
    uint64_t stamp = hash64((struct bytes){(const uint8_t *)parts, sizeof parts}, 0);
    file->is_present = true;
    if (stamp == file->stamp && file->fault.code != CODE_UNAVAILABLE)
        return;
    file->stamp = stamp;
    if (load(file, files->budget, &file->fault)) {
        file->fault = (struct error){0};
        files->source.has_changed = true;
    }
}

// Forgets the files that were not visited since the last sweep.
static void sweep(struct files *files)
{
    for (struct file **place = &files->first, *file; (file = *place);) {
        if (file->is_present) {
            file->is_present = false;
            place = &file->next;
            continue;
        }
        *place = file->next;
        arena_release(&file->arena);
        free(file);
        files->source.has_changed = true;
    }
}

static int is_glob_fault(const char *path, int number)
{
    (void)path;
    return number != ENOENT && number != ENOTDIR;
}

static void poll_files(struct source *source, int64_t steady_ns)
{
    (void)steady_ns;
    struct files *files = CONTAINER_OF(source, struct files, source);
    CLEANUP(globfree) glob_t found = {0};
    int result = glob(files->pattern, 0, is_glob_fault, &found);
    if (result && result != GLOB_NOMATCH) {
        error_format_errno(&source->fault, errno, "list %s", files->pattern);
        return;
    }
    for (size_t i = 0; i < found.gl_pathc; i++)
        visit(files, found.gl_pathv[i]);
    sweep(files);
    source->fault = (struct error){0};
    if (!files->first)
        error_format(&source->fault, CODE_NOT_FOUND, "no file matches");
    for (const struct file *file = files->first; file && !source->fault.code; file = file->next)
        source->fault = file->fault;
}

static bool list_files(struct source *source, struct arena *arena, candidate_list *out,
                       struct error *err)
{
    const struct files *files = CONTAINER_OF(source, struct files, source);
    for (const struct file *file = files->first; file; file = file->next) {
        for (size_t i = 0; i < file->candidates.count; i++) {
            if (!VECTOR_PUSH(arena, out, file->candidates.items[i], err))
                return false;
        }
    }
    return true;
}

static void release(void *files)
{
    sweep(files);
}

bool files_create(const char *pattern, struct arena *arena, struct source **out, struct error *err)
{
    struct files *files = ARENA_NEW(arena, struct files, err);
    if (!files)
        return false;
    *files = (struct files){.source = {poll_files, list_files, .name = pattern},
                            .pattern = pattern,
                            .budget = arena->budget};
    *out = &files->source;
    return arena_defer(arena, release, files, err);
}
