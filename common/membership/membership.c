#include "common/membership/membership.h"

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/membership/snapshot.h"
#include "common/membership/stored.h"

#include <stdlib.h>

// For one call to the registry.
#define CALL_TIMEOUT_NS (3 * NS_PER_SECOND)

// Each edit that loses a race has let another win, so only a crowd makes one fail.
#define MAX_SWAPS 20

struct role_store {
    struct ring_store store;
    struct membership *membership;
};

struct membership {
    struct membership_options options;
    struct role_store stores[ROLE_COUNT];
    atomic_uint_fast64_t last_ticket;
    int64_t heartbeat_due_ns; // By the steady clock. Only the polling thread uses it.

    pthread_mutex_t mutex;
    struct snapshot *current; // NULL before the first read.
};

static void snapshot_leave(struct snapshot **snapshot)
{
    snapshot_unref(*snapshot);
}

static struct snapshot *current_ref(struct membership *membership)
{
    LOCK_SCOPE(&membership->mutex);
    if (membership->current)
        membership->current->reference_count++;
    return membership->current;
}

static uint64_t revision_of(const struct snapshot *snapshot)
{
    return snapshot->view.rings[ROLE_INGESTER].roster.revision;
}

// Reads may end in any order, and the roster must never go back.
static void install(struct membership *membership, struct snapshot *snapshot)
{
    LOCK_SCOPE(&membership->mutex);
    struct snapshot *old = membership->current;
    if (old && (revision_of(snapshot) != revision_of(old) ? revision_of(snapshot) < revision_of(old)
                                                          : snapshot->ticket < old->ticket))
        return;
    snapshot->reference_count++;
    membership->current = snapshot;
    snapshot_unref(old);
}

static struct deadline call_deadline(const struct membership *membership, struct deadline deadline)
{
    return deadline_within(deadline, membership->options.clock, CALL_TIMEOUT_NS);
}

// The caller drops `*out`, even after a failure.
static bool read_snapshot(struct membership *membership, struct deadline deadline,
                          struct snapshot **out, struct error *err)
{
    struct registry *registry = membership->options.registry;
    struct snapshot *snapshot = *out = malloc(sizeof *snapshot);
    if (!snapshot)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the ring");
    *snapshot = (struct snapshot){.reference_count = 1, .ticket = ++membership->last_ticket};
    CLEANUP(snapshot_leave) struct snapshot *before = current_ref(membership);
    struct registry_content content;
    if (!registry->ops->read(registry, call_deadline(membership, deadline), &snapshot->arena,
                             &content, err) ||
        !snapshot_fill(snapshot, &content, before, membership->options.self.member.replication,
                       err))
        return false;
    install(membership, snapshot);
    return true;
}

static bool refresh(struct membership *membership, struct deadline deadline, struct error *err)
{
    CLEANUP(snapshot_leave) struct snapshot *snapshot = NULL;
    return read_snapshot(membership, deadline, &snapshot, err);
}

bool membership_view(struct membership *membership, struct arena *arena, const struct view **out,
                     struct error *err)
{
    struct snapshot *snapshot = current_ref(membership);
    if (!snapshot)
        return error_set(err, CODE_UNAVAILABLE, "the ring has not been read from etcd yet");
    *out = &snapshot->view;
    return arena_defer(arena, snapshot_unref, snapshot, err);
}

static bool store_get(struct ring_store *store, struct arena *arena, const struct ring **out,
                      struct error *err)
{
    struct role_store *own = CONTAINER_OF(store, struct role_store, store);
    const struct view *view;
    if (!membership_view(own->membership, arena, &view, err))
        return false;
    *out = &view->rings[own - own->membership->stores];
    return true;
}

static bool store_refresh(struct ring_store *store, struct deadline deadline, struct error *err)
{
    return refresh(CONTAINER_OF(store, struct role_store, store)->membership, deadline, err);
}

bool membership_create(const struct membership_options *options, struct membership **out,
                       struct error *err)
{
    struct membership *membership = malloc(sizeof *membership);
    if (!membership)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the ring");
    *membership = (struct membership){.options = *options, .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        membership->stores[role] = (struct role_store){{store_get, store_refresh}, membership};
    *out = membership;
    return true;
}

void membership_destroy(struct membership *membership)
{
    if (!membership)
        return;
    snapshot_unref(membership->current);
    pthread_mutex_destroy(&membership->mutex);
    free(membership);
}

struct ring_store *membership_store(struct membership *membership, enum role role)
{
    return &membership->stores[role].store;
}

static bool beat(struct membership *membership, struct deadline deadline, struct error *err)
{
    const struct membership_options *options = &membership->options;
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    int64_t now_ns = clock_steady_ns(options->clock);
    struct bytes presence;
    if (now_ns < membership->heartbeat_due_ns)
        return true;
    if (options->self.roles &&
        (!presence_encode(&options->self, &scratch, &presence, err) ||
         !options->registry->ops->announce(options->registry, presence,
                                           call_deadline(membership, deadline), err)))
        return false;
    membership->heartbeat_due_ns = now_ns + options->heartbeat_ns;
    return true;
}

bool membership_poll(struct membership *membership, struct deadline deadline, struct error *err)
{
    return beat(membership, deadline, err) && refresh(membership, deadline, err);
}

bool membership_await(struct membership *membership, struct deadline deadline, struct error *err)
{
    struct registry *registry = membership->options.registry;
    struct clock *clock = membership->options.clock;
    CLEANUP(snapshot_leave) struct snapshot *current = current_ref(membership);
    ASSERT(current);
    deadline =
        deadline_within(deadline, clock, membership->heartbeat_due_ns - clock_steady_ns(clock));
    return registry->ops->watch(registry, current->version, deadline, err) ||
           err->code == CODE_DEADLINE_EXCEEDED;
}

void membership_withdraw(struct membership *membership, struct deadline deadline)
{
    struct registry *registry = membership->options.registry;
    registry->ops->withdraw(registry, call_deadline(membership, deadline));
}

static void drop_mended_losses(struct roster *roster)
{
    uint64_t flushed = UINT64_MAX;
    for (size_t i = 0; i < roster->member_count; i++)
        flushed = MIN(flushed, roster->members[i].flushed_revision);
    size_t kept = 0;
    for (size_t i = 0; i < roster->loss_count; i++) {
        if (roster->losses[i].revision > flushed)
            roster->losses[kept++] = roster->losses[i];
    }
    roster->loss_count = kept;
}

static bool try_edit(struct membership *membership, roster_edit *edit, void *context,
                     struct deadline deadline, struct error *err)
{
    struct registry *registry = membership->options.registry;
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    CLEANUP(snapshot_leave) struct snapshot *snapshot = NULL;
    struct roster roster;
    struct bytes encoded;
    if (!read_snapshot(membership, deadline, &snapshot, err) ||
        !roster_decode(snapshot->roster, &scratch, &roster, err))
        return false;
    roster_mark_silent(&snapshot->view, &roster);
    roster.revision++;
    if (edit && !edit(context, &snapshot->view, &roster, err))
        return false;
    drop_mended_losses(&roster);
    return roster_encode(&roster, &scratch, &encoded, err) &&
           registry->ops->swap(registry, snapshot->roster_version, encoded,
                               call_deadline(membership, deadline), err);
}

bool membership_edit(struct membership *membership, roster_edit *edit, void *context,
                     struct deadline deadline, struct error *err)
{
    for (int tries = 1; !try_edit(membership, edit, context, deadline, err); tries++) {
        if (err->code != CODE_ABORTED || tries == MAX_SWAPS)
            return false;
    }
    return refresh(membership, deadline, err);
}

void roster_remove(struct roster *roster, struct ring_member *member)
{
    *member = roster->members[--roster->member_count];
}

void roster_lose(struct roster *roster, struct ring_member *member)
{
    roster->losses[roster->loss_count++] =
        (struct ring_loss){member->id, member->zone, roster->revision};
    roster_remove(roster, member);
}

static bool forget(void *id, const struct view *view, struct roster *roster, struct error *err)
{
    (void)view;
    for (size_t i = 0; i < roster->member_count; i++) {
        if (strcmp(roster->members[i].id, id) != 0)
            continue;
        if (!roster->members[i].is_silent)
            return error_set(err, CODE_FAILED_PRECONDITION,
                             "its lease has not run out; a running ingester leaves by "
                             "POST /ingester/shutdown");
        roster_lose(roster, &roster->members[i]);
        return true;
    }
    return error_set(err, CODE_NOT_FOUND, "it is not in the ring");
}

bool membership_forget(struct membership *membership, const char *id, struct deadline deadline,
                       struct error *err)
{
    if (!membership_edit(membership, forget, (void *)id, deadline, err))
        return error_wrap(err, "forget ingester %s", id);
    log_write(LOG_WARN, "forgot ingester %s", id);
    return true;
}
