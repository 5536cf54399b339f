#include "common/membership/snapshot.h"

#include "common/membership/stored.h"

#include <stdlib.h>

void snapshot_unref(void *subject)
{
    struct snapshot *snapshot = subject;
    if (!snapshot || atomic_fetch_sub(&snapshot->reference_count, 1) != 1)
        return;
    arena_release(&snapshot->arena);
    free(snapshot);
}

static bool has_role(const struct presence *presence, enum role role)
{
    return presence->roles >> role & 1;
}

void roster_mark_silent(const struct view *view, struct roster *roster)
{
    for (size_t i = 0; i < roster->member_count; i++) {
        struct ring_member *member = &roster->members[i];
        member->is_silent = true;
        for (size_t j = 0; j < view->presence_count; j++) {
            const struct presence *presence = &view->presences[j];
            if (has_role(presence, ROLE_INGESTER) && presence->member.disk == member->disk)
                member->is_silent = false;
        }
    }
}

static bool copy_silent(const struct ring_member *member, struct arena *arena,
                        struct ring_member *out, struct error *err)
{
    *out = *member;
    out->is_silent = true;
    return (out->id = arena_string(arena, bytes_of(member->id), err)) &&
           (out->address = arena_string(arena, bytes_of(member->address), err)) &&
           (out->zone = arena_string(arena, bytes_of(member->zone), err));
}

// A registry that comes back may let every lease run out at once. So a ring that would be empty
// keeps the members that it had.
static bool gather(const struct view *view, const struct view *before, enum role role,
                   struct arena *arena, struct roster *out, struct error *err)
{
    struct roster old = before ? before->rings[role].roster : (struct roster){0};
    *out = (struct roster){.revision = 1};
    out->members =
        ARENA_ARRAY(arena, struct ring_member, MAX(view->presence_count, old.member_count), err);
    if (!out->members)
        return false;
    for (size_t i = 0; i < view->presence_count && out->member_count < RING_MAX_MEMBERS; i++) {
        if (!has_role(&view->presences[i], role))
            continue;
        // After a restart the old lease lingers, and the newer presence stands.
        size_t place = 0;
        while (place < out->member_count &&
               strcmp(out->members[place].id, view->presences[i].member.id) != 0)
            place++;
        out->members[place] = view->presences[i].member;
        out->member_count = MAX(out->member_count, place + 1);
    }
    for (size_t i = out->member_count ? old.member_count : 0; i < old.member_count; i++) {
        if (!copy_silent(&old.members[i], arena, &out->members[out->member_count++], err))
            return false;
    }
    return true;
}

static bool decode_presences(const struct registry_content *content, struct arena *arena,
                             struct view *view, struct error *err)
{
    struct presence *presences = ARENA_ARRAY(arena, struct presence, content->presence_count, err);
    if (!presences)
        return false;
    view->presences = presences;
    for (size_t i = 0; i < content->presence_count; i++) {
        // One that cannot be read counts as silent, which is always safe.
        struct error unread;
        view->presence_count += presence_decode(content->presences[i], arena,
                                                &presences[view->presence_count], &unread);
    }
    return true;
}

bool snapshot_fill(struct snapshot *snapshot, const struct registry_content *content,
                   const struct snapshot *before, struct replication own, struct error *err)
{
    struct arena *arena = &snapshot->arena;
    struct view *view = &snapshot->view;
    struct roster rosters[ROLE_COUNT];
    snapshot->roster = content->roster;
    snapshot->roster_version = content->roster_version;
    snapshot->version = content->version;
    if (!roster_decode(content->roster, arena, &rosters[ROLE_INGESTER], err))
        return error_wrap(err, "the ring");
    view->is_roster_lost = before && rosters[ROLE_INGESTER].revision <
                                         before->view.rings[ROLE_INGESTER].roster.revision;
    if (view->is_roster_lost &&
        (!arena_copy(arena, before->roster, &snapshot->roster, err) ||
         !roster_decode(snapshot->roster, arena, &rosters[ROLE_INGESTER], err)))
        return false;
    if (!decode_presences(content, arena, view, err))
        return false;
    roster_mark_silent(view, &rosters[ROLE_INGESTER]);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        if ((role != ROLE_INGESTER &&
             !gather(view, before ? &before->view : NULL, role, arena, &rosters[role], err)) ||
            !ring_build(rosters[role], own, arena, &view->rings[role], err))
            return false;
    }
    return true;
}
