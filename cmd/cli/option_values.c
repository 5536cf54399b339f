// The numbers, choices and times that options hold.
#include "cmd/cli/options.h"
#include "common/timespec/timespec.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <time.h>

bool option_number(const struct invocation *invocation, enum option_id id, int64_t least,
                   int64_t most, int64_t *out, struct error *err)
{
    const char *text = invocation->values[id];
    if (!text || (bytes_to_int64(bytes_trim(bytes_of(text)), out) && *out >= least && *out <= most))
        return true;
    return error_set(err, CODE_INVALID_ARGUMENT,
                     "--%s is '%.80s', and must be a whole number from %" PRId64 " to %" PRId64,
                     option_name(id), text, least, most);
}

bool option_fraction(const struct invocation *invocation, enum option_id id, double *out,
                     struct error *err)
{
    const char *text = invocation->values[id];
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    struct bytes unit = bytes_trim(bytes_of(end));
    bool is_percent = bytes_equal(unit, BYTES("%"));
    *out = is_percent ? number / 100 : number;
    // A bare 10 is far likelier to mean 10% than tenfold, and would let every regression pass.
    if (isfinite(number) && *out > 0 && (is_percent || (!unit.size && number < 1)))
        return true;
    return error_set(err, CODE_INVALID_ARGUMENT,
                     "--%s is '%.80s', and must be above 0 and written like 5%% or 0.05",
                     option_name(id), text);
}

static bool find_choice(const char *const *choices, const char *text, unsigned *out)
{
    for (unsigned i = 0; choices[i]; i++) {
        if (bytes_equal_fold(bytes_of(text), bytes_of(choices[i]))) {
            *out = i;
            return true;
        }
    }
    return false;
}

bool option_choice(const struct invocation *invocation, enum option_id id,
                   const char *const *choices, unsigned *out, struct error *err)
{
    const char *text = invocation->values[id];
    if (!text || find_choice(choices, text, out))
        return true;
    error_format(err, CODE_INVALID_ARGUMENT, "--%s is '%.80s', and must be %s", option_name(id),
                 text, *choices);
    while (*++choices)
        error_format(err, err->code, "%s%s%s", err->message, choices[1] ? ", " : " or ", *choices);
    return false;
}

bool option_format(const struct invocation *invocation, const char *const *choices, unsigned *out,
                   struct error *err)
{
    static const struct {
        const char *extension;
        const char *format;
    } known[] = {{".svg", "svg"},     {".json", "json"},      {".pprof", "pprof"},
                 {".pb.gz", "pprof"}, {".pprof.gz", "pprof"}, {".prof", "pprof"},
                 {".pgo", "pprof"},   {".folded", "folded"},  {".collapsed", "folded"}};
    const char *path = invocation->values[OPTION_OUTPUT];
    for (size_t i = 0; !invocation->values[OPTION_FORMAT] && i < COUNT_OF(known); i++) {
        if (bytes_has_suffix(bytes_of(path), bytes_of(known[i].extension)) &&
            !find_choice(choices, known[i].format, out))
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "--output ends in %s, but this command cannot write %s",
                             known[i].extension, known[i].format);
    }
    return option_choice(invocation, OPTION_FORMAT, choices, out, err);
}

bool option_wants_json(const struct invocation *invocation, bool *out, struct error *err)
{
    static const char *const formats[] = {"table", "json", NULL};
    unsigned format = 0;
    bool ok = option_format(invocation, formats, &format, err);
    *out = format != 0;
    return ok;
}

// Reads what follows the date. A time without its zone could mean any of several, so it is none.
static bool parse_time_of_day(const char *text, struct tm *fields, int64_t *fraction_ms)
{
    if (!strchr("Tt ", *text) || !(text = strptime(text + 1, "%H:%M", fields)) ||
        (*text == ':' && !(text = strptime(text + 1, "%S", fields))))
        return false;
    if (*text == '.' || *text == ',') {
        for (int64_t worth = 100; isdigit((uint8_t) * ++text); worth /= 10)
            *fraction_ms += worth * (*text - '0');
    }
    if (strcmp(text, "z") == 0)
        return true;
    text = strptime(text, " %z", fields);
    return text && !*text;
}

static bool parse_rfc3339(const char *text, int64_t *out_ms)
{
    struct tm fields = {0};
    int64_t fraction_ms = 0;
    text = strptime(text, "%Y-%m-%d", &fields);
    if (!text || (*text && !parse_time_of_day(text, &fields, &fraction_ms)))
        return false;
    // timegm carries a day that the month lacks into the next.
    struct tm carried = fields;
    *out_ms = (timegm(&carried) - fields.tm_gmtoff) * 1000 + fraction_ms;
    return carried.tm_mday == fields.tm_mday;
}

bool option_time(const struct invocation *invocation, enum option_id id, int64_t *out_ms,
                 struct error *err)
{
    if (!invocation->values[id])
        return true;
    const char *text =
        arena_string(invocation->arena, bytes_trim(bytes_of(invocation->values[id])), err);
    if (!text)
        return false;
    int64_t time_ns;
    if (timespec_parse(bytes_of(text), invocation->now_ms * NS_PER_MS, &time_ns))
        *out_ms = time_ns / NS_PER_MS;
    else if (!parse_rfc3339(text, out_ms))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "--%s is '%.80s', which is no time; write now-1h, Unix seconds or "
                         "milliseconds, 2024-05-01, or 2024-05-01T12:00:00Z with its zone",
                         option_name(id), text);
    // To the API, 0 is no time at all. The other end leaves room for a day more, in nanoseconds.
    *out_ms = MIN(MAX(*out_ms, 1), (INT64_MAX - NS_PER_DAY) / NS_PER_MS);
    return true;
}
