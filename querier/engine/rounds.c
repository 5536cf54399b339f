#include "querier/engine/rounds.h"

#include "common/removal/retention.h"
#include "querier/engine/calls.h"
#include "querier/engine/plan.h"

// When etcd returns, or one of its members hangs, the ingesters may get through to it first.
#define RECONNECT_NS (3 * NS_PER_SECOND)
#define RETRY_NS (100 * NS_PER_MS)

static bool has_revision(struct ring_store *store, uint64_t revision)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    const struct ring *ring;
    return ring_store_get(store, &scratch, &ring, &(struct error){0}) &&
           ring->roster.revision >= revision;
}

bool attempt_finds_newer_ring(const struct attempt *attempt, uint64_t revision)
{
    struct ring_store *store = attempt->options->ingesters;
    if (has_revision(store, revision))
        return true;
    // Even if this read fails, another may have brought it meanwhile.
    (void)store->refresh(store, attempt->deadline, &(struct error){0});
    return has_revision(store, revision);
}

bool attempt_awaits_ring(const struct attempt *attempt, uint64_t revision)
{
    const struct engine_options *options = attempt->options;
    uint64_t own_revision = attempt->ingesters->roster.revision;
    if (*attempt->stuck_revision == own_revision)
        return has_revision(options->ingesters, revision);
    bool has_it = attempt_finds_newer_ring(attempt, revision);
    int64_t last_ns = clock_steady_ns(options->clock) + RECONNECT_NS;
    while (!has_it && *attempt->stuck_revision != own_revision &&
           deadline_check(attempt->deadline, &(struct error){0})) {
        tasks_sleep(options->tasks, RETRY_NS);
        has_it = attempt_finds_newer_ring(attempt, revision);
        if (!has_it && clock_steady_ns(options->clock) >= last_ns)
            *attempt->stuck_revision = own_revision;
    }
    return has_it;
}

// Marks as asked those that have not failed before. The others keep their failures.
static void enlist(struct attempt *attempt, enum service service, const struct ring *ring)
{
    for (size_t i = 0; i < ring->roster.member_count; i++) {
        struct peer *peer = &attempt->peers[attempt->peer_count++];
        *peer =
            (struct peer){.service = service, .member = &ring->roster.members[i], .is_asked = true};
        for (size_t j = 0; j < attempt->absences->list.count; j++) {
            const struct absence *absence = &attempt->absences->list.items[j];
            if (absence->service == service && strcmp(absence->id, peer->member->id) == 0) {
                peer->is_asked = false;
                peer->call.error = absence->error;
            }
        }
    }
}

static bool enlist_all(struct attempt *attempt, struct error *err)
{
    struct arena *arena = attempt->arena;
    if (!ring_store_get(attempt->options->ingesters, arena, &attempt->ingesters, err) ||
        !ring_store_get(attempt->options->gateways, arena, &attempt->gateways, err))
        return false;
    attempt->peers = ARENA_ARRAY(
        arena, struct peer,
        attempt->ingesters->roster.member_count + attempt->gateways->roster.member_count, err);
    if (!attempt->peers)
        return false;
    enlist(attempt, SERVICE_INGESTER, attempt->ingesters);
    enlist(attempt, SERVICE_STORE_GATEWAY, attempt->gateways);
    return true;
}

static bool add_expiries(struct attempt *attempt, struct error *err)
{
    struct scope *scope = &attempt->scope;
    const struct limits *limits;
    if (!overrides_get(attempt->options->overrides, scope->tenant, attempt->arena, &limits, err) ||
        !retention_expiries(limits, clock_now_ns(attempt->options->clock), attempt->arena,
                            &scope->removals, err))
        return false;
    scope->range.start_ns = MAX(scope->range.start_ns, retention_horizon_ns(&scope->removals));
    return true;
}

// `*digest` tells one set of deletions from another.
static bool add_deletions(struct attempt *attempt, uint64_t seal_marks, uint64_t *digest,
                          struct error *err)
{
    struct deletions deletions;
    if (!catalog_deletions(attempt->catalog, attempt->scope.tenant, seal_marks, attempt->deadline,
                           attempt->arena, &deletions, err))
        return false;
    attempt->scope.removals.deletions = deletions.items;
    attempt->scope.removals.deletion_count = deletions.count;
    *digest = 0;
    for (size_t i = 0; i < deletions.count; i++)
        *digest = hash64(bytes_of(deletions.keys[i]), *digest);
    return true;
}

static void fill_searches(const struct attempt *attempt, struct peer *peers, size_t count,
                          enum method method, struct names label_names)
{
    for (struct peer *peer = peers; peer < peers + count; peer++) {
        struct containers blocks = {peer->blocks.items, peer->blocks.count};
        if (method == METHOD_LIST)
            peer->request.list = (struct list_request){attempt->scope, blocks, label_names};
        else
            peer->request.survey = (struct survey_request){attempt->scope, blocks};
    }
}

// `*marks` is a digest of the ring, of who answered, and of their marks.
static bool search_ingesters(struct attempt *attempt, enum method method, struct names label_names,
                             struct hash128 *marks, struct error *err)
{
    const struct roster *roster = &attempt->ingesters->roster;
    // Only the answers tell whether there are new deletions. A survey does without them, and a
    // listing takes those of last time, and is repeated if that was wrong.
    uint64_t assumed = 0;
    uint64_t actual;
    uint64_t last_marks = attempt->catalog->last_seal_marks;
    if (method == METHOD_LIST && last_marks && !add_deletions(attempt, last_marks, &assumed, err))
        return false;
    fill_searches(attempt, attempt->peers, roster->member_count, method, label_names);
    if (!call_enough(attempt, method, err))
        return false;
    *marks = (struct hash128){.high = roster->revision};
    for (size_t i = 0; i < roster->member_count; i++) {
        const struct peer *peer = &attempt->peers[i];
        if (!peer->is_asked)
            continue;
        upload_mark mark =
            method == METHOD_LIST ? peer->response.list.mark : peer->response.survey.mark;
        *marks = (struct hash128){hash_mix(marks->low, mark.low), hash_mix(marks->high, mark.high)};
    }
    attempt->catalog->last_seal_marks = marks->high;
    if (!add_deletions(attempt, marks->high, &actual, err))
        return false;
    attempt->should_repeat = method == METHOD_LIST && actual != assumed;
    return !attempt->should_repeat || error_set(err, CODE_UNAVAILABLE, "deletions kept coming");
}

static bool refuse_without_gateway(struct attempt *attempt, const struct peer *gateways,
                                   struct error *err)
{
    if (!attempt->gateways->roster.member_count)
        return error_set(err, CODE_UNAVAILABLE,
                         "the query needs blocks, and no store-gateway runs");
    *err = gateways->call.error;
    return peer_blame(gateways, err);
}

// Any gateway can serve any block. Always picking the same one makes its cache count.
static bool share_blocks(struct attempt *attempt, struct block_list blocks, struct peer *gateways,
                         struct error *err)
{
    size_t count = attempt->gateways->roster.member_count;
    bool is_barred[RING_MAX_MEMBERS];
    for (size_t i = 0; i < count; i++) {
        is_barred[i] = !gateways[i].is_asked;
        gateways[i].is_asked = false;
    }
    for (size_t i = 0; i < blocks.count; i++) {
        struct container block = {blocks.items[i].name, blocks.items[i].size};
        size_t owner;
        if (!ring_owner(attempt->gateways, ring_key(attempt->scope.tenant, bytes_of(block.name), 0),
                        is_barred, &owner))
            return refuse_without_gateway(attempt, gateways, err);
        gateways[owner].is_asked = true;
        if (!VECTOR_PUSH(attempt->arena, &gateways[owner].blocks, block, err))
            return false;
    }
    return true;
}

// The ingesters come first: what has left them by the time they answer is then in the bucket.
static bool search(struct attempt *attempt, enum method method, struct names label_names,
                   struct error *err)
{
    struct hash128 marks;
    struct block_list blocks;
    if (!enlist_all(attempt, err) || !add_expiries(attempt, err) ||
        !search_ingesters(attempt, method, label_names, &marks, err) ||
        !catalog_blocks(attempt->catalog, attempt->scope.tenant, attempt->scope.range, marks,
                        attempt->deadline, attempt->arena, &blocks, err))
        return false;
    struct peer *gateways = attempt->peers + attempt->ingesters->roster.member_count;
    size_t count = attempt->gateways->roster.member_count;
    if (!share_blocks(attempt, blocks, gateways, err))
        return false;
    fill_searches(attempt, gateways, count, method, label_names);
    return call_all(attempt, gateways, count, method, err);
}

bool attempt_list(struct attempt *attempt, struct names label_names, struct error *err)
{
    return search(attempt, METHOD_LIST, label_names, err);
}

bool attempt_seal(struct attempt *attempt, struct error *err)
{
    struct ring_store *store = attempt->options->ingesters;
    return store->refresh(store, attempt->deadline, err) && enlist_all(attempt, err) &&
           call_all(attempt, attempt->peers, attempt->ingesters->roster.member_count, METHOD_SEAL,
                    err);
}

bool attempt_ask(struct attempt *attempt, enum method method, struct error *err)
{
    for (size_t i = 0; i < attempt->peer_count; i++)
        attempt->peers[i].is_asked = attempt->peers[i].shares.count > 0;
    return call_all(attempt, attempt->peers, attempt->peer_count, method, err);
}

static bool list_disputed_records(struct attempt *attempt, struct claim *claims, size_t count,
                                  struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct share share;
        if (claims[i].disputed_cells.count &&
            (!plan_dispute(&claims[i], attempt->arena, &share, err) ||
             !VECTOR_PUSH(attempt->arena, &attempt->peers[claims[i].peer].shares, share, err)))
            return false;
    }
    for (struct peer *peer = attempt->peers; peer < attempt->peers + attempt->peer_count; peer++)
        peer->request.identify = (struct identify_request){attempt->scope, peer_shares(peer)};
    if (!attempt_ask(attempt, METHOD_IDENTIFY, err))
        return false;
    // Backwards, which also leaves every peer without shares again.
    for (size_t i = count; i-- > 0;) {
        struct peer *peer = &attempt->peers[claims[i].peer];
        if (claims[i].disputed_cells.count)
            claims[i].listed = peer->response.identify.records[--peer->shares.count];
    }
    return true;
}

bool attempt_plan(struct attempt *attempt, struct error *err)
{
    struct arena *arena = attempt->arena;
    if (!search(attempt, METHOD_SURVEY, (struct names){0}, err))
        return false;
    VECTOR(struct claim) claims = {0};
    for (size_t i = 0; i < attempt->peer_count; i++) {
        const struct peer *peer = &attempt->peers[i];
        for (size_t j = 0; peer->is_asked && j < peer->response.survey.source_count; j++) {
            struct claim claim = {.source = &peer->response.survey.sources[j], .peer = i};
            if (!VECTOR_PUSH(arena, &claims, claim, err))
                return false;
        }
    }
    if (!plan_cells(claims.items, claims.count, &attempt->scope.removals, arena, err) ||
        !list_disputed_records(attempt, claims.items, claims.count, err) ||
        !plan_records(claims.items, claims.count, arena, err))
        return false;
    for (size_t i = 0; i < claims.count; i++) {
        struct share share;
        if (plan_share(&claims.items[i], &share) &&
            !VECTOR_PUSH(arena, &attempt->peers[claims.items[i].peer].shares, share, err))
            return false;
    }
    return true;
}
