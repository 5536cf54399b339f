// common/limits/allotments.h: divides a share of memory among the tenants that are using it, so
// that none can crowd out another. Any thread may call.
#pragma once
#include "common/base/arena.h"

#include <pthread.h>
#include <sys/queue.h>

#define ALLOTMENT_LISTS 256

struct allotments {
    struct budget *share;
    bool has_tenants; // If not, the only tenant has the whole share.

    pthread_mutex_t mutex;
    LIST_HEAD(, allotment) lists[ALLOTMENT_LISTS]; // By the hash of the tenant.
};

// It needs no release.
static inline struct allotments allotments_init(struct budget *share, bool has_tenants)
{
    return (struct allotments){
        .share = share, .has_tenants = has_tenants, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

// Gives the tenant's budget_part of the share. It lasts until `holder` is released, by when all
// that the caller charged to it must have been returned.
MUST_USE bool allotments_get(struct allotments *allotments, const char *tenant,
                             struct arena *holder, struct budget **out, struct error *err);
