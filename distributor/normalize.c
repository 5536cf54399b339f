#include "distributor/normalize.h"

#include "distributor/frames.h"
#include "distributor/series_labels.h"
#include "distributor/split.h"
#include "distributor/validate.h"

static struct bytes service_of(const struct group *group)
{
    return labels_get(group->labels, BYTES(LABEL_SERVICE));
}

static int compare_services(const void *a, const void *b)
{
    return bytes_compare(service_of(a), service_of(b));
}

// Makes uploads of groups. Each upload gets only the stacks that its records use.
struct packer {
    const struct profile *profile;
    const struct split *split;
    struct frames frames;
    struct stack *stacks; // Those of all uploads, end to end.
    uint32_t stack_count;
    uint32_t *positions; // By stack of the profile: one more than its latest place in `stacks`.
};

// Turns the group's stacks into positions among those from `first` on.
static struct record pack_record(struct packer *packer, struct group *group, uint32_t first)
{
    for (size_t i = 0; i < group->stacks.count; i++) {
        uint32_t stack = group->stacks.items[i];
        if (packer->positions[stack] <= first) {
            packer->stacks[packer->stack_count++] =
                frames_stack(&packer->frames, packer->profile->stacks[stack]);
            packer->positions[stack] = packer->stack_count;
        }
        group->stacks.items[i] = packer->positions[stack] - 1 - first;
    }
    return (struct record){.series = {.labels = group->labels,
                                      .period = packer->split->period,
                                      .types = packer->split->types,
                                      .type_count = packer->split->type_count},
                           .sample_count = group->stacks.count,
                           .stacks = group->stacks.items,
                           .values = group->values.items,
                           .spans = group->spans.items};
}

// `upload` has the fields that all the profile's uploads share.
static bool pack_uploads(struct packer *packer, struct upload upload, struct arena *arena,
                         struct normalized *out, struct error *err)
{
    struct group *groups = packer->split->groups.items;
    size_t count = packer->split->groups.count;
    struct record *records = ARENA_ARRAY(arena, struct record, count, err);
    packer->stacks = ARENA_ARRAY(arena, struct stack, packer->profile->samples.count, err);
    packer->positions = ARENA_ZEROED(arena, uint32_t, packer->profile->stack_count, err);
    if (!records || !packer->stacks || !packer->positions)
        return false;
    SORT(groups, count, compare_services);
    for (size_t start = 0, end = 0; start < count; start = end) {
        uint32_t first = packer->stack_count;
        upload.service = service_of(&groups[start]);
        for (; end < count && bytes_equal(service_of(&groups[end]), upload.service); end++)
            records[end] = pack_record(packer, &groups[end], first);
        upload.records = records + start;
        upload.record_count = end - start;
        upload.location_hashes = packer->frames.location_hashes;
        upload.stacks = packer->stacks + first;
        upload.stack_count = packer->stack_count - first;
        if (!VECTOR_PUSH(arena, &out->uploads, upload, err))
            return false;
    }
    return true;
}

bool normalize(const struct profile *profile, const struct provenance *provenance,
               const struct limits *limits, struct arena *arena, struct normalized *out,
               struct refusal *refusal)
{
    int64_t time_ns = profile->time_ns > 0 ? profile->time_ns : provenance->now_ns;
    struct labels request;
    struct split split;
    if (!validate_profile(profile, time_ns, provenance->now_ns, limits, refusal) ||
        !labels_of_request(provenance->labels, limits, arena, &request, &refusal->error) ||
        !split_profile(profile, request, limits, arena, &split, refusal))
        return false;
    *out = (struct normalized){.was_dropped_by_rules = split.was_dropped_by_rules};
    if (!split.groups.count)
        return true;

    struct packer packer = {.profile = profile, .split = &split};
    if (!frames_prepare(&profile->symbols, request, limits, arena, &packer.frames, &refusal->error))
        return false;
    struct upload shared = {.id = provenance->id,
                            .time_ns = time_ns,
                            .arrival_ns = provenance->arrival_ns,
                            .symbols = packer.frames.symbols};
    return pack_uploads(&packer, shared, arena, out, &refusal->error);
}
