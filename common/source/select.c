#include "common/source/select.h"

#include "common/source/summary.h"

// One match of a large regular expression can take a good part of a second.
static bool try_matcher(const struct matcher *matcher, struct bytes value, struct deadline deadline,
                        bool *matches, struct error *err)
{
    *matches = matcher_matches(matcher, value);
    return !matcher->regex || deadline_check(deadline, err);
}

bool selector_admits_service(const struct selector *selector, struct bytes service,
                             struct deadline deadline, bool *out, struct error *err)
{
    *out = true;
    for (size_t i = 0; *out && i < selector->matchers.count; i++) {
        const struct matcher *matcher = &selector->matchers.items[i];
        bool is_on_service = bytes_equal(matcher->name, BYTES(LABEL_SERVICE)) ||
                             bytes_equal(matcher->name, BYTES(LABEL_SERVICE_COPY));
        if (is_on_service && !try_matcher(matcher, service, deadline, out, err))
            return false;
    }
    return true;
}

// Leaves in `*types` those for which a decoded series matches.
static bool keep_matching_types(const struct selector *selector, const struct series *series,
                                struct deadline deadline, uint64_t *types, struct error *err)
{
    for (size_t i = 0; *types && i < selector->matchers.count; i++) {
        const struct matcher *matcher = &selector->matchers.items[i];
        bool is_by_type = series_is_derived_label(matcher->name);
        for (uint64_t rest = *types; rest;) {
            size_t type = (size_t)__builtin_ctzll(rest);
            uint64_t tried = is_by_type ? type_bit(type) : rest;
            struct bytes value = is_by_type ? series_label(series, type, matcher->name)
                                            : labels_get(series->labels, matcher->name);
            bool matches;
            if (!try_matcher(matcher, value, deadline, &matches, err))
                return false;
            *types &= matches ? UINT64_MAX : ~tried;
            rest &= ~tried;
        }
    }
    return true;
}

bool scope_matching_types(const struct scope *scope, const struct partition *partition,
                          size_t series, uint64_t *out, struct error *err)
{
    struct extent extent = partition->extents[series];
    *out = time_range_overlaps(scope->range, extent.range) ? extent.types : 0;
    return deadline_check(partition->deadline, err) &&
           keep_matching_types(scope->selector, &partition->series[series], partition->deadline,
                               out, err);
}

static int compare_id(const void *sought, const void *listed)
{
    const struct bytes *id = sought;
    return memcmp(id->data, listed, id->size);
}

bool id_list_admits(struct id_list list, const uint8_t *id, size_t size)
{
    const struct bytes sought = {id, size};
    return !list.count || bsearch(&sought, list.ids, list.count, size, compare_id);
}

static bool skips_cell(const struct share *share, const struct series *series, int64_t time_ns)
{
    if (!share->skipped_cells.count)
        return false;
    cell_key key = cell_key_of(series, time_ns);
    return bsearch(&key, share->skipped_cells.items, share->skipped_cells.count, sizeof key,
                   cell_key_compare);
}

static bool skips_record(const struct share *share, const struct series *series, int64_t time_ns,
                         struct profile_id id)
{
    if (!share->skipped_records.count)
        return false;
    struct hash128 identity = record_identity(series, time_ns, id);
    return bsearch(&identity, share->skipped_records.items, share->skipped_records.count,
                   sizeof identity, hash128_compare);
}

static uint64_t types_with_values(uint64_t types, const int64_t *totals)
{
    for (uint64_t rest = types; rest; rest &= rest - 1) {
        size_t type = (size_t)__builtin_ctzll(rest);
        if (!totals[type])
            types &= ~type_bit(type);
    }
    return types;
}

// A removal, as it bears on one series.
struct gap {
    uint64_t types;
    struct time_range range;
    int64_t last_arrival_ns; // INT64_MAX for an expiry.
};

struct series_match {
    uint64_t types;
    VECTOR(struct gap) gaps;
};

struct matches {
    struct series_match *items; // By series.
    bool has_gaps;
    bool has_deletions;
};

static bool find_gaps(const struct removals *removals, const struct partition *partition,
                      size_t index, struct matches *matches, struct error *err)
{
    const struct series *series = &partition->series[index];
    struct time_range held = partition->extents[index].range;
    struct series_match *match = &matches->items[index];
    uint64_t unruled = match->types;
    for (size_t i = 0; unruled && i < removals->expiry_count; i++) {
        struct expiry expiry = removals->expiries[i];
        struct gap gap = {unruled, {0, expiry.keep_from_ns - 1}, INT64_MAX};
        if (!keep_matching_types(expiry.selector, series, partition->deadline, &gap.types, err))
            return false;
        unruled &= ~gap.types;
        if (gap.types && time_range_overlaps(gap.range, held) &&
            !VECTOR_PUSH(partition->arena, &match->gaps, gap, err))
            return false;
    }
    for (size_t i = 0; match->types && i < removals->deletion_count; i++) {
        struct deletion deletion = removals->deletions[i];
        if (!time_range_overlaps(deletion.range, held))
            continue;
        struct gap gap = {match->types, deletion.range, deletion.requested_ns};
        if (!keep_matching_types(deletion.selector, series, partition->deadline, &gap.types, err))
            return false;
        matches->has_deletions |= gap.types != 0;
        if (gap.types && !VECTOR_PUSH(partition->arena, &match->gaps, gap, err))
            return false;
    }
    matches->has_gaps |= match->gaps.count > 0;
    return true;
}

static bool match_series(const struct partition *partition, const struct scope *scope,
                         struct matches *out, struct error *err)
{
    *out = (struct matches){
        .items = ARENA_ZEROED(partition->arena, struct series_match, partition->series_count, err)};
    for (size_t i = 0; out->items && i < partition->series_count; i++) {
        if (!scope_matching_types(scope, partition, i, &out->items[i].types, err) ||
            !find_gaps(&scope->removals, partition, i, out, err))
            return false;
    }
    return out->items != NULL;
}

static uint64_t types_left(const struct series_match *match, int64_t time_ns, int64_t arrival_ns)
{
    uint64_t types = match->types;
    for (size_t i = 0; i < match->gaps.count; i++) {
        const struct gap *gap = &match->gaps.items[i];
        if (time_range_holds(gap->range, time_ns) && arrival_ns <= gap->last_arrival_ns)
            types &= ~gap->types;
    }
    return types;
}

static bool pick_rows(struct partition *partition, struct time_range range,
                      const struct matches *matches, const struct share *share,
                      struct id_list profile_ids, struct selection *out, struct error *err)
{
    *out = (struct selection){.partition = partition};
    const struct row_origin *origins = NULL;
    if (!partition->ops->rows(partition, &out->rows, err) ||
        ((share->skipped_records.count || profile_ids.count || matches->has_deletions) &&
         !partition->ops->origins(partition, &origins, err)))
        return false;

    for (uint32_t i = 0; i < partition->id.record_count; i++) {
        struct row row = out->rows.items[i];
        const struct series_match *match = &matches->items[row.series];
        if (!match->types || !time_range_holds(range, row.time_ns))
            continue;
        const struct series *series = &partition->series[row.series];
        uint64_t types = types_left(match, row.time_ns, origins ? origins[i].arrival_ns : 0);
        struct pick pick = {i, types_with_values(types, &out->rows.totals[row.first_total])};
        if (!pick.types || skips_cell(share, series, row.time_ns))
            continue;
        if (origins &&
            (skips_record(share, series, row.time_ns, origins[i].id) ||
             !id_list_admits(profile_ids, origins[i].id.bytes, sizeof origins[i].id.bytes)))
            continue;
        if (!VECTOR_PUSH(partition->arena, &out->picks, pick, err))
            return false;
    }
    return true;
}

bool select_rows(struct partition *partition, const struct scope *scope, const struct share *share,
                 struct id_list profile_ids, struct selection *out, struct error *err)
{
    struct matches matches;
    return match_series(partition, scope, &matches, err) &&
           pick_rows(partition, scope->range, &matches, share, profile_ids, out, err);
}

bool select_extents(struct partition *partition, const struct scope *scope,
                    const struct extent **out, struct error *err)
{
    struct matches matches;
    struct extent *extents =
        ARENA_ARRAY(partition->arena, struct extent, partition->series_count, err);
    if (!extents || !match_series(partition, scope, &matches, err))
        return false;
    *out = extents;
    for (size_t i = 0; i < partition->series_count; i++)
        extents[i] = matches.has_gaps
                         ? EXTENT_EMPTY
                         : (struct extent){partition->extents[i].range, matches.items[i].types};
    struct selection selection = {0};
    if (matches.has_gaps && !pick_rows(partition, scope->range, &matches, &(struct share){0},
                                       (struct id_list){0}, &selection, err))
        return false;
    for (size_t i = 0; i < selection.picks.count; i++) {
        struct row row = selection.rows.items[selection.picks.items[i].row];
        struct extent *extent = &extents[row.series];
        extent->types |= selection.picks.items[i].types;
        extent->range =
            time_range_join(extent->range, (struct time_range){row.time_ns, row.time_ns});
    }
    return true;
}

bool select_any_removed(struct partition *partition, const struct scope *scope, bool *out,
                        struct error *err)
{
    struct matches matches;
    struct rows rows;
    const struct row_origin *origins;
    *out = false;
    if (!match_series(partition, scope, &matches, err))
        return false;
    if (!matches.has_gaps)
        return true;
    if (!partition->ops->rows(partition, &rows, err) ||
        !partition->ops->origins(partition, &origins, err))
        return false;
    for (size_t i = 0; i < partition->id.record_count && !*out; i++) {
        struct row row = rows.items[i];
        const struct series_match *match = &matches.items[row.series];
        uint64_t removed = match->types & ~types_left(match, row.time_ns, origins[i].arrival_ns);
        *out = types_with_values(removed, &rows.totals[row.first_total]) != 0;
    }
    return true;
}
