#include "common/base/log.h"

#include "common/base/bytes.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define MESSAGE_BYTES 1024
#define ESCAPE_BYTES 6

static _Atomic(enum log_level) least_level = LOG_INFO;
static _Atomic(enum log_format) line_format = LOG_LOGFMT;

void log_set_level(enum log_level level)
{
    least_level = level;
}

void log_set_format(enum log_format format)
{
    line_format = format;
}

// As JSON does, which readers of logfmt take too. `out` needs ESCAPE_BYTES for each byte of `text`.
static void escape(struct bytes text, char *out)
{
    for (size_t valid = 0; text.size; text = bytes_slice(text, 1, text.size)) {
        valid = valid > 1 ? valid - 1 : bytes_utf8_prefix(text);
        uint8_t byte = text.data[0];
        if (byte == '"' || byte == '\\')
            *out++ = '\\';
        if (!valid || byte < ' ' || byte == 0x7f)
            out += snprintf(out, ESCAPE_BYTES + 1, "\\u%04x", valid ? byte : 0xfffd);
        else
            *out++ = (char)byte;
    }
    *out = '\0';
}

void log_write(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {"debug", "info", "warn", "error"};
    if (level < least_level)
        return;

    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char escaped[ESCAPE_BYTES * MESSAGE_BYTES];
    escape(bytes_of(message), escaped);

    struct timespec now;
    struct tm parts;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    fprintf(stderr,
            line_format == LOG_JSON ? "{\"ts\":\"%s.%03ldZ\",\"level\":\"%s\",\"msg\":\"%s\"}\n"
                                    : "ts=%s.%03ldZ level=%s msg=\"%s\"\n",
            date, now.tv_nsec / 1000000, names[level], escaped);
}
