#include "ingester/wal/tally.h"

#include "common/base/files.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define PREFIX "head-"
#define SUFFIX ".tally"

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const char *directory, uint64_t generation)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/" PREFIX "%" PRIu64 SUFFIX, directory, generation);
    return path;
}

static uint64_t read_count(int file)
{
    uint64_t words[2];
    bool is_whole = file >= 0 && pread(file, words, sizeof words, 0) == sizeof words;
    return is_whole && words[0] == ~words[1] ? le64toh(words[0]) : 0;
}

void tally_close(struct tally_writer *writer)
{
    if (writer->generation)
        close(writer->file);
    writer->generation = 0;
}

void tally_add(struct tally_writer *writer, const char *directory, uint64_t generation,
               uint64_t count)
{
    if (writer->generation != generation) {
        tally_close(writer);
        int file = open(path_of(directory, generation).text, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
        if (file < 0)
            return;
        *writer = (struct tally_writer){generation, file, read_count(file)};
    }
    writer->count += count;
    const uint64_t words[2] = {htole64(writer->count), ~htole64(writer->count)};
    ssize_t written = pwrite(writer->file, words, sizeof words, 0);
    (void)written;
}

bool tally_check(const char *directory, uint64_t generation, uint64_t count, struct error *err)
{
    struct path path = path_of(directory, generation);
    CLEANUP(descriptor_close) int file = open(path.text, O_RDONLY | O_CLOEXEC);
    uint64_t tally = read_count(file);
    return count >= tally ||
           error_set(err, CODE_DATA_LOSS,
                     "the write-ahead log is damaged: only %" PRIu64 " of %" PRIu64
                     " synced entries are left; to go on without the others, delete %s",
                     count, tally, path.text);
}

bool tally_list(const char *directory, struct arena *arena, generation_list *out, struct error *err)
{
    DIR *folder = opendir(directory);
    if (!folder)
        return error_set_errno(err, errno, "list %s", directory);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        if (!bytes_has_prefix(bytes_of(entry->d_name), BYTES(PREFIX)))
            continue;
        char *end;
        uint64_t generation = strtoull(entry->d_name + strlen(PREFIX), &end, 10);
        ok = strcmp(end, SUFFIX) != 0 || VECTOR_PUSH(arena, out, generation, err);
    }
    closedir(folder);
    return ok;
}

bool tally_remove(const char *directory, uint64_t generation, struct error *err)
{
    struct path path = path_of(directory, generation);
    if (unlink(path.text) == 0)
        return directory_sync_parent(AT_FDCWD, path.text, err);
    return errno == ENOENT || error_set_errno(err, errno, "remove %s", path.text);
}
