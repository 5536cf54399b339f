#include "compactor/merge.h"

#include "common/base/log.h"
#include "compactor/copies.h"
#include "compactor/pile.h"

// Of the budget, for the identities of the rows that may have copies.
#define COPIES_SHARE 8

// A partition of one of the job's blocks.
struct input {
    struct source_id id;
    struct bytes service;
    struct time_range range;
};

typedef VECTOR(struct input) input_list;

static int compare_inputs(const void *a, const void *b)
{
    const struct input *left = a;
    const struct input *right = b;
    int order = bytes_compare(left->service, right->service);
    return order ? order : COMPARE(left->range.start_ns, right->range.start_ns);
}

static bool list_inputs(const struct pass *pass, const struct block_meta *block,
                        struct arena *arena, input_list *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(pass->budget);
    const struct footer *footer;
    if (!block_footer(pass->shelf, pass->scope.tenant, block, pass->deadline, &scratch, &footer,
                      err))
        return false;
    for (uint32_t i = 0; i < footer->partition_count; i++) {
        const struct footer_entry *entry = &footer->partitions[i];
        struct input input = {{{block->name, block->size}, i, entry->row_count},
                              .range = entry->range};
        if (!arena_copy(arena, entry->service, &input.service, err) ||
            !VECTOR_PUSH(arena, out, input, err))
            return false;
    }
    return true;
}

// The merge of one service.
struct merging {
    const struct pass *pass;
    const struct input *inputs;
    uint32_t count;
    const char **at_hand;
};

static bool open_input(const struct merging *merging, uint32_t index, struct arena *arena,
                       struct partition **out, struct error *err)
{
    const struct pass *pass = merging->pass;
    const struct source_id *id = &merging->inputs[index].id;
    *merging->at_hand = id->container.name;
    return block_open(pass->shelf, pass->scope.tenant, id, pass->deadline, arena, out, err);
}

// Whether an input may have a record in common with another, of those from `first` up to `end`.
// A block holds a record once.
static bool meets_any(const struct merging *merging, uint32_t index, uint32_t first, uint32_t end)
{
    const struct input *input = &merging->inputs[index];
    for (const struct input *other = merging->inputs + first; other < merging->inputs + end;
         other++) {
        if (other->id.container.name != input->id.container.name &&
            time_range_overlaps(other->range, input->range))
            return true;
    }
    return false;
}

static bool show_input(const struct merging *merging, uint32_t index, bool is_own,
                       struct copies *copies, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(merging->pass->budget);
    struct partition *partition;
    return open_input(merging, index, &scratch, &partition, err) &&
           copies_note(copies, partition, index, is_own, err);
}

// Takes inputs from `first` on, as many as there is memory for, and finds which of their rows
// stand.
static bool find_copies(const struct merging *merging, uint32_t first, uint32_t *end,
                        struct copies *copies, struct error *err)
{
    size_t max_bytes = merging->pass->budget->limit_bytes / COPIES_SHARE;
    for (*end = first; *end < merging->count; ++*end) {
        if (!meets_any(merging, *end, 0, merging->count))
            continue;
        if (copies->arena.size &&
            copies_bytes_with(copies, merging->inputs[*end].id.record_count) > max_bytes)
            break;
        if (!show_input(merging, *end, true, copies, err))
            return false;
    }
    for (uint32_t i = 0; i < merging->count; i++) {
        if ((i < first || i >= *end) && meets_any(merging, i, first, *end) &&
            !show_input(merging, i, false, copies, err))
            return false;
    }
    return true;
}

static bool merge_input(const struct merging *merging, uint32_t index, const struct copies *copies,
                        struct pile *pile, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(merging->pass->budget);
    struct partition *partition;
    struct selection selection;
    if (!open_input(merging, index, &scratch, &partition, err))
        return false;
    block_read_ahead(partition);
    return select_rows(partition, &merging->pass->scope, &(struct share){0}, (struct id_list){0},
                       &selection, err) &&
           copies_drop(copies, &selection, index, err) &&
           (!selection.picks.count || pile_add(pile, &selection, err));
}

static bool merge_service(const struct merging *merging, struct block_writer *writer,
                          struct error *err)
{
    struct budget *budget = merging->pass->budget;
    CLEANUP(pile_release) struct pile pile = pile_init(writer, merging->inputs->service, budget);
    for (uint32_t first = 0, end; first < merging->count; first = end) {
        CLEANUP(copies_release) struct copies copies = {.arena = arena_init(budget)};
        if (!find_copies(merging, first, &end, &copies, err))
            return false;
        for (uint32_t i = first; i < end; i++) {
            if (!merge_input(merging, i, &copies, &pile, err))
                return false;
        }
    }
    return pile_write(&pile, err);
}

// Its range holds those of the inputs even if their records were removed, so that whatever query
// finds an input also finds what replaces it.
static struct block_meta name_output(const struct job *job, struct clock *clock)
{
    struct time_range range = TIME_RANGE_EMPTY;
    int64_t generation = 0;
    for (size_t i = 0; i < job->input_count; i++) {
        range = time_range_join(range, job->inputs[i].range);
        generation = MAX(generation, job->inputs[i].generation + 1);
    }
    return block_meta_new(generation, range, clock_random(clock));
}

bool merge_blocks(const struct pass *pass, const struct job *job, const char **at_hand,
                  struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(pass->budget);
    input_list inputs = {0};
    struct bytes names[JOB_MAX_INPUTS];
    for (size_t i = 0; i < job->input_count; i++) {
        *at_hand = job->inputs[i].name;
        names[i] = bytes_of(*at_hand);
        if (!list_inputs(pass, &job->inputs[i], &arena, &inputs, err))
            return false;
    }
    VECTOR_SORT(&inputs, compare_inputs);

    const char *tenant = pass->scope.tenant;
    struct block_meta output = name_output(job, pass->options->clock);
    struct block_writer *writer;
    if (!block_writer_create(pass->shelf.bucket, tenant, &output, pass->deadline, &arena, &writer,
                             err))
        return false;
    for (size_t first = 0, end = 0; first < inputs.count; first = end) {
        while (end < inputs.count &&
               bytes_equal(inputs.items[end].service, inputs.items[first].service))
            end++;
        const struct merging merging = {pass, inputs.items + first, (uint32_t)(end - first),
                                        at_hand};
        if (!merge_service(&merging, writer, err))
            return false;
    }
    struct lineage lineage = {{names, job->input_count}, pass_stamp_ns(pass)};
    if (!block_writer_commit(writer, lineage, &output.size, err))
        return false;
    log_write(LOG_INFO, "wrote %s, %zu bytes, in place of %zu", block_key(tenant, output.name).text,
              (size_t)output.size, job->input_count);
    return true;
}
