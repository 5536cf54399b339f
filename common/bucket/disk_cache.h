// common/bucket/disk_cache.h: a bucket that keeps the ranges read from another on local disk.
//
// It is for objects that never change under their key, such as blocks. It starts empty, and is one
// nameless file used as a ring, so the oldest ranges go first and nothing outlasts the process.
// Each range is checked against a hash kept in memory: a damaged, full or failing disk only makes
// it miss.
#pragma once
#include "common/bucket/bucket.h"

// Only bucket_read and bucket_forget may be called on `*out`. `behind` must outlive it.
MUST_USE bool disk_cache_create(struct bucket *behind, const char *directory,
                                uint64_t capacity_bytes, struct bucket **out, struct error *err);

// How many ranges it has had, and how many it has lacked.
void disk_cache_counts(struct bucket *cache, int64_t *hits, int64_t *misses);
