#include "common/formats/recognise.h"

#include "common/formats/perf/script.h"
#include "common/formats/text.h"

static struct bytes text_of(struct bytes data)
{
    return bytes_trim(bytes_without_bom(data));
}

// A string that holds the same word is not followed by a colon.
static bool has_key(struct bytes json, struct bytes quoted)
{
    for (size_t at; bytes_find(json, quoted, &at);) {
        json = bytes_trim(bytes_slice(json, at + quoted.size, json.size));
        if (bytes_has_prefix(json, BYTES(":")))
            return true;
    }
    return false;
}

static enum content content_of(struct bytes data)
{
    if (bytes_has_prefix(data, BYTES("FLR\0")))
        return CONTENT_JFR;
    // The size of a pprof's first string is 0, and text has no such byte.
    if (bytes_find(data, BYTES("\0"), NULL))
        return CONTENT_PPROF;
    // A brace alone does not tell: PHP's stacks start with "{main}".
    struct bytes text = text_of(data);
    if (!bytes_has_prefix(text, BYTES("{")) ||
        !bytes_has_prefix(bytes_trim(bytes_slice(text, 1, text.size)), BYTES("\"")))
        return perf_script_detect(data) ? CONTENT_PERF_SCRIPT : CONTENT_FOLDED;
    if (has_key(text, BYTES("\"callFrame\"")))
        return CONTENT_CPUPROFILE;
    return has_key(text, BYTES("\"profiles\"")) ? CONTENT_SPEEDSCOPE : CONTENT_OTHER_JSON;
}

bool recognise_content(struct bytes data, enum content *out, struct error *err)
{
    if (!text_of(data).size)
        return error_set(err, CODE_INVALID_ARGUMENT, "the file is empty");
    // PowerShell's ">" writes this.
    if (bytes_has_prefix(data, BYTES("\xff\xfe")) || bytes_has_prefix(data, BYTES("\xfe\xff")))
        return error_set(err, CODE_INVALID_ARGUMENT, "the file is UTF-16; save it as UTF-8");
    if (bytes_has_prefix(data, BYTES("PERFILE2")))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "the file is perf's own recording; send what `perf script` prints of it");
    *out = content_of(data);
    return true;
}
