// A key is a path below the root. Directories are never removed, so a writer cannot lose one that
// it has just made.
#include "common/bucket/filesystem.h"

#include "common/base/files.h"
#include "common/bucket/ranges.h"
#include "common/bucket/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

struct filesystem {
    struct bucket bucket;
    char root[]; // Ends in '/'.
};

struct file_writer {
    struct bucket_writer writer;
    struct staged_file staged; // Its root is ours to close.
};

// Passes on a failure that was not about the object, so that it never reads as "no such object".
static bool unavailable(struct error *err)
{
    err->code = CODE_UNAVAILABLE;
    return false;
}

// Whether a call on a path failed because no file is there.
static bool is_absent(int number)
{
    return number == ENOENT || number == ENOTDIR || number == EISDIR;
}

// Each call opens the root by name, so that one which has gone is an outage, not an empty bucket.
static bool open_root(struct bucket *bucket, int *out, struct error *err)
{
    const char *root = CONTAINER_OF(bucket, struct filesystem, bucket)->root;
    *out = open(root, O_DIRECTORY | O_CLOEXEC);
    if (*out < 0) {
        error_format_errno(err, errno, "open directory %s", root);
        return unavailable(err);
    }
    return true;
}

static void writer_destroy(struct bucket_writer *base)
{
    struct file_writer *writer = CONTAINER_OF(base, struct file_writer, writer);
    staged_file_release(&writer->staged);
    close(writer->staged.root);
    free(writer);
}

static bool begin(struct bucket *bucket, const char *key, struct deadline deadline,
                  struct bucket_writer **out, struct error *err)
{
    (void)key;
    (void)deadline;
    int root;
    if (!open_root(bucket, &root, err))
        return false;
    struct file_writer *writer = malloc(sizeof *writer);
    if (!writer) {
        close(root);
        return error_set(err, CODE_UNAVAILABLE, "no memory for a writer");
    }
    if (!staged_file_init(&writer->staged, root, err)) {
        writer_destroy(&writer->writer);
        return unavailable(err);
    }
    *out = &writer->writer;
    return true;
}

static bool append(struct bucket_writer *base, struct bytes data, struct error *err)
{
    return staged_file_append(&CONTAINER_OF(base, struct file_writer, writer)->staged, data, err);
}

static bool commit(struct bucket_writer *base, struct error *err)
{
    struct file_writer *writer = CONTAINER_OF(base, struct file_writer, writer);
    return staged_file_publish(&writer->staged, base->key, err) || unavailable(err);
}

// The caller closes `*file`, after a failure too.
static bool open_object(struct bucket *bucket, const char *key, int *file, uint64_t *size,
                        struct error *err)
{
    CLEANUP(descriptor_close) int root = -1;
    if (!open_root(bucket, &root, err))
        return false;
    *file = openat(root, key, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    if (*file < 0 ? !is_absent(errno) : fstat(*file, &status) != 0)
        return error_set_errno(err, errno, "open the file");
    if (!S_ISREG(status.st_mode))
        return error_set(err, CODE_NOT_FOUND, "no such object");
    *size = (uint64_t)status.st_size;
    return true;
}

static bool read_ranges(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                        size_t count, struct deadline deadline, struct error *err)
{
    CLEANUP(descriptor_close) int file = -1;
    uint64_t size;
    return open_object(bucket, key, &file, &size, err) &&
           bucket_check_ranges(ranges, count, size, err) &&
           ranges_read(file, ranges, count, deadline, err);
}

static bool get(struct bucket *bucket, const char *key, struct deadline deadline,
                struct arena *arena, struct bytes *out, struct error *err)
{
    CLEANUP(descriptor_close) int file = -1;
    uint64_t size;
    if (!open_object(bucket, key, &file, &size, err))
        return false;
    struct bucket_range whole = {.size = size, .into = ARENA_ARRAY(arena, uint8_t, size, err)};
    if (!whole.into || !ranges_read(file, &whole, 1, deadline, err))
        return false;
    *out = (struct bytes){whole.into, size};
    return true;
}

struct walk {
    int root;
    VECTOR(const char *) pending; // Prefixes of the directories not read yet.
    struct bucket_objects *objects;
    struct arena *arena;
};

static bool visit_entry(struct walk *walk, const char *prefix, const char *name, struct error *err)
{
    // Only the superuser can read the lost+found at the top of a volume.
    if (!bucket_check_key(bytes_of(name), &(struct error){0}) ||
        (!*prefix && strcmp(name, "lost+found") == 0))
        return true;
    const char *key = arena_printf(walk->arena, err, "%s%s", prefix, name);
    if (!key)
        return false;
    struct stat status;
    if (fstatat(walk->root, key, &status, 0) != 0)
        return errno == ENOENT || error_set_errno(err, errno, "look at %s", key);
    if (S_ISDIR(status.st_mode)) {
        const char *below = arena_printf(walk->arena, err, "%s/", key);
        return below && VECTOR_PUSH(walk->arena, &walk->pending, below, err);
    }
    struct bucket_object object = {key, (uint64_t)status.st_size};
    return !S_ISREG(status.st_mode) || VECTOR_PUSH(walk->arena, &walk->objects->found, object, err);
}

static bool visit_directory(struct walk *walk, const char *prefix, struct error *err)
{
    struct dirent **entries;
    int count = scandirat(walk->root, *prefix ? prefix : ".", &entries, NULL, NULL);
    if (count < 0)
        return is_absent(errno) || error_set_errno(err, errno, "read directory '%s'", prefix);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && visit_entry(walk, prefix, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool list(struct bucket *bucket, const char *prefix, struct deadline deadline,
                 struct arena *arena, struct bucket_objects *out, struct error *err)
{
    CLEANUP(descriptor_close) int root = -1;
    if (!open_root(bucket, &root, err))
        return false;
    struct walk walk = {.root = root, .objects = out, .arena = arena};
    if (!visit_directory(&walk, prefix, err))
        return false;
    while (walk.pending.count) {
        if (!deadline_check(deadline, err) ||
            !visit_directory(&walk, walk.pending.items[--walk.pending.count], err))
            return false;
    }
    return true;
}

static bool remove_object(struct bucket *bucket, const char *key, struct deadline deadline,
                          struct error *err)
{
    (void)deadline;
    CLEANUP(descriptor_close) int root = -1;
    if (!open_root(bucket, &root, err))
        return false;
    if (unlinkat(root, key, 0) != 0)
        return is_absent(errno) || error_set_errno(err, errno, "remove the file");
    return directory_sync_parent(root, key, err) || unavailable(err);
}

static void destroy(struct bucket *bucket)
{
    free(CONTAINER_OF(bucket, struct filesystem, bucket));
}

// A lock tells whether a writer lives, so its age does not matter.
static bool sweep(struct bucket *bucket, int64_t begun_before_ns, struct deadline deadline,
                  struct error *err)
{
    (void)begun_before_ns;
    (void)deadline;
    CLEANUP(descriptor_close) int root = -1;
    return open_root(bucket, &root, err) && staging_sweep(root, err);
}

static const struct bucket_ops filesystem_ops = {
    .sweep = sweep,
    .begin = begin,
    .append = append,
    .commit = commit,
    .writer_destroy = writer_destroy,
    .read = read_ranges,
    .get = get,
    .list = list,
    .remove = remove_object,
    .destroy = destroy,
};

static bool prepare(struct filesystem *filesystem, struct error *err)
{
    CLEANUP(descriptor_close) int root = -1;
    CLEANUP(staged_file_release) struct staged_file trial = {.file = -1};
    return directories_create(AT_FDCWD, filesystem->root, err) &&
           open_root(&filesystem->bucket, &root, err) && staged_file_init(&trial, root, err) &&
           staging_sweep(root, err);
}

bool filesystem_bucket_create(const char *directory, struct bucket **out, struct error *err)
{
    if (!*directory)
        return error_set(err, CODE_INVALID_ARGUMENT, "the bucket's directory has no name");
    size_t root_size = strlen(directory) + sizeof "/";
    struct filesystem *filesystem = malloc(sizeof *filesystem + root_size);
    if (!filesystem)
        return error_set(err, CODE_UNAVAILABLE, "no memory for a bucket");
    filesystem->bucket.ops = &filesystem_ops;
    snprintf(filesystem->root, root_size, "%s/", directory);
    if (!prepare(filesystem, err)) {
        destroy(&filesystem->bucket);
        return error_wrap(err, "prepare the bucket in %s", directory);
    }
    *out = &filesystem->bucket;
    return true;
}
