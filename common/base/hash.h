// common/base/hash.h: XXH3. Its results are stored, so they never change. Not cryptographic.
#pragma once
#include "common/base/bytes.h"

struct hash128 {
    uint64_t low;
    uint64_t high;
};

uint64_t hash64(struct bytes input, uint64_t seed);
struct hash128 hash128(struct bytes input, uint64_t seed);

static inline bool hash128_equal(struct hash128 a, struct hash128 b)
{
    return a.low == b.low && a.high == b.high;
}

// Takes two `const struct hash128 *`, as qsort and bsearch give them.
int hash128_compare(const void *a, const void *b);

// Where every hash for a table in memory starts. It is drawn at random before `main`, so that no
// input can be made to crowd one place of a table, and make filling it take quadratic time.
extern uint64_t hash_table_seed;

// Folds `value` into `state` cheaply, for hash tables in memory. Never store the result.
static inline uint64_t hash_mix(uint64_t state, uint64_t value)
{
    __uint128_t product = (__uint128_t)(state ^ value ^ 0xa0761d6478bd642f) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// For a table of content hashes. They have no seed, so a client could choose their bits.
static inline uint64_t hash128_seeded(struct hash128 hash)
{
    return hash_mix(hash_table_seed, hash.low);
}
