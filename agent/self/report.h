// agent/self/report.h: this process's samples as pprof, with the names of their functions.
// One thread at a time may use a space and the reports that name through it.
#pragma once
#include "agent/self/cpu.h"
#include "agent/self/heap.h"
#include "agent/symbols/space.h"

struct native_profile cpu_report_init(int64_t start_ns, struct arena *arena, struct error *err);
void cpu_report_add(struct native_profile *profile, const struct space *space,
                    const struct cpu_sample *sample);
MUST_USE bool cpu_report_finish(struct native_profile *profile, int64_t duration_ns,
                                struct bytes *out);

// What each site had allocated at the last report. A zeroed one is the process's start.
struct heap_marks {
    int64_t allocated[HEAP_MAX_SITES][2];
};

struct heap_report {
    int64_t now_ns;
    struct heap_marks *marks; // Allocations count from these, which move on. NULL for the start.
    bool shows_allocations;   // A viewer is to start with those, not with what is in use.
};

MUST_USE bool heap_report_write(struct heap_report report, const struct space *space,
                                struct arena *arena, struct bytes *out, struct error *err);
