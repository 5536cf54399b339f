#include "common/membership/stored.h"

#include "common/membership/stored.pb-c.h"
#include "common/message/message.h"
#include "common/rpc/codec.h"

#define FORMAT_VERSION 1

static bool check_version(uint32_t version, struct error *err)
{
    return version == FORMAT_VERSION ||
           error_set(err, version ? CODE_UNIMPLEMENTED : CODE_DATA_LOSS,
                     "it has format %u, and this kiln reads format %d", version, FORMAT_VERSION);
}

static Stored__Member store_member(const struct ring_member *member)
{
    Stored__Member stored = STORED__MEMBER__INIT;
    stored.id = (char *)member->id;
    stored.address = (char *)member->address;
    stored.zone = (char *)member->zone;
    stored.token_count = member->token_count;
    stored.disk = member->disk;
    stored.state = member->state;
    stored.replication_factor = member->replication.factor;
    stored.is_zone_aware = member->replication.is_zone_aware;
    stored.flushed_revision = member->flushed_revision;
    return stored;
}

static bool load_member(const Stored__Member *stored, struct ring_member *out, struct error *err)
{
    if (!stored || !stored->token_count || stored->token_count > RING_MAX_TOKENS ||
        stored->state > RING_LEAVING || !stored->replication_factor ||
        stored->replication_factor > RING_MAX_REPLICAS)
        return error_set(err, CODE_DATA_LOSS, "a member has a value that is out of range");
    *out = (struct ring_member){.id = stored->id,
                                .address = stored->address,
                                .zone = stored->zone,
                                .token_count = stored->token_count,
                                .disk = stored->disk,
                                .state = stored->state,
                                .replication = {stored->replication_factor, stored->is_zone_aware},
                                .flushed_revision = stored->flushed_revision};
    return true;
}

bool roster_encode(const struct roster *roster, struct arena *arena, struct bytes *out,
                   struct error *err)
{
    if (roster->member_count > RING_MAX_MEMBERS || roster->loss_count > RING_MAX_MEMBERS)
        return error_set(err, CODE_FAILED_PRECONDITION, "a ring holds at most %d ingesters",
                         RING_MAX_MEMBERS);
    Stored__Roster stored = STORED__ROSTER__INIT;
    stored.format_version = FORMAT_VERSION;
    stored.revision = roster->revision;
    stored.n_members = roster->member_count;
    stored.members = MESSAGE_ARRAY(arena, stored__member, stored.n_members, err);
    stored.n_losses = roster->loss_count;
    stored.losses = MESSAGE_ARRAY(arena, stored__loss, stored.n_losses, err);
    if (!stored.members || !stored.losses)
        return false;
    for (size_t i = 0; i < roster->member_count; i++)
        *stored.members[i] = store_member(&roster->members[i]);
    for (size_t i = 0; i < roster->loss_count; i++) {
        stored.losses[i]->id = (char *)roster->losses[i].id;
        stored.losses[i]->zone = (char *)roster->losses[i].zone;
        stored.losses[i]->revision = roster->losses[i].revision;
    }
    return message_pack(&stored.base, arena, out, err);
}

bool roster_decode(struct bytes input, struct arena *arena, struct roster *out, struct error *err)
{
    ProtobufCMessage *message;
    if (!codec_decode(CODEC_PROTO, &stored__roster__descriptor, input, arena, &message, err))
        return false;
    const Stored__Roster *stored = (const Stored__Roster *)message;
    if (input.size && !check_version(stored->format_version, err))
        return false;
    if (stored->n_members > RING_MAX_MEMBERS || stored->n_losses > RING_MAX_MEMBERS)
        return error_set(err, CODE_DATA_LOSS, "it has over %d members", RING_MAX_MEMBERS);
    *out = (struct roster){
        .revision = MAX(stored->revision, 1),
        .members = ARENA_ARRAY(arena, struct ring_member, stored->n_members + 1, err),
        .member_count = stored->n_members,
        .losses = ARENA_ARRAY(arena, struct ring_loss, stored->n_losses + 1, err),
        .loss_count = stored->n_losses};
    if (!out->members || !out->losses)
        return false;
    for (size_t i = 0; i < stored->n_losses; i++) {
        const Stored__Loss *loss = stored->losses[i];
        out->losses[i] = (struct ring_loss){loss->id, loss->zone, loss->revision};
    }
    for (size_t i = 0; i < stored->n_members; i++) {
        if (!load_member(stored->members[i], &out->members[i], err))
            return false;
    }
    return true;
}

bool presence_encode(const struct presence *presence, struct arena *arena, struct bytes *out,
                     struct error *err)
{
    Stored__Member member = store_member(&presence->member);
    Stored__Presence stored = STORED__PRESENCE__INIT;
    stored.format_version = FORMAT_VERSION;
    stored.member = &member;
    stored.roles = presence->roles;
    return message_pack(&stored.base, arena, out, err);
}

bool presence_decode(struct bytes input, struct arena *arena, struct presence *out,
                     struct error *err)
{
    ProtobufCMessage *message;
    if (!codec_decode(CODEC_PROTO, &stored__presence__descriptor, input, arena, &message, err))
        return false;
    const Stored__Presence *stored = (const Stored__Presence *)message;
    out->roles = stored->roles;
    return check_version(stored->format_version, err) &&
           load_member(stored->member, &out->member, err);
}
