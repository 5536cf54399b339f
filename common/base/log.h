// common/base/log.h: the process's log, one line per message on standard error.
// Any thread may call. Messages are escaped, so they may quote what a client sent.
#pragma once
#include "common/base/macros.h"

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
};

enum log_format {
    LOG_LOGFMT,
    LOG_JSON,
};

// The default is LOG_LOGFMT.
void log_set_format(enum log_format format);

// Messages below `level` are dropped. The default is LOG_INFO.
void log_set_level(enum log_level level);

PRINTF(2, 3) void log_write(enum log_level level, const char *format, ...);
