#include "common/etcd/api.pb-c.h"
#include "common/etcd/session.h"
#include "common/rpc/codec.h"

#include <inttypes.h>

#define ASCENDING 1
#define BY_CREATION 2
#define CHANGED_REVISION 2

struct etcd {
    struct registry registry;
    struct session session;
    const char *folder;     // Every key starts with it,
    const char *folder_end; // and so is below this.
    const char *roster_key;
    const char *presence_folder;
    int64_t lease; // 0 unless our presence has been put under one.
};

static struct etcd *etcd_of(struct registry *registry)
{
    return CONTAINER_OF(registry, struct etcd, registry);
}

static ProtobufCBinaryData data_of(struct bytes value)
{
    return (ProtobufCBinaryData){value.size, (uint8_t *)value.data};
}

static struct caller_request unary(const char *path, const ProtobufCMessage *message)
{
    return (struct caller_request){.path = path, .message = message};
}

static bool etcd_read(struct registry *registry, struct deadline deadline, struct arena *arena,
                      struct registry_content *out, struct error *err)
{
    struct etcd *etcd = etcd_of(registry);
    Etcd__Range range = ETCD__RANGE__INIT;
    range.first_key = data_of(bytes_of(etcd->folder));
    range.end_key = data_of(bytes_of(etcd->folder_end));
    range.order = ASCENDING;
    range.sort_by = BY_CREATION;
    const Etcd__RangeReply *reply;
    if (!session_call(&etcd->session, unary("/etcdserverpb.KV/Range", &range.base),
                      &etcd__range_reply__descriptor, deadline, arena, (void *)&reply, err))
        return false;
    struct bytes *presences = ARENA_ARRAY(arena, struct bytes, reply->n_entries, err);
    *out = (struct registry_content){.presences = presences,
                                     .version = reply->header ? reply->header->revision : 0};
    for (size_t i = 0; presences && i < reply->n_entries; i++) {
        const Etcd__Entry *entry = reply->entries[i];
        struct bytes key = {entry->key.data, entry->key.len};
        struct bytes value = {entry->value.data, entry->value.len};
        if (bytes_equal(key, bytes_of(etcd->roster_key))) {
            out->roster = value;
            out->roster_version = entry->changed_revision;
        } else if (bytes_has_prefix(key, bytes_of(etcd->presence_folder))) {
            presences[out->presence_count++] = value;
        }
    }
    return presences != NULL;
}

static bool etcd_swap(struct registry *registry, int64_t roster_version, struct bytes roster,
                      struct deadline deadline, struct error *err)
{
    struct etcd *etcd = etcd_of(registry);
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    Etcd__Put put = ETCD__PUT__INIT;
    put.key = data_of(bytes_of(etcd->roster_key));
    put.value = data_of(roster);
    Etcd__Condition condition = ETCD__CONDITION__INIT;
    condition.property = CHANGED_REVISION;
    condition.key = put.key;
    condition.value_case = ETCD__CONDITION__VALUE_CHANGED_REVISION;
    condition.changed_revision = roster_version;
    Etcd__Step step = ETCD__STEP__INIT;
    step.put = &put;
    Etcd__Transaction transaction = ETCD__TRANSACTION__INIT;
    transaction.condition = &condition;
    transaction.then = &step;
    const Etcd__TransactionReply *reply;
    return session_call(&etcd->session, unary("/etcdserverpb.KV/Txn", &transaction.base),
                        &etcd__transaction_reply__descriptor, deadline, &scratch, (void *)&reply,
                        err) &&
           (reply->held || error_set(err, CODE_ABORTED, "others kept changing the ring"));
}

static bool is_any(struct bytes reply)
{
    (void)reply;
    return true;
}

static bool renew_lease(struct etcd *etcd, struct deadline deadline, struct arena *scratch,
                        struct error *err)
{
    Etcd__Lease lease = ETCD__LEASE__INIT;
    lease.id = etcd->lease;
    const struct caller_request request = {"/etcdserverpb.Lease/LeaseKeepAlive",
                                           .message = &lease.base, .is_last = is_any};
    const Etcd__LeaseReply *reply;
    if (!session_call(&etcd->session, request, &etcd__lease_reply__descriptor, deadline, scratch,
                      (void *)&reply, err))
        return false;
    if (reply->seconds <= 0)
        etcd->lease = 0;
    return true;
}

static bool put_under_new_lease(struct etcd *etcd, struct bytes presence, struct deadline deadline,
                                struct arena *scratch, struct error *err)
{
    Etcd__Grant grant = ETCD__GRANT__INIT;
    grant.seconds = (etcd->session.options.lease_ns - 1) / NS_PER_SECOND + 1;
    const Etcd__LeaseReply *lease;
    if (!session_call(&etcd->session, unary("/etcdserverpb.Lease/LeaseGrant", &grant.base),
                      &etcd__lease_reply__descriptor, deadline, scratch, (void *)&lease, err))
        return false;
    const char *key =
        arena_printf(scratch, err, "%s%016" PRIx64, etcd->presence_folder, (uint64_t)lease->id);
    Etcd__Put put = ETCD__PUT__INIT;
    put.key = data_of(bytes_of(key));
    put.value = data_of(presence);
    put.lease = lease->id;
    const Etcd__Ignored *reply;
    if (!key || !session_call(&etcd->session, unary("/etcdserverpb.KV/Put", &put.base),
                              &etcd__ignored__descriptor, deadline, scratch, (void *)&reply, err))
        return false;
    etcd->lease = lease->id;
    return true;
}

static bool etcd_announce(struct registry *registry, struct bytes presence,
                          struct deadline deadline, struct error *err)
{
    struct etcd *etcd = etcd_of(registry);
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    return (!etcd->lease || renew_lease(etcd, deadline, &scratch, err)) &&
           (etcd->lease || put_under_new_lease(etcd, presence, deadline, &scratch, err));
}

static void etcd_withdraw(struct registry *registry, struct deadline deadline)
{
    struct etcd *etcd = etcd_of(registry);
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    Etcd__Lease lease = ETCD__LEASE__INIT;
    lease.id = etcd->lease;
    const Etcd__Ignored *reply;
    struct error err;
    if (etcd->lease &&
        session_call(&etcd->session, unary("/etcdserverpb.Lease/LeaseRevoke", &lease.base),
                     &etcd__ignored__descriptor, deadline, &scratch, (void *)&reply, &err))
        etcd->lease = 0;
}

// The first reply only says that the watch has begun.
static bool is_news(struct bytes encoded)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    ProtobufCMessage *message;
    if (!codec_decode(CODEC_PROTO, &etcd__watch_reply__descriptor, encoded, &scratch, &message,
                      &(struct error){0}))
        return true;
    const Etcd__WatchReply *reply = (const Etcd__WatchReply *)message;
    return reply->has_ended || reply->n_changes;
}

static bool etcd_watch(struct registry *registry, int64_t version, struct deadline deadline,
                       struct error *err)
{
    struct etcd *etcd = etcd_of(registry);
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    Etcd__WatchedRange range = ETCD__WATCHED_RANGE__INIT;
    range.first_key = data_of(bytes_of(etcd->folder));
    range.end_key = data_of(bytes_of(etcd->folder_end));
    range.first_revision = version + 1;
    Etcd__Watch watch = ETCD__WATCH__INIT;
    watch.range = &range;
    const struct caller_request request = {"/etcdserverpb.Watch/Watch", .message = &watch.base,
                                           .is_last = is_news, .may_be_silent = true};
    const Etcd__WatchReply *reply;
    return session_call(&etcd->session, request, &etcd__watch_reply__descriptor, deadline, &scratch,
                        (void *)&reply, err) &&
           (!reply->has_ended ||
            error_set(err, CODE_UNAVAILABLE, "etcd ended the watch: %.*s",
                      BYTES_ARG(((struct bytes){reply->reason.data, reply->reason.len}))));
}

static bool name_keys(struct etcd *etcd, const char *prefix, struct error *err)
{
    struct arena *arena = &etcd->session.arena;
    return (etcd->folder = arena_printf(arena, err, "%skiln/", prefix)) &&
           (etcd->folder_end = arena_printf(arena, err, "%skiln%c", prefix, '/' + 1)) &&
           (etcd->roster_key = arena_printf(arena, err, "%sroster", etcd->folder)) &&
           (etcd->presence_folder = arena_printf(arena, err, "%spresent/", etcd->folder));
}

bool etcd_create(const struct etcd_options *options, struct registry **out, struct error *err)
{
    static const struct registry_ops ops = {etcd_read, etcd_swap, etcd_announce, etcd_withdraw,
                                            etcd_watch};
    struct etcd *etcd = malloc(sizeof *etcd);
    if (!etcd)
        return error_set(err, CODE_UNAVAILABLE, "no memory for etcd's client");
    *etcd = (struct etcd){.registry = {&ops}};
    if (!session_init(&etcd->session, options, err) || !name_keys(etcd, options->prefix, err)) {
        etcd_destroy(&etcd->registry);
        return false;
    }
    *out = &etcd->registry;
    return true;
}

void etcd_destroy(struct registry *registry)
{
    if (!registry)
        return;
    session_release(&etcd_of(registry)->session);
    free(etcd_of(registry));
}
