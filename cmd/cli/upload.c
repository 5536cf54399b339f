// kiln upload: sends files. A pprof goes by Push, which takes any label, and the rest by /ingest.
#include "cmd/cli/options.h"
#include "cmd/cli/push.h"
#include "cmd/cli/table.h"
#include "cmd/cli/terminal.h"
#include "cmd/cli/types.h"
#include "cmd/cli/words.h"
#include "common/base/files.h"
#include "common/formats/jfr/jfr.h"
#include "common/formats/pprof.h"
#include "common/formats/recognise.h"
#include "common/formats/text.h"
#include "common/formats/wire.h"
#include "common/gzip/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

// The server has limits of its own. This one keeps a wrong file from filling the client's memory.
#define MAX_FILE_BYTES GIB
#define PPROF_TIME_FIELD 9
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

// From FORMAT_FOLDED on, a file holds bare counts.
enum format {
    FORMAT_PPROF,
    FORMAT_JFR,
    FORMAT_SPEEDSCOPE,
    FORMAT_CPUPROFILE,
    FORMAT_PERF_SCRIPT,
    FORMAT_FOLDED,
    FORMAT_LINES,
    FORMAT_TRIE,
    FORMAT_TREE,
    FORMAT_UNKNOWN,
};

// As /ingest names them.
static const char *const format_names[] = {"pprof",       "jfr",    "speedscope", "cpuprofile",
                                           "perf_script", "folded", "lines",      "trie",
                                           "tree",        NULL};

struct uploading {
    struct invocation *invocation;
    struct client client;
    // `__name__`, which each pprof sets; `service_name`; and those of --label.
    VECTOR(struct label) labels;
    unsigned format;
    int64_t sample_rate;
};

struct file {
    const char *path;
    struct arena *arena;
    struct bytes data; // Unpacked.
    enum format format;
    int64_t time_ns;
};

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool read_file(struct file *file, struct error *err)
{
    CLEANUP(descriptor_close)
    int input = is_standard_input(file->path) ? dup(STDIN_FILENO) : open(file->path, O_RDONLY);
    if (input < 0)
        return error_set_errno(err, errno, "open");
    struct writer writer = writer_init(file->arena, err);
    uint8_t chunk[64 * KIB];
    for (ssize_t size; (size = read(input, chunk, sizeof chunk)) != 0 && !writer.failed;) {
        if (size < 0)
            return error_set_errno(err, errno, "read");
        if (writer_size(&writer) + (size_t)size > MAX_FILE_BYTES)
            return error_set(err, CODE_INVALID_ARGUMENT, "it is over the limit of 1 GiB");
        writer_bytes(&writer, (struct bytes){chunk, (size_t)size});
    }
    return writer_finish(&writer, &file->data) &&
           (!gzip_has_magic(file->data) ||
            gzip_inflate(file->data, MAX_FILE_BYTES, file->arena, &file->data, err));
}

static bool find_format(struct file *file, struct error *err)
{
    static const enum format formats[] = {
        [CONTENT_PPROF] = FORMAT_PPROF,           [CONTENT_JFR] = FORMAT_JFR,
        [CONTENT_SPEEDSCOPE] = FORMAT_SPEEDSCOPE, [CONTENT_CPUPROFILE] = FORMAT_CPUPROFILE,
        [CONTENT_OTHER_JSON] = FORMAT_UNKNOWN,    [CONTENT_PERF_SCRIPT] = FORMAT_PERF_SCRIPT,
        [CONTENT_FOLDED] = FORMAT_FOLDED};
    enum content content;
    if (!recognise_content(file->data, &content, err))
        return false;
    if (file->format == FORMAT_UNKNOWN)
        file->format = formats[content];
    return file->format != FORMAT_UNKNOWN ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "it is JSON, but neither speedscope's nor a V8 .cpuprofile");
}

// `own_ns` is the time that the file holds, or 0.
static bool keep_time(const struct uploading *uploading, struct file *file, int64_t own_ns,
                      struct error *err)
{
    if (!uploading->invocation->values[OPTION_KEEP_TIME])
        return true;
    file->time_ns = own_ns;
    return own_ns > 0 ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "it holds no time for --keep-time to keep; give one with --time");
}

// Go writes its mutex and block profiles alike.
static bool name_contention(const struct uploading *uploading, const struct file *file,
                            struct bytes *out, struct error *err)
{
    const char *type = uploading->invocation->values[OPTION_TYPE];
    const char *hint = type ? type : basename(file->path);
    bool is_block = strcasestr(hint, "block") != NULL;
    *out = is_block ? BYTES("block") : BYTES("mutex");
    return is_block != (strcasestr(hint, "mutex") != NULL) ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "it could be a mutex or a block profile; add --type mutex or --type block");
}

// Gives the `__name__` under which a scraper would send it.
static bool name_pprof(const struct uploading *uploading, const struct file *file,
                       const struct profile *profile, struct bytes *out, struct error *err)
{
    // The first that starts any of the sample types counts.
    static const struct {
        const char *start;
        const char *name;
    } names[] = {{"wall", "wall"},     {"cpu", "process_cpu"},     {"alloc_", "memory"},
                 {"inuse_", "memory"}, {"space", "memory"},        {"contentions", NULL},
                 {"delay", NULL},      {"goroutine", "goroutine"}, {"samples", "process_cpu"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (size_t j = 0; j < profile->type_count; j++) {
            *out = bytes_of(names[i].name);
            if (bytes_has_prefix(profile->types[j].type, bytes_of(names[i].start)))
                return out->size || name_contention(uploading, file, out, err);
        }
    }
    *out = profile->types[profile->type_count - 1].type;
    return true;
}

static bool send_pprof(struct uploading *uploading, struct file *file, struct error *err)
{
    struct profile profile;
    if (!pprof_decode(file->data, PPROF_STANDARD, file->arena, &profile, err))
        return error_wrap(err, "it is in no format that kiln knows");
    if (!keep_time(uploading, file, profile.time_ns, err) ||
        !name_pprof(uploading, file, &profile, &uploading->labels.items[0].value, err))
        return false;
    if (!profile.samples.count)
        terminal_note("%s has no samples, so nothing of it is stored.", file->path);
    // Of two values of a field, protobuf takes the last.
    struct writer writer = writer_init(file->arena, err);
    writer_bytes(&writer, file->data);
    writer_uvarint(&writer, VARINT_FIELD(PPROF_TIME_FIELD));
    writer_uvarint(&writer, (uint64_t)file->time_ns);
    struct bytes stamped;
    return writer_finish(&writer, &stamped) &&
           push_pprof(&uploading->client,
                      (struct labels){uploading->labels.items, uploading->labels.count}, stamped,
                      file->arena, err);
}

// Writes /ingest's "app.type{key=value}", which has no quoting.
static bool write_app_name(const struct uploading *uploading, enum format format,
                           struct writer *writer, struct error *err)
{
    const char *type = uploading->invocation->values[OPTION_TYPE];
    const char *suffix = NULL;
    if (format >= FORMAT_FOLDED || (format == FORMAT_SPEEDSCOPE && type)) {
        suffix = type_ingest_suffix(bytes_of(type ? type : "cpu"));
        if (!suffix)
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "--type must be cpu, wall, heap, inuse_objects, alloc, alloc_objects, "
                             "goroutines, mutex or block for %s",
                             format_names[format]);
    }
    // Whether a speedscope file's app loses its suffix depends on what the file holds.
    struct bytes service = uploading->labels.items[1].value;
    bool is_app = format == FORMAT_SPEEDSCOPE
                      ? !suffix && text_is_all(service, WORD_CHARACTERS "-/")
                      : text_is_all(service, WORD_CHARACTERS "-/.");
    writer_bytes(writer, is_app ? service : BYTES("upload"));
    writer_printf(writer, "%s%s{", suffix ? "." : "", suffix ? suffix : "");
    for (size_t first = is_app ? 2 : 1, i = first; i < uploading->labels.count; i++) {
        struct label label = uploading->labels.items[i];
        if (!text_is_all(label.name, WORD_CHARACTERS ".") ||
            bytes_find(label.value, BYTES(","), NULL) ||
            bytes_find(label.value, BYTES("}"), NULL) ||
            bytes_equal(label.name, BYTES("profile_id")))
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "only a pprof can have the label %.*s=%.*s: for %s, a name holds "
                             "letters, digits, _ and . and is not profile_id, and a value holds no "
                             "comma and no }",
                             BYTES_ARG(label.name), BYTES_ARG(label.value), format_names[format]);
        writer_bytes(writer, i > first ? BYTES(",") : BYTES(""));
        writer_bytes(writer, label.name);
        writer_u8(writer, '=');
        writer_bytes(writer, label.value);
    }
    writer_u8(writer, '}');
    return true;
}

static bool send_other(const struct uploading *uploading, struct file *file, struct error *err)
{
    struct writer name = writer_init(file->arena, err);
    struct bytes packed;
    if (!keep_time(uploading, file, file->format == FORMAT_JFR ? jfr_start_ns(file->data) : 0,
                   err) ||
        !write_app_name(uploading, file->format, &name, err) ||
        !gzip_deflate(file->data, file->arena, &packed, err))
        return false;
    const struct word from = word_printf("%019" PRId64, file->time_ns);
    const struct word rate = word_printf("%" PRId64, uploading->sample_rate);
    const struct web_request request = {
        "POST", "/ingest",
        .query = {{"name", writer_string(&name)},
                  {"format", format_names[file->format]},
                  {"from", from.text},
                  {"sampleRate", uploading->sample_rate ? rate.text : NULL}},
        .headers = {{"content-type", "application/octet-stream"}}, .body = packed};
    // The server cannot tell a second try of bare counts from a second profile.
    enum repetition repetition = file->format >= FORMAT_FOLDED ? SEND_ONCE : SEND_AGAIN_IF_BUSY;
    struct bytes answer;
    if (name.failed)
        return false;
    if (!client_send(&uploading->client, request, repetition, file->arena, &answer, err))
        return err->code == CODE_INVALID_ARGUMENT &&
               error_wrap(err, "as %s", format_names[file->format]);
    return !answer.size ||
           error_set(err, CODE_FAILED_PRECONDITION, "%s does not answer as kiln does; check --url",
                     uploading->client.shown_url);
}

static bool upload(struct uploading *uploading, const char *path, int64_t time_ms,
                   struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct file file = {path, &arena, .format = uploading->format, .time_ns = time_ms * NS_PER_MS};
    if (!read_file(&file, err) || !find_format(&file, err)) {
        err->code = CODE_INVALID_ARGUMENT;
        return false;
    }
    if (file.format == FORMAT_PPROF ? !send_pprof(uploading, &file, err)
                                    : !send_other(uploading, &file, err))
        return false;
    table_say(uploading->invocation, "%s: uploaded %s to %.*s at %s", path,
              format_names[file.format], BYTES_ARG(uploading->labels.items[1].value),
              word_time(file.time_ns / NS_PER_MS).text);
    return true;
}

static bool add_label(struct uploading *uploading, struct label label, struct error *err)
{
    if (labels_get((struct labels){uploading->labels.items, uploading->labels.count}, label.name)
            .size)
        return error_set(err, CODE_INVALID_ARGUMENT, "the label %.*s is given twice",
                         BYTES_ARG(label.name));
    return VECTOR_PUSH(uploading->invocation->arena, &uploading->labels, label, err);
}

static bool read_labels(struct uploading *uploading, struct error *err)
{
    const struct invocation *invocation = uploading->invocation;
    struct bytes service = bytes_trim(bytes_of(invocation->values[OPTION_SERVICE]));
    if (!service.size)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "--service is missing; it names the program that was profiled");
    if (!add_label(uploading, (struct label){.name = BYTES(LABEL_NAME)}, err) ||
        !add_label(uploading, (struct label){BYTES(LABEL_SERVICE), service}, err))
        return false;
    for (size_t i = 0; i < invocation->labels.count; i++) {
        struct bytes value = bytes_of(invocation->labels.items[i]);
        struct bytes name = bytes_trim(bytes_take_until(&value, '='));
        value = bytes_trim(value);
        // As in a selector.
        if (value.size >= 2 && value.data[0] == '"' && value.data[value.size - 1] == '"')
            value = bytes_slice(value, 1, value.size - 1);
        if (!name.size || !value.size || bytes_has_prefix(name, BYTES("__")))
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "--label is '%.200s', and must be name=value, with neither empty and "
                             "no __ before the name",
                             invocation->labels.items[i]);
        if (!add_label(uploading, (struct label){name, value}, err))
            return false;
    }
    return true;
}

// A misspelt path stops the command before anything is sent.
static bool check_paths(const struct invocation *invocation, struct error *err)
{
    if (!invocation->operands.count)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "name the files to upload, or - for standard input");
    for (size_t i = 0; i < invocation->operands.count; i++) {
        const char *path = invocation->operands.items[i];
        struct stat status;
        if (is_standard_input(path))
            continue;
        if (access(path, R_OK) != 0 || stat(path, &status) != 0)
            return error_set_errno(err, errno, "%s", path);
        if (S_ISDIR(status.st_mode))
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "%.200s is a directory; name its files, as in %.200s/*", path, path);
    }
    return true;
}

static bool run(struct invocation *invocation, struct error *err)
{
    struct uploading uploading = {invocation, .format = FORMAT_UNKNOWN};
    int64_t given_ms = 0;
    if (invocation->values[OPTION_TIME] && invocation->values[OPTION_KEEP_TIME])
        return error_set(err, CODE_INVALID_ARGUMENT, "give --time or --keep-time, not both");
    if (!check_paths(invocation, err) || !read_labels(&uploading, err) ||
        !option_choice(invocation, OPTION_FORMAT, format_names, &uploading.format, err) ||
        !option_number(invocation, OPTION_SAMPLE_RATE, 1, NS_PER_SECOND, &uploading.sample_rate,
                       err) ||
        !option_time(invocation, OPTION_TIME, &given_ms, err) ||
        !client_open(invocation, &uploading.client, err))
        return false;
    size_t count = invocation->operands.count;
    size_t sent_count = 0;
    for (size_t i = 0; i < count; i++) {
        const char *path = invocation->operands.items[i];
        terminal_progress("Uploading %zu of %zu: %s", i + 1, count, path);
        // A millisecond each keeps the files in order, and equal ones from counting as one.
        int64_t time_ms =
            given_ms ? given_ms + (int64_t)i : invocation->now_ms - (int64_t)(count - i);
        if (upload(&uploading, path, time_ms, err)) {
            sent_count++;
            continue;
        }
        terminal_note("kiln: %s: %s", path, err->message);
        invocation->status = STATUS_ERROR;
        // Unless the file is at fault, the next would fail in the same way.
        if (err->code != CODE_INVALID_ARGUMENT)
            break;
    }
    if (count > 1 && sent_count < count)
        terminal_note("kiln: %zu of %zu files were uploaded", sent_count, count);
    return true;
}

const struct command upload_command = {
    .name = "upload",
    .usage = "FILE... --service NAME [options]",
    .summary = "Send profiles from files or standard input",
    .details = "Takes pprof, JFR, speedscope, V8's .cpuprofile, the output of `perf script` and\n"
               "folded stacks, gzipped or not, and knows each by its content. - is standard input.",
    .examples = "kiln upload cpu.pprof --service shop --label version=1.5\n"
                "perf script | kiln upload - --service postgres\n"
                "kiln upload archive/*.jfr --service billing --keep-time",
    .options =
        (const struct option_use[]){
            {OPTION_SERVICE, "The program that was profiled"},
            {OPTION_LABEL, "One more label; may be repeated"},
            {OPTION_KEEP_TIME, "Stamp a pprof or JFR with its own time, and not with now"},
            {OPTION_TIME, "Stamp with this time: now-2h, 2024-05-01T12:00:00Z or Unix time"},
            {OPTION_TYPE, "What a file measures, if it does not say: cpu (default), wall, heap,\n"
                          "alloc, goroutines, mutex or block"},
            {OPTION_SAMPLE_RATE, "Samples a second, if a file does not say; 100 by default"},
            {OPTION_FORMAT, "Skip recognition: pprof, jfr, speedscope, cpuprofile, perf_script,\n"
                            "folded, lines, trie or tree"},
            {0}},
    .operands = OPERANDS_ANY,
    .run = run,
};
