// A timeline comes from the rows' totals, and reads samples only to filter them or to tell spans
// apart.
#include "common/source/scan.h"
#include "common/source/sieve.h"
#include "common/source/spans.h"

struct span_value {
    struct span span;
    int64_t value;
};

struct plotting {
    const struct selection *selection;
    const struct timeline_shape *shape;
    struct timeline_builder *builder;
    struct sieve sieve;
    const struct row_origin *origins; // Unless per step.
    uint32_t *label_sets;             // By series: one more than its ID, or 0 before it is needed.
    VECTOR(struct span_value) spans;  // Of the row at hand.
};

static int64_t step_of(const struct timeline_shape *shape, int64_t time_ms)
{
    if (time_ms <= shape->origin_ms)
        return shape->origin_ms;
    // Unsigned, since the origin may lie any distance back.
    uint64_t step_ms = (uint64_t)shape->step_ms;
    uint64_t past_ms = ((uint64_t)time_ms - (uint64_t)shape->origin_ms - 1) % step_ms;
    return int64_add(time_ms, (int64_t)(step_ms - 1 - past_ms), &time_ms) ? time_ms : INT64_MAX;
}

static bool plot(struct plotting *plotting, struct pick pick, int64_t value,
                 const struct span *span, struct error *err)
{
    if (!value)
        return true;
    struct partition *partition = plotting->selection->partition;
    struct row row = plotting->selection->rows.items[pick.row];
    bool per_step = plotting->shape->kind == POINT_PER_STEP;
    uint32_t *label_set = &plotting->label_sets[row.series];
    if (!*label_set) {
        if (!label_set_builder_add_series(
                &plotting->builder->label_sets, partition, row.series, pick_type(pick),
                per_step ? &plotting->shape->group_by : NULL, label_set, err))
            return false;
        ++*label_set;
    }

    struct point point = {*label_set - 1, 1, row.time_ns / NS_PER_MS, value};
    if (per_step) {
        point.time_ms = step_of(plotting->shape, point.time_ms);
        return timeline_builder_point(plotting->builder, point, NULL, err);
    }
    struct point_origin origin = {.profile_id = plotting->origins[pick.row].id};
    if (span)
        origin.span = *span;
    return timeline_builder_point(plotting->builder, point, &origin, err);
}

static bool plot_sum(void *context, size_t index, const struct samples *samples, struct error *err)
{
    struct plotting *plotting = context;
    struct pick pick = plotting->selection->picks.items[index];
    const int64_t *values = samples->values[pick_type(pick)];
    int64_t sum = 0;
    for (size_t i = 0; i < samples->count; i++) {
        if (sieve_keeps(&plotting->sieve, samples, i) && !int64_add(sum, values[i], &sum))
            return error_set_overflow(err);
    }
    return plot(plotting, pick, sum, NULL, err);
}

static int compare_spans(const void *a, const void *b)
{
    return memcmp(&((const struct span_value *)a)->span, &((const struct span_value *)b)->span,
                  sizeof(struct span));
}

static bool plot_spans(void *context, size_t index, const struct samples *samples,
                       struct error *err)
{
    struct plotting *plotting = context;
    struct pick pick = plotting->selection->picks.items[index];
    plotting->spans.count = 0;
    for (size_t i = 0; samples->spans && i < samples->count; i++) {
        struct span_value tagged = {samples->spans[i], samples->values[pick_type(pick)][i]};
        if (span_has_span_id(&tagged.span) && sieve_keeps(&plotting->sieve, samples, i) &&
            !VECTOR_PUSH(plotting->selection->partition->arena, &plotting->spans, tagged, err))
            return false;
    }
    VECTOR_SORT(&plotting->spans, compare_spans);

    int64_t sum = 0;
    for (size_t i = 0; i < plotting->spans.count; i++) {
        const struct span_value *tagged = &plotting->spans.items[i];
        if (!int64_add(sum, tagged->value, &sum))
            return error_set_overflow(err);
        if (i + 1 < plotting->spans.count && compare_spans(tagged, tagged + 1) == 0)
            continue;
        if (!plot(plotting, pick, sum, &tagged->span, err))
            return false;
        sum = 0;
    }
    return true;
}

bool scan_timeline(const struct selection *selection, const struct sample_filter *filter,
                   const struct timeline_shape *shape, struct timeline_builder *builder,
                   struct error *err)
{
    struct partition *partition = selection->partition;
    struct plotting plotting = {.selection = selection, .shape = shape, .builder = builder};
    plotting.label_sets = ARENA_ZEROED(partition->arena, uint32_t, partition->series_count, err);
    if (!plotting.label_sets || !sieve_init(&plotting.sieve, filter, partition, err))
        return false;
    if (shape->kind != POINT_PER_STEP &&
        !partition->ops->origins(partition, &plotting.origins, err))
        return false;

    bool per_span = shape->kind == POINT_PER_SPAN;
    if (per_span || !sieve_keeps_all(&plotting.sieve)) {
        const struct sample_reading reading = {.picks = selection->picks.items,
                                               .pick_count = selection->picks.count,
                                               .with_spans = per_span || plotting.sieve.needs_spans,
                                               .visit = per_span ? plot_spans : plot_sum,
                                               .context = &plotting};
        return partition->ops->samples(partition, &reading, err);
    }
    for (size_t i = 0; i < selection->picks.count; i++) {
        struct pick pick = selection->picks.items[i];
        if (!plot(&plotting, pick, selection_total(selection, pick), NULL, err))
            return false;
    }
    return true;
}
