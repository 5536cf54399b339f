#include "common/formats/profile_set.h"

const struct profile_kind profile_kind_sampled_cpu = {
    BYTES_INIT("process_cpu"),
    VALUE_TYPE("cpu", "nanoseconds"),
    {VALUE_TYPE("samples", "count"), VALUE_TYPE("cpu", "nanoseconds")}};

const struct profile_kind profile_kind_cpu = {BYTES_INIT("process_cpu"),
                                              VALUE_TYPE("cpu", "nanoseconds"),
                                              {VALUE_TYPE("cpu", "nanoseconds")}};

bool profile_set_init(struct profile_set *set, size_t max_bytes, struct arena *arena,
                      struct error *err)
{
    *set = (struct profile_set){.max_bytes = max_bytes};
    return profile_builder_init(&set->builder, arena, err);
}

bool profile_set_spend(struct profile_set *set, size_t size, struct error *err)
{
    if (size > set->max_bytes - set->spent_bytes)
        return error_set(err, CODE_OUT_OF_RANGE, "it spells out more than %zu bytes",
                         set->max_bytes);
    set->spent_bytes += size;
    return true;
}

bool profile_set_stack(struct profile_set *set, const uint32_t *locations, size_t depth,
                       uint32_t *stack, struct error *err)
{
    return profile_set_spend(set, MAX(depth, 1) * PROFILE_FRAME_BYTES, err) &&
           profile_builder_distinct_stack(&set->builder, locations, depth, stack, err);
}

static struct set_member *member_of(struct profile_set *set, const struct profile_kind *kind,
                                    struct error *err)
{
    for (size_t i = 0; i < set->members.count; i++) {
        if (set->members.items[i].kind == kind)
            return &set->members.items[i];
    }
    struct set_member added = {.kind = kind,
                               .profile = {.types = kind->types, .period = kind->period}};
    while (added.profile.type_count < PROFILE_KIND_MAX_TYPES &&
           kind->types[added.profile.type_count].type.size)
        added.profile.type_count++;
    if (!VECTOR_PUSH(set->builder.arena, &set->members, added, err))
        return NULL;
    return &set->members.items[set->members.count - 1];
}

static bool add_values(struct profile *profile, size_t sample, const int64_t *values,
                       struct error *err)
{
    int64_t *sums = &profile->values.items[sample * profile->type_count];
    for (size_t i = 0; i < profile->type_count; i++) {
        if (!int64_add(sums[i], values[i], &sums[i]))
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "the sum of its '%.*s' values exceeds 64 bits",
                             BYTES_ARG(profile->types[i].type));
    }
    return true;
}

bool profile_set_add(struct profile_set *set, const struct profile_kind *kind, struct sample sample,
                     const int64_t *values, struct error *err)
{
    struct set_member *member = member_of(set, kind, err);
    if (!member)
        return false;
    struct profile *profile = &member->profile;
    uint64_t hash = hash_mix(hash_mix(hash_table_seed, sample.stack), (uintptr_t)sample.labels);
    struct hash_probe probe = hash_index_probe(&member->samples, hash);
    for (uint32_t i; hash_probe_next(&probe, &i);) {
        struct sample known = profile->samples.items[i];
        if (known.stack == sample.stack && known.labels == sample.labels &&
            known.label_count == sample.label_count)
            return add_values(profile, i, values, err);
    }
    struct arena *arena = set->builder.arena;
    return profile_add_sample(profile, arena, sample, values, err) &&
           hash_index_add(&member->samples, arena, hash, profile->samples.count - 1, err);
}

void profile_set_finish(struct profile_set *set)
{
    for (size_t i = 0; i < set->members.count; i++)
        profile_builder_finish(&set->builder, &set->members.items[i].profile);
}
