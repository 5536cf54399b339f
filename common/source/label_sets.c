#include "common/source/label_sets.h"

bool label_set_builder_add(struct label_set_builder *builder, struct labels labels, uint32_t *id,
                           struct error *err)
{
    builder->scratch.arena = builder->arena;
    builder->scratch.err = err;
    writer_clear(&builder->scratch);
    labels_encode(labels, &builder->scratch);
    struct bytes encoded;
    if (!writer_finish(&builder->scratch, &encoded) ||
        !string_set_add(&builder->encodings, builder->arena, encoded, id, err))
        return false;
    if (*id < builder->sets.count)
        return true;
    struct reader reader = reader_init(builder->encodings.strings.items[*id]);
    return labels_decode(&reader, builder->arena, &labels, err) &&
           VECTOR_PUSH(builder->arena, &builder->sets, labels, err);
}

bool label_set_builder_add_series(struct label_set_builder *builder,
                                  const struct partition *partition, size_t index, size_t type,
                                  const struct names *names, uint32_t *id, struct error *err)
{
    const struct series *series = &partition->series[index];
    struct arena *scratch = partition->arena;
    if (!names) {
        struct labels all;
        return series_labels(series, type, scratch, &all, err) &&
               label_set_builder_add(builder, all, id, err);
    }
    // Each name is sought among all the labels, and there may be hundreds of both.
    if (names->count > 1 && !deadline_check(partition->deadline, err))
        return false;
    VECTOR(struct label) kept = {0};
    for (size_t i = 0; i < names->count; i++) {
        struct label label = {names->items[i], series_label(series, type, names->items[i])};
        if (label.value.size && !VECTOR_PUSH(scratch, &kept, label, err))
            return false;
    }
    return label_set_builder_add(builder, (struct labels){kept.items, kept.count}, id, err);
}
