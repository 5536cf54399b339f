#include "agent/scrape/kind.h"

#define PPROF "/debug/pprof/"

const struct kind kinds[KIND_COUNT] = {
    {"process_cpu", "cpu", "process_cpu", PPROF "profile", .is_usual = true, .is_timed = true},
    {"memory", "memory", "memory", PPROF "allocs", .is_usual = true,
     .counters = {"alloc_objects", "alloc_space"}},
    {"goroutine", "goroutine", "goroutine", PPROF "goroutine", .is_usual = true},
    {"mutex", "mutex", "mutex", PPROF "mutex", .is_usual = true,
     .counters = {"contentions", "delay"}},
    {"block", "block", "block", PPROF "block", .is_usual = true,
     .counters = {"contentions", "delay"}},
    {"fgprof", "fgprof", "fgprof", "/debug/fgprof", .is_timed = true},
    {"godeltaprof_memory", "godeltaprof_memory", "memory", .path = PPROF "delta_heap"},
    {"godeltaprof_mutex", "godeltaprof_mutex", "mutex", .path = PPROF "delta_mutex"},
    {"godeltaprof_block", "godeltaprof_block", "block", .path = PPROF "delta_block"},
};
