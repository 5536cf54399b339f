#include "tests/fuzz/store.h"

void store_deliver(struct store *store, struct call *call)
{
    struct endpoint *endpoint = call->service == SERVICE_INGESTER
                                    ? ingester_endpoint(store->ingester)
                                    : &store->gateway.endpoint;
    endpoint->serve(endpoint, call);
}

static void carry(struct transport *transport, struct call *call)
{
    struct store *store = CONTAINER_OF(transport, struct store, transport);
    store->carry(store, call);
}

bool store_restart(struct store *store, struct error *err)
{
    const struct ingester_options options = {.max_head_age_ns = NS_PER_HOUR,
                                             .wal = &store->wal.wal,
                                             .spool = &store->spool.bucket,
                                             .bucket = &store->bucket.bucket,
                                             .cache = store->cache,
                                             .budget = &store->heads,
                                             .tasks = &store->tasks.tasks,
                                             .clock = &store->clock.clock};
    fake_tasks_drain(&store->tasks);
    ingester_destroy(store->ingester);
    store->ingester = NULL;
    return ingester_create(&options, &store->ingester, err);
}

struct store *store_create(void)
{
    static const struct transport_ops transport_ops = {.call = carry};
    static const char *const member = "only";
    struct error err;
    struct store *store = malloc(sizeof *store);
    EXPECT(store);
    *store = (struct store){.clock = fake_clock_init(1),
                            .tasks = fake_tasks_init(),
                            .wal = fake_wal_init(),
                            .spool = fake_bucket_init(NO_FAULT),
                            .bucket = fake_bucket_init(NO_FAULT),
                            .heads = {.name = "recent profiles", .limit_bytes = 256 * MIB},
                            .requests = {.name = "requests", .limit_bytes = 64 * MIB},
                            .cached = {.name = "the cache", .limit_bytes = 4 * MIB},
                            .transport = {&transport_ops},
                            .carry = store_deliver};
    struct limits limits = limits_default();
    limits.retention_period_ns = 0;
    limits.max_profile_size_bytes = MIB;
    limits.ingestion_body_limit_bytes = MIB;
    EXPECT_OK(overrides_create(&limits, &store->overrides, &err));
    EXPECT_OK(cache_create(&store->cached, &store->cache, &err));
    EXPECT_OK(ring_store_fixed(&member, 1, &store->arena, &store->ring, &err));
    EXPECT_OK(store_restart(store, &err));
    store->gateway = gateway_init((struct block_shelf){&store->bucket.bucket, store->cache},
                                  &store->tasks.tasks);
    const struct engine_options options = {.ingesters = store->ring,
                                           .gateways = store->ring,
                                           .transport = &store->transport,
                                           .overrides = store->overrides,
                                           .bucket = &store->bucket.bucket,
                                           .cache = store->cache,
                                           .tasks = &store->tasks.tasks,
                                           .clock = &store->clock.clock};
    EXPECT_OK(engine_create(&options, &store->engine, &err));
    return store;
}

void store_destroy(struct store **subject)
{
    struct store *store = *subject;
    if (!store)
        return;
    fake_tasks_drain(&store->tasks);
    engine_destroy(store->engine);
    ingester_destroy(store->ingester);
    cache_destroy(store->cache);
    overrides_destroy(store->overrides);
    fake_wal_release(&store->wal);
    fake_bucket_release(&store->spool);
    fake_bucket_release(&store->bucket);
    arena_release(&store->arena);
    EXPECT_EQ(store->heads.used_bytes + store->requests.used_bytes + store->cached.used_bytes, 0);
    free(store);
    *subject = NULL;
}
