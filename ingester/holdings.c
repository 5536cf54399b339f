// The heads and spooled blocks of an ingester, as queries find them.
#include "common/base/lock.h"
#include "ingester/state.h"

// How long a surveyed holding outlasts its retirement. A query that takes longer plans again.
#define PIN_NS (10 * NS_PER_SECOND)

static bool holding_create(struct ingester *ingester, uint64_t generation, struct holding **out,
                           struct error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return error_set(err, CODE_UNAVAILABLE, "no memory to hold a head or block");
    **out = (struct holding){.ingester = ingester,
                             .generation = generation,
                             .state = HOLDING_SEALED,
                             .opened_ns = clock_steady_ns(ingester->options.clock)};
    return true;
}

bool holding_create_head(struct ingester *ingester, uint64_t generation, struct holding **out,
                         struct error *err)
{
    const struct ingester_options *options = &ingester->options;
    if (!holding_create(ingester, generation, out, err))
        return false;
    if (head_create(generation, clock_random(options->clock), options->wal, &ingester->allotments,
                    &(*out)->head, err))
        return true;
    holding_destroy(*out);
    return false;
}

bool holding_create_block(struct ingester *ingester, uint64_t generation, struct bytes tenant,
                          const struct block_meta *block, struct holding **out, struct error *err)
{
    ASSERT(tenant.size <= TENANT_MAX_BYTES);
    if (!holding_create(ingester, generation, out, err))
        return false;
    memcpy((*out)->tenant, tenant.data, tenant.size);
    (*out)->block = *block;
    return true;
}

void holding_destroy(struct holding *holding)
{
    head_destroy(holding->head);
    free(holding);
}

uint64_t *upload_counter_locked(struct ingester *ingester, const char *tenant)
{
    return &ingester->upload_counts[hash64(bytes_of(tenant), 0) % UPLOAD_COUNTER_COUNT];
}

static void start_reading_locked(struct holding *holding)
{
    holding->reader_count++;
    holding->pinned_until_ns = clock_steady_ns(holding->ingester->options.clock) + PIN_NS;
}

static void stop_reading(void *subject)
{
    struct holding *holding = subject;
    LOCK_SCOPE(&holding->ingester->mutex);
    holding->reader_count--;
}

static struct block_shelf spool_shelf(const struct ingester *ingester)
{
    return (struct block_shelf){ingester->options.spool, ingester->options.cache};
}

typedef VECTOR(struct holding *) holding_list;

// Takes the holdings and the mark in one step, so that a block is in the list or has moved the
// mark. The caller stops reading whatever is in `*out`, even after a failure.
static bool start_search(struct ingester *ingester, const struct scope *scope, struct arena *arena,
                         holding_list *out, upload_mark *mark, struct error *err)
{
    LOCK_SCOPE(&ingester->mutex);
    *mark = ingester->run_id;
    mark->low += *upload_counter_locked(ingester, scope->tenant);
    mark->high += ingester->seal_count;
    for (struct holding *holding = TAILQ_FIRST(&ingester->holdings); holding;
         holding = TAILQ_NEXT(holding, link)) {
        bool may_match = holding->head || (strcmp(holding->tenant, scope->tenant) == 0 &&
                                           time_range_overlaps(holding->block.range, scope->range));
        if (holding->state == HOLDING_RETIRED || !may_match)
            continue;
        if (!VECTOR_PUSH(arena, out, holding, err))
            return false;
        start_reading_locked(holding);
    }
    return true;
}

static bool search_holdings(struct holder *holder, const struct search *search,
                            struct partition_visitor visitor, upload_mark *mark, struct error *err)
{
    struct ingester *ingester = CONTAINER_OF(holder, struct ingester, holder);
    CLEANUP(arena_release) struct arena scratch = arena_init(search->budget);
    holding_list holdings = {0};
    bool ok = start_search(ingester, search->scope, &scratch, &holdings, mark, err);
    for (size_t i = 0; i < holdings.count; i++) {
        struct holding *holding = holdings.items[i];
        struct container block = {holding->block.name, holding->block.size};
        ok = ok &&
             (holding->head ? head_search(holding->head, search, visitor, err)
                            : block_search(spool_shelf(ingester), block, search, visitor, err));
        stop_reading(holding);
    }
    return ok;
}

static struct holding *start_reading_named(struct ingester *ingester, const char *name)
{
    LOCK_SCOPE(&ingester->mutex);
    for (struct holding *holding = TAILQ_FIRST(&ingester->holdings); holding;
         holding = TAILQ_NEXT(holding, link)) {
        if (strcmp(name, holding->head ? head_name(holding->head) : holding->block.name) == 0) {
            start_reading_locked(holding);
            return holding;
        }
    }
    return NULL;
}

static bool open_source(struct holder *holder, const char *tenant, const struct source_id *source,
                        struct deadline deadline, struct arena *arena, struct partition **out,
                        struct error *err)
{
    struct ingester *ingester = CONTAINER_OF(holder, struct ingester, holder);
    struct holding *holding = start_reading_named(ingester, source->container.name);
    if (!holding)
        return error_set(err, CODE_NOT_FOUND, "%s has left the ingester", source->container.name);
    if (!arena_defer(arena, stop_reading, holding, err))
        return false;
    return holding->head
               ? head_open(holding->head, tenant, source, deadline, arena, out, err)
               : block_open(spool_shelf(ingester), tenant, source, deadline, arena, out, err);
}

const struct holder_ops ingester_holder_ops = {search_holdings, open_source};
