// agent/scrape/kind.h: the kinds of profile that a Go program can serve.
#pragma once
#include "common/base/macros.h"

#define KIND_COUNT 9
#define MAX_COUNTERS 2

struct kind {
    const char *key;        // In `profiling_config`.
    const char *annotation; // Its name in a pod's annotations.
    const char *name;       // The `__name__` of its profiles.
    const char *path;
    bool is_usual;                      // It is scraped unless it is disabled.
    bool is_timed;                      // The target records for as many seconds as we ask.
    const char *counters[MAX_COUNTERS]; // The sample types that count from the process's start.
};

extern const struct kind kinds[KIND_COUNT];
