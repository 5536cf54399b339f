#include "common/membership/stored.h"

#include "common/base/writer.h"
#include "tests/unit/support/test.h"

// A roster as format 1 has it. These bytes never change.
#define FIRST_FORMAT                                                                               \
    "\x08\x01\x10\x09\x1a\x22\x0a\x01\x61\x12\x03\x68\x3a\x31\x1a\x04\x65\x61\x73\x74\x20\x80"     \
    "\x01\x29\x4d\x00\x00\x00\x00\x00\x00\x00\x30\x02\x38\x03\x40\x01\x48\x04\x22\x0b\x0a\x01"     \
    "\x62\x12\x04\x77\x65\x73\x74\x18\x08"

TEST(a_roster_of_the_first_format_is_read_whole)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct roster roster;
    EXPECT_OK(roster_decode(BYTES(FIRST_FORMAT), &arena, &roster, &err));
    EXPECT(roster.revision == 9 && roster.member_count == 1 && roster.loss_count == 1);
    const struct ring_member *member = roster.members;
    EXPECT_BYTES(bytes_of(member->id), "a");
    EXPECT_BYTES(bytes_of(member->address), "h:1");
    EXPECT_BYTES(bytes_of(member->zone), "east");
    EXPECT(member->token_count == 128 && member->disk == 77 && member->state == RING_LEAVING);
    EXPECT(member->replication.factor == 3 && member->replication.is_zone_aware);
    EXPECT(member->flushed_revision == 4 && roster.losses->revision == 8);
    EXPECT_BYTES(bytes_of(roster.losses->zone), "west");
    struct bytes again;
    EXPECT_OK(roster_encode(&roster, &arena, &again, &err));
    EXPECT(bytes_equal(again, BYTES(FIRST_FORMAT)));
}

TEST(a_newer_format_is_refused_and_a_newer_field_is_not)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct roster roster;
    EXPECT_OK(roster_decode(BYTES(FIRST_FORMAT "\x78\x01"), &arena, &roster, &err));
    EXPECT_ERROR(roster_decode(BYTES(FIRST_FORMAT "\x08\x02"), &arena, &roster, &err),
                 CODE_UNIMPLEMENTED, "it has format 2, and this kiln reads format 1");
    struct presence presence;
    EXPECT_ERROR(presence_decode(BYTES("\x08\x02"), &arena, &presence, &err), CODE_UNIMPLEMENTED,
                 "it has format 2, and this kiln reads format 1");
}

TEST(a_damaged_roster_is_refused_or_makes_a_ring)
{
    uint8_t damaged[] = FIRST_FORMAT;
    size_t refusal_count = 0;
    for (size_t bit = 0; bit < 8 * (sizeof damaged - 1); bit++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct error err;
        struct roster roster;
        struct ring ring;
        damaged[bit / 8] ^= (uint8_t)(1 << bit % 8);
        if (roster_decode((struct bytes){damaged, sizeof damaged - 1}, &arena, &roster, &err))
            EXPECT_OK(ring_build(roster, (struct replication){.factor = 1}, &arena, &ring, &err));
        else
            refusal_count++;
        damaged[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    EXPECT(refusal_count > 0);
}

TEST(a_roster_past_the_limit_is_neither_written_nor_read)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct writer writer = writer_init(&arena, &err);
    for (size_t i = 0; i <= RING_MAX_MEMBERS; i++)
        writer_bytes(&writer, BYTES(FIRST_FORMAT));
    struct bytes stored;
    EXPECT_OK(writer_finish(&writer, &stored));
    struct roster roster;
    EXPECT_ERROR(roster_decode(stored, &arena, &roster, &err), CODE_DATA_LOSS, "over 1000 members");
    static struct ring_member members[RING_MAX_MEMBERS + 1];
    roster = (struct roster){.members = members, .member_count = COUNT_OF(members)};
    EXPECT_ERROR(roster_encode(&roster, &arena, &stored, &err), CODE_FAILED_PRECONDITION,
                 "at most 1000 ingesters");
}
