#include "common/network/wire.h"
#include "common/rpc/codec.h"
#include "tests/unit/store/profiles.h"
#include "tests/unit/support/test.h"

// A request for a timeline, as version 1 sends it. These bytes never change.
#define FIRST_VERSION                                                                              \
    "\x08\x01\x10\x01\x18\x07\x21\x4d\x00\x00\x00\x00\x00\x00\x00\x28\x09\x32\x04\x74\x65\x61"     \
    "\x6d\x3a\x12\x0a\x0c\x0a\x03\x70\x6f\x64\x10\x02\x1a\x03\x61\x2e\x2a\x10\x05\x18\x06\x42"     \
    "\x02\x20\x03\x4a\x0d\x0a\x05\x0a\x01\x78\x10\x01\x10\x01\x18\x02\x20\x04\x52\x1f\x0a\x01"     \
    "\x62\x10\x0a\x18\x02\x20\x03\x2a\x02\x07\x08\x32\x10\x01\x00\x00\x00\x00\x00\x00\x00\x02"     \
    "\x00\x00\x00\x00\x00\x00\x00\x5a\x03\x70\x6f\x64\x62\x04\x6d\x61\x69\x6e\x72\x08\x31\x32"     \
    "\x33\x34\x35\x36\x37\x38\x90\x01\x01\x98\x01\xe8\x07"

static bool read_call(struct bytes message, struct call *call, struct error *err)
{
    ProtobufCMessage *request;
    return wire_decode(&wire__request__descriptor, message, call->arena, &request, err) &&
           wire_read_request((const Wire__Request *)request, call, err);
}

TEST(a_request_of_the_first_version_is_read_whole_and_written_alike)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct call call = {.arena = &arena};
    EXPECT_OK(read_call(BYTES(FIRST_VERSION), &call, &err));
    EXPECT(call.service == SERVICE_STORE_GATEWAY && call.method == METHOD_TIMELINE);
    EXPECT(call.recipient == 77 && call.ring_revision == 9);
    const struct timeline_request *request = call.request;
    EXPECT_EQ(request->scope.selector->matchers.items[0].kind, MATCH_REGEX);
    EXPECT_EQ(request->scope.removals.expiries[0].keep_from_ns, 3);
    EXPECT_EQ(request->scope.removals.deletions[0].requested_ns, 4);
    EXPECT_EQ(request->shares.items[0].skipped_cells.items[1], 8);
    EXPECT_EQ(request->shares.items[0].skipped_records.items[0].high, 2);
    EXPECT_EQ(request->filter.span_ids.count, 1);
    EXPECT_EQ(request->shape.step_ms, 1000);

    Wire__Request put;
    struct writer writer = writer_init(&arena, &err);
    struct bytes again;
    EXPECT_OK(wire_put_request(&call, &arena, &put, &err));
    codec_encode(CODEC_PROTO, &put.base, &writer);
    EXPECT_OK(writer_finish(&writer, &again));
    EXPECT(bytes_equal(again, BYTES(FIRST_VERSION)));
}

TEST(a_newer_sender_is_understood_unless_it_says_that_it_would_not_be)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    struct call call = {.arena = &arena};
    EXPECT_OK(read_call(BYTES(FIRST_VERSION "\xf8\x07\x01"), &call, &err)); // Field 127.
    EXPECT_ERROR(read_call(BYTES(FIRST_VERSION "\x08\x02"), &call, &err), CODE_UNIMPLEMENTED,
                 "needs version 2 of the internal protocol, and its reader has version 1");
    EXPECT_ERROR(read_call(BYTES(FIRST_VERSION "\x18\x63"), &call, &err), CODE_UNIMPLEMENTED,
                 "does not know what is asked");
}

static struct bytes packed_profile(struct arena *arena)
{
    struct error err;
    struct write_request request = {.upload = profile_upload(7, 1, arena)};
    EXPECT_OK(wire_pack_upload(&request, arena, &err));
    return request.packed;
}

TEST(an_upload_arrives_as_it_was_sent)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct error err;
    const struct upload *sent = profile_upload(7, 1, &arena);
    struct upload got;
    EXPECT_OK(wire_read_upload(packed_profile(&arena), &arena, &got, &err));
    EXPECT(bytes_equal(got.service, sent->service) && got.time_ns == sent->time_ns);
    EXPECT(memcmp(&got.id, &sent->id, sizeof got.id) == 0 && got.arrival_ns == 1);
    EXPECT_EQ(got.record_count, sent->record_count);
    for (size_t i = 0; i < got.record_count; i++) {
        const struct record *record = &sent->records[i];
        size_t type_count = record->series.type_count;
        EXPECT_EQ(got.records[i].sample_count, record->sample_count);
        struct reader columns = reader_init(got.records[i].encoded_values);
        for (size_t type = 0; type < type_count; type++) {
            struct reader column;
            int64_t total = 0;
            EXPECT(reader_wide_column(&columns, &column));
            for (size_t j = 0; j < record->sample_count; j++) {
                int64_t value;
                EXPECT(reader_natural(&column, &value));
                EXPECT_EQ(value, record->values[j * type_count + type]);
                EXPECT_EQ(got.records[i].stacks[j], record->stacks[j]);
                total += value;
            }
            EXPECT_EQ(got.records[i].totals[type], total);
        }
    }
    EXPECT_EQ(got.stack_count, sent->stack_count);
    for (size_t i = 0; i < got.stack_count; i++) {
        EXPECT(hash128_equal(got.stacks[i].hash, sent->stacks[i].hash));
        EXPECT_EQ(got.stacks[i].depth, sent->stacks[i].depth);
        for (size_t j = 0; j < got.stacks[i].depth; j++)
            EXPECT(hash128_equal(got.location_hashes[got.stacks[i].locations[j]],
                                 sent->location_hashes[sent->stacks[i].locations[j]]));
    }
}

// Fails unless every reference leads somewhere.
static void walk(const struct upload *upload)
{
    for (const struct record *at = upload->records; at < upload->records + upload->record_count;
         at++) {
        for (size_t i = 0; i < at->sample_count; i++) {
            EXPECT(at->stacks[i] < upload->stack_count);
            const struct stack *stack = &upload->stacks[at->stacks[i]];
            for (size_t j = 0; j < stack->depth; j++)
                EXPECT(stack->locations[j] <
                       upload->symbols.locations.count + upload->familiar_location_count);
        }
    }
}

TEST(a_damaged_upload_is_refused_or_sound)
{
    CLEANUP(arena_release) struct arena outer = arena_init(NULL);
    struct bytes packed = packed_profile(&outer);
    size_t refusal_count = 0;
    for (size_t bit = 0; bit < 8 * packed.size; bit++) {
        CLEANUP(arena_release) struct arena arena = arena_init(NULL);
        struct error err;
        struct upload upload;
        struct bytes damaged;
        EXPECT_OK(arena_copy(&arena, packed, &damaged, &err));
        ((uint8_t *)damaged.data)[bit / 8] ^= (uint8_t)(1 << bit % 8);
        if (wire_read_upload(damaged, &arena, &upload, &err)) {
            walk(&upload);
            continue;
        }
        EXPECT_EQ(err.code, CODE_DATA_LOSS);
        refusal_count++;
    }
    EXPECT(refusal_count > packed.size);
}
