// common/source/select.h: which series and rows of a partition a read is about.
#pragma once
#include "common/source/partition.h"

// `*out` is false if no series of the service can match, which spares opening its partitions.
MUST_USE bool selector_admits_service(const struct selector *selector, struct bytes service,
                                      struct deadline deadline, bool *out, struct error *err);

// A bit for each type of a series that matches, has values, and reaches into the range. It does
// not look at the removals.
MUST_USE bool scope_matching_types(const struct scope *scope, const struct partition *partition,
                                   size_t series, uint64_t *out, struct error *err);

struct selection {
    struct partition *partition;
    struct rows rows;
    pick_list picks; // Sorted by row. Every picked type has a total above 0.
};

// Picks the rows that are in the scope and not removed: those of a share, and of `profile_ids` if
// there are any, in the partition's arena.
MUST_USE bool select_rows(struct partition *partition, const struct scope *scope,
                          const struct share *share, struct id_list profile_ids,
                          struct selection *out, struct error *err);

// By series: the types that match and have records that are not removed, and a range that holds
// those of them that are in the scope. It reads rows only if a removal touches the partition.
MUST_USE bool select_extents(struct partition *partition, const struct scope *scope,
                             const struct extent **out, struct error *err);

// Whether the scope's removals take any record from the series that it matches.
MUST_USE bool select_any_removed(struct partition *partition, const struct scope *scope, bool *out,
                                 struct error *err);

// A merge or a timeline is about one profile type, so each of its picks has one type.
static inline size_t pick_type(struct pick pick)
{
    DEBUG_ASSERT(__builtin_popcountll(pick.types) == 1);
    return (size_t)__builtin_ctzll(pick.types);
}

static inline int64_t selection_total(const struct selection *selection, struct pick pick)
{
    return selection->rows.totals[selection->rows.items[pick.row].first_total + pick_type(pick)];
}

// Whether `list` holds the ID of `size` bytes, or is empty.
bool id_list_admits(struct id_list list, const uint8_t *id, size_t size);
