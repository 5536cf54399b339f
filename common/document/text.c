#include "common/document/text.h"

#include "common/base/writer.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#define MAX_FILE_BYTES (16 * MIB)

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

bool text_read(const char *path, struct arena *arena, struct bytes *out, struct error *err)
{
    CLEANUP(close_file) FILE *file = fopen(path, "re");
    if (!file)
        return error_set_errno(err, errno, "open %s", path);
    struct writer writer = writer_init(arena, err);
    uint8_t chunk[4 * KIB];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, file)) > 0 && !writer.failed;) {
        if (writer_size(&writer) + size > MAX_FILE_BYTES)
            return error_set(err, CODE_INVALID_ARGUMENT, "%s is over the limit of %zu MiB", path,
                             MAX_FILE_BYTES / MIB);
        writer_bytes(&writer, (struct bytes){chunk, size});
    }
    if (ferror(file))
        return error_set_errno(err, errno, "read %s", path);
    writer_u8(&writer, '\0');
    if (!writer_finish(&writer, out))
        return false;
    out->size--;
    return true;
}

bool text_read_without_bom(const char *path, struct arena *arena, struct bytes *out,
                           struct error *err)
{
    if (!text_read(path, arena, out, err))
        return false;
    *out = bytes_without_bom(*out);
    return true;
}

bool text_read_secret(const char *path, struct arena *arena, struct bytes *out, struct error *err)
{
    struct bytes text;
    if (!text_read_without_bom(path, arena, &text, err))
        return false;
    text = bytes_trim(text);
    if (!text.size)
        return error_set(err, CODE_INVALID_ARGUMENT, "%s is empty", path);
    for (size_t i = 0; i < text.size; i++) {
        if (iscntrl(text.data[i]))
            return error_set(err, CODE_INVALID_ARGUMENT, "%s must hold one line of UTF-8", path);
    }
    return arena_copy(arena, text, out, err);
}

// Takes "NAME}" or "NAME:-default}" from `*rest`, and writes its value.
static bool expand_variable(struct bytes *rest, struct writer *writer)
{
    size_t name_size = 0;
    while (name_size < rest->size &&
           (isalnum(rest->data[name_size]) || rest->data[name_size] == '_'))
        name_size++;
    bool closed = bytes_find(*rest, BYTES("}"), NULL);
    struct bytes inside = bytes_take_until(rest, '}');
    struct bytes otherwise = bytes_slice(inside, name_size, inside.size);
    size_t marker_size = bytes_has_prefix(otherwise, BYTES(":"));
    marker_size += marker_size < otherwise.size &&
                   (otherwise.data[marker_size] == '-' || otherwise.data[marker_size] == '=');
    if (!closed || (otherwise.size && !marker_size) || bytes_find(inside, BYTES("${"), NULL) ||
        bytes_find(inside, BYTES("\n"), NULL))
        return error_set(writer->err, CODE_INVALID_ARGUMENT,
                         "expected ${NAME} or ${NAME:-default}; write $$ for a plain $");
    const char *name = arena_string(writer->arena, bytes_slice(inside, 0, name_size), writer->err);
    if (!name)
        return false;
    struct bytes value = bytes_of(getenv(name));
    writer_bytes(writer, value.size ? value : bytes_slice(otherwise, marker_size, otherwise.size));
    return true;
}

bool text_expand(const char *path, struct bytes *text, struct arena *arena, struct error *err)
{
    struct writer writer = writer_init(arena, err);
    size_t line = 1;
    for (struct bytes rest = *text; rest.size;) {
        // "${1}" is no variable; it belongs to a relabel rule.
        if (bytes_has_prefix(rest, BYTES("${")) && rest.size > 2 &&
            (isalpha(rest.data[2]) || rest.data[2] == '_')) {
            rest = bytes_slice(rest, 2, rest.size);
            if (!expand_variable(&rest, &writer))
                return error_wrap(err, "%s:%zu", path, line);
            continue;
        }
        line += rest.data[0] == '\n';
        writer_u8(&writer, rest.data[0]);
        rest = bytes_slice(rest, bytes_has_prefix(rest, BYTES("$$")) ? 2 : 1, rest.size);
    }
    return writer_finish(&writer, text);
}
