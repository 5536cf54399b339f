// The methods that read the rows of given shares. Workers take the shares one by one, each summing
// into an answer of its own, and the first worker's answer then absorbs the others.
#include "common/source/rounds.h"
#include "common/source/scan.h"
#include "common/source/scan_breakdown.h"

// Groves grow with the data, and a joined tree only with its variety. So past this share of the
// budget, or this size, partitions are joined as they come.
#define GROVE_SHARE 8
#define MAX_GROVE_BYTES (512 * MIB)

struct worker {
    struct arena *arena;
    bool has_worked;
    struct error error;
    struct tree_builder tree; // Made on first use, as is `grove`.
    struct grove *grove;
    struct timeline_builder timeline;
    struct breakdown_builder breakdown;
};

struct round {
    struct holder *holder;
    struct call *call;
    const struct scope *scope;
    struct shares shares;
    struct id_list profile_ids;
    const struct pattern *pattern; // If set, a share in which no name can match is passed over.
    // Is given each share that has rows.
    bool (*scan)(struct round *round, struct worker *worker, size_t share,
                 struct selection *selection, struct error *err);
    // Makes the response of the workers' answers. May be NULL.
    bool (*join)(struct round *round, struct error *err);
    struct identities *identities; // By share, for METHOD_IDENTIFY.

    atomic_llong grove_room;
    atomic_size_t next_share;
    size_t worker_count;
    struct worker workers[TASKS_MAX_PARALLEL];
};

static bool start_breakdown(struct worker *worker, struct error *err)
{
    return worker->breakdown.trie.arena ||
           breakdown_builder_init(&worker->breakdown, worker->arena, err);
}

// Only a faulty peer asks for the sum of values of different types.
static bool check_single_types(const struct selection *selection, struct error *err)
{
    for (size_t i = 0; i < selection->picks.count; i++) {
        if (__builtin_popcountll(selection->picks.items[i].types) != 1)
            return error_set(err, CODE_INVALID_ARGUMENT,
                             "the selector of a read matches more than one profile type");
    }
    return true;
}

static bool read_share(struct round *round, struct worker *worker, size_t index, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(worker->arena->budget);
    const struct share *share = &round->shares.items[index];
    struct partition *partition;
    struct selection selection;
    bool is_wanted = true;
    if (!deadline_check(round->call->deadline, err) ||
        !round->holder->ops->open(round->holder, round->scope->tenant, &share->source,
                                  round->call->deadline, &scratch, &partition, err) ||
        (round->pattern && !matching_is_possible(partition, round->pattern, &is_wanted, err)))
        return false;
    if (!is_wanted)
        return start_breakdown(worker, err) &&
               breakdown_builder_pass(&worker->breakdown, partition->service, err);
    return select_rows(partition, round->scope, share, round->profile_ids, &selection, err) &&
           (round->identities || check_single_types(&selection, err)) &&
           (!selection.picks.count || round->scan(round, worker, index, &selection, err));
}

static void work(void *context, size_t number)
{
    struct round *round = context;
    struct worker *worker = &round->workers[number];
    for (size_t index; (index = round->next_share++) < round->shares.count;) {
        struct error err;
        worker->has_worked = true;
        if (!read_share(round, worker, index, &err)) {
            worker->error = err;
            round->next_share = round->shares.count;
        }
    }
}

static bool run_with(struct round *round, size_t worker_count, struct error *err)
{
    round->worker_count = worker_count;
    round->next_share = 0;
    const struct budget *budget = round->call->arena->budget;
    size_t grove_bytes =
        MIN((budget ? budget->limit_bytes : SIZE_MAX) / GROVE_SHARE, MAX_GROVE_BYTES);
    round->grove_room = (long long)(grove_bytes / sizeof(struct twig));
    for (size_t i = 0; i < round->worker_count; i++) {
        round->workers[i] = (struct worker){.arena = arena_child(round->call->arena, err)};
        if (!round->workers[i].arena)
            return false;
    }
    tasks_parallel(round->holder->tasks, TASK_READ, round->worker_count, work, round);
    for (size_t i = 0; i < round->worker_count; i++) {
        if (round->workers[i].error.code != CODE_OK) {
            *err = round->workers[i].error;
            return false;
        }
    }
    return !round->join || round->join(round, err);
}

// Each worker has a partition and an answer in memory. Whether a query fits must not depend on the
// count of cores, so one that ran out beside others of its own is tried again by a single worker.
static bool run(struct round *round, struct error *err)
{
    if (run_with(round, MAX(MIN(round->shares.count, TASKS_MAX_PARALLEL), 1), err))
        return true;
    size_t busy_count = 0;
    for (size_t i = 0; i < round->worker_count && round->workers[i].arena; i++) {
        busy_count += round->workers[i].has_worked;
        arena_release(round->workers[i].arena);
    }
    return err->code == CODE_RESOURCE_EXHAUSTED && busy_count > 1 && run_with(round, 1, err);
}

static bool identify_share(struct round *round, struct worker *worker, size_t share,
                           struct selection *selection, struct error *err)
{
    struct partition *partition = selection->partition;
    size_t count = selection->picks.count;
    const struct row_origin *origins;
    struct hash128 *identities = ARENA_ARRAY(worker->arena, struct hash128, count, err);
    if (!identities || !partition->ops->origins(partition, &origins, err))
        return false;
    for (size_t i = 0; i < count; i++)
        identities[i] =
            row_identity(partition, selection->rows, origins, selection->picks.items[i].row);
    SORT(identities, count, hash128_compare);
    round->identities[share] = (struct identities){identities, count};
    return true;
}

bool holder_identify(struct holder *holder, struct call *call, struct error *err)
{
    const struct identify_request *request = call->request;
    struct round round = {.holder = holder,
                          .call = call,
                          .scope = &request->scope,
                          .shares = request->shares,
                          .scan = identify_share};
    round.identities = ARENA_ZEROED(call->arena, struct identities, request->shares.count, err);
    *(struct identify_response *)call->response = (struct identify_response){round.identities};
    return round.identities && run(&round, err);
}

static bool start_tree(struct worker *worker, const struct call *call, struct error *err)
{
    const struct merge_request *request = call->request;
    bool ok = worker->tree.self.count ||
              tree_builder_init(&worker->tree, request->frames, worker->arena, err);
    worker->tree.pace.deadline = call->deadline;
    return ok;
}

static bool start_grove(struct worker *worker, struct round *round, struct error *err)
{
    if (worker->grove)
        return true;
    struct grove *grove = ARENA_ARRAY(worker->arena, struct grove, 1, err);
    if (!grove || !grove_init(grove, worker->arena, err))
        return false;
    grove->pace.deadline = round->call->deadline;
    grove->room = &round->grove_room;
    worker->grove = grove;
    return true;
}

static bool wants_grove(const struct round *round)
{
    const struct merge_request *request = round->call->request;
    return request->takes_groves && round->grove_room > 0;
}

static bool merge_by_stack(struct round *round, struct worker *worker, struct selection *selection,
                           struct error *err)
{
    const struct merge_request *request = round->call->request;
    struct tree tree;
    int64_t *sums;
    bool fits = false;
    if (!scan_tree(selection, &request->filter, &tree, &sums, err) ||
        (wants_grove(round) &&
         (!start_grove(worker, round, err) || !grove_add(worker->grove, &tree, sums, &fits, err))))
        return false;
    return fits ||
           (start_tree(worker, round->call, err) && tree_builder_add(&worker->tree, &tree, err));
}

// `kept` holds the tree, and is released unless a grove borrows that.
static bool merge_by_slot(struct round *round, struct worker *worker, struct selection *selection,
                          const struct name_tree *names, struct arena *kept, struct error *err)
{
    const struct merge_request *request = round->call->request;
    const int64_t *running;
    bool fits = false;
    if (!scan_slots(selection, &request->filter, names, kept, &running, err) ||
        (wants_grove(round) && (!start_grove(worker, round, err) ||
                                !grove_borrow(worker->grove, names, running, &fits, err))))
        return false;
    if (fits)
        return true;
    struct tree tree;
    bool ok = name_tree_view(names, running, kept, &tree, err) &&
              start_tree(worker, round->call, err) && tree_builder_add(&worker->tree, &tree, err);
    arena_release(kept);
    return ok;
}

static bool merge_share(struct round *round, struct worker *worker, size_t share,
                        struct selection *selection, struct error *err)
{
    (void)share;
    const struct merge_request *request = round->call->request;
    struct partition *partition = selection->partition;
    if (!partition->ops->name_tree || request->frames != TREE_NAMES ||
        request->filter.call_site.count)
        return merge_by_stack(round, worker, selection, err);
    const struct name_tree *names;
    struct arena *kept = arena_child(worker->arena, err);
    if (!kept || !partition->ops->name_tree(partition, kept, &names, err))
        return false;
    return names ? merge_by_slot(round, worker, selection, names, kept, err)
                 : merge_by_stack(round, worker, selection, err);
}

static bool join_trees(struct round *round, struct error *err)
{
    struct worker *first = &round->workers[0];
    VECTOR(const struct grove *) groves = {0};
    if (!start_tree(first, round->call, err))
        return false;
    for (struct worker *worker = first; worker < first + round->worker_count; worker++) {
        if (worker->grove)
            worker->grove->room = NULL;
        if (worker->grove && !VECTOR_PUSH(first->arena, &groves, worker->grove, err))
            return false;
        if (worker == first || !worker->tree.total)
            continue;
        struct tree part = tree_builder_view(&worker->tree);
        if (!tree_builder_add(&first->tree, &part, err))
            return false;
        if (!worker->grove)
            arena_release(worker->arena);
    }
    *(struct merge_response *)round->call->response =
        (struct merge_response){tree_builder_view(&first->tree), {groves.items, groves.count}};
    return true;
}

bool holder_merge(struct holder *holder, struct call *call, struct error *err)
{
    const struct merge_request *request = call->request;
    struct round round = {.holder = holder,
                          .call = call,
                          .scope = &request->scope,
                          .shares = request->shares,
                          .profile_ids = request->filter.profile_ids,
                          .scan = merge_share,
                          .join = join_trees};
    return run(&round, err);
}

static struct timeline_builder *timeline_of(struct worker *worker,
                                            const struct timeline_request *request)
{
    if (!worker->timeline.label_sets.arena)
        worker->timeline = timeline_builder_init(request->shape.kind, worker->arena);
    return &worker->timeline;
}

static bool plot_share(struct round *round, struct worker *worker, size_t share,
                       struct selection *selection, struct error *err)
{
    (void)share;
    const struct timeline_request *request = round->call->request;
    return scan_timeline(selection, &request->filter, &request->shape, timeline_of(worker, request),
                         err);
}

static bool join_timelines(struct round *round, struct error *err)
{
    const struct timeline_request *request = round->call->request;
    struct timeline_builder *first = timeline_of(&round->workers[0], request);
    for (size_t i = 1; i < round->worker_count; i++) {
        struct timeline part = timeline_builder_view(&round->workers[i].timeline);
        if (!timeline_builder_add(first, &part, err))
            return false;
        arena_release(round->workers[i].arena);
    }
    *(struct timeline *)round->call->response = timeline_builder_view(first);
    return true;
}

bool holder_timeline(struct holder *holder, struct call *call, struct error *err)
{
    const struct timeline_request *request = call->request;
    struct round round = {.holder = holder,
                          .call = call,
                          .scope = &request->scope,
                          .shares = request->shares,
                          .profile_ids = request->filter.profile_ids,
                          .scan = plot_share,
                          .join = join_timelines};
    return run(&round, err);
}

static bool break_share_down(struct round *round, struct worker *worker, size_t share,
                             struct selection *selection, struct error *err)
{
    (void)share;
    const struct breakdown_request *request = round->call->request;
    return start_breakdown(worker, err) &&
           scan_breakdown(selection, &request->shape, round->pattern, &worker->breakdown, err);
}

static bool join_breakdowns(struct round *round, struct error *err)
{
    struct worker *first = &round->workers[0];
    if (!start_breakdown(first, err))
        return false;
    for (size_t i = 1; i < round->worker_count; i++) {
        struct breakdown part = breakdown_builder_view(&round->workers[i].breakdown);
        if (!breakdown_builder_add(&first->breakdown, &part, 0, err))
            return false;
        arena_release(round->workers[i].arena);
    }
    *(struct breakdown *)round->call->response = breakdown_builder_view(&first->breakdown);
    return true;
}

bool holder_breakdown(struct holder *holder, struct call *call, struct error *err)
{
    const struct breakdown_request *request = call->request;
    struct pattern pattern;
    struct round round = {.holder = holder,
                          .call = call,
                          .scope = &request->scope,
                          .shares = request->shares,
                          .pattern = &pattern,
                          .scan = break_share_down,
                          .join = join_breakdowns};
    return pattern_init(&pattern, request->shape.pattern, request->shape.is_exact, call->arena,
                        err) &&
           run(&round, err);
}
