// The target of the messages between processes. The first byte picks a client's request, and the
// messages that serve it hold the pieces, in the order in which they are sent. So an edited request
// meets a real ingester or store-gateway, and an edited response a real querier.
#include "common/membership/stored.h"
#include "common/network/inbox.h"
#include "common/network/wire.h"
#include "common/rpc/codec.h"
#include "tests/fuzz/front.h"

#define PIECE_COUNT 256
#define PIECES_PER_MESSAGE 32

#define RANGE "\"start\": 1704060000000, \"end\": 1704067200000"
#define PROFILES                                                                                   \
    "\"profileTypeID\": \"process_cpu:cpu:nanoseconds:cpu:nanoseconds\", " RANGE                   \
    ", \"labelSelector\": \"{pod=~'.', x!='y'}\""
#define QUERIER "/querier.v1.QuerierService/"
#define INSIGHT "/kiln.v1.InsightService/"

static const struct {
    const char *path;
    const char *message;
} reads[] = {
    {QUERIER "Series", "{\"labelNames\": [\"pod\"], " RANGE "}"},
    {QUERIER "SelectMergeStacktraces", "{" PROFILES "}"},
    {QUERIER "SelectMergeProfile",
     "{" PROFILES ", \"stackTraceSelector\": {\"callSite\": [{\"name\": \"main\"}]}}"},
    {QUERIER "SelectMergeSpanProfile", "{" PROFILES ", \"spanSelector\": [\"00000000000000a1\"]}"},
    {QUERIER "SelectSeries", "{" PROFILES ", \"step\": 600, \"groupBy\": [\"pod\"]}"},
    {QUERIER "SelectHeatmap",
     "{" PROFILES ", \"step\": 600, \"queryType\": 2, \"exemplarType\": 3}"},
    {INSIGHT "Find", "{\"profiles\": {" PROFILES "}, \"pattern\": \"a.\", \"step\": 1800}"},
    {INSIGHT "Compare", "{\"baseline\": {" PROFILES "}, \"head\": {" PROFILES "}}"},
};

// What the input under way does to messages.
static struct tampering {
    struct bytes edits;
    size_t spared_count; // The first messages, which hold no piece.
    size_t sent_count;
    struct arena *arena;
    bool has_changed_store;
} tampering;

struct trip {
    struct inbound inbound;
    struct inbox inbox;
    struct endpoint endpoint;
    struct store *store;
    struct call *call;
    struct bytes message;
};

static struct bytes edit(struct bytes piece, size_t number)
{
    return fuzz_edit(piece, number, PIECE_COUNT, tampering.edits, tampering.arena);
}

// The whole message is a piece, and so is the content of each field that has a size.
static struct bytes tamper(struct bytes message)
{
    if (tampering.sent_count++ < tampering.spared_count)
        return message;
    size_t first = PIECES_PER_MESSAGE * (tampering.sent_count - 1 - tampering.spared_count);
    struct error err;
    struct reader reader = reader_init(message);
    struct writer writer = writer_init(tampering.arena, &err);
    for (uint64_t key, number; reader_uvarint(&reader, &key);) {
        struct bytes content;
        writer_uvarint(&writer, key);
        if (key % 8 == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
            EXPECT(reader_sized(&reader, &content));
            writer_sized(&writer, edit(content, first + key / 8));
        } else if (key % 8 == PROTOBUF_C_WIRE_TYPE_VARINT) {
            EXPECT(reader_uvarint(&reader, &number));
            writer_uvarint(&writer, number);
        } else {
            EXPECT(reader_u64(&reader, &number));
            writer_u64(&writer, number);
        }
    }
    return edit(fuzz_written(&writer), first);
}

static struct bytes encode(const ProtobufCMessage *message)
{
    struct error err;
    struct writer writer = writer_init(tampering.arena, &err);
    codec_encode(CODEC_PROTO, message, &writer);
    return tamper(fuzz_written(&writer));
}

static void take(struct inbound *inbound, uint8_t *into)
{
    if (inbound->size)
        memcpy(into, CONTAINER_OF(inbound, struct trip, inbound)->message.data, inbound->size);
}

static void refuse(struct inbound *inbound, const struct error *err)
{
    call_finish(CONTAINER_OF(inbound, struct trip, inbound)->call, err);
}

static void reply(struct inbound *inbound, const ProtobufCMessage *message)
{
    struct call *call = CONTAINER_OF(inbound, struct trip, inbound)->call;
    struct error err;
    ProtobufCMessage *got;
    bool ok = wire_decode(message->descriptor, encode(message), call->arena, &got, &err);
    if (ok && inbound->route == LINK_WRITE) {
        const Wire__Outcomes *outcomes = (const Wire__Outcomes *)got;
        ok = wire_read_outcome(outcomes->n_outcomes ? outcomes->outcomes[0] : NULL, &err);
    } else if (ok) {
        const Wire__Response *response = (const Wire__Response *)got;
        ok = wire_read_outcome(response->outcome, &err) && wire_read_response(response, call, &err);
    }
    call_finish(call, ok ? NULL : &err);
}

static void serve(struct endpoint *endpoint, struct call *call)
{
    tampering.has_changed_store |= call->method == METHOD_SEAL;
    store_deliver(CONTAINER_OF(endpoint, struct trip, endpoint)->store, call);
}

static struct bytes encode_write(const struct call *call)
{
    struct error err;
    struct write_request request = *(const struct write_request *)call->request;
    EXPECT_OK(wire_pack_upload(&request, tampering.arena, &err));
    Wire__Write write = WIRE__WRITE__INIT;
    write.tenant = (char *)request.tenant;
    write.upload = wire_data(tamper(request.packed));
    Wire__Writes writes = WIRE__WRITES__INIT;
    writes.writes = &(Wire__Write *){&write};
    writes.n_writes = 1;
    return encode(&writes.base);
}

static struct bytes encode_read(const struct call *call)
{
    struct error err;
    Wire__Request request;
    EXPECT_OK(wire_put_request(call, tampering.arena, &request, &err));
    return encode(&request.base);
}

static void carry(struct store *store, struct call *call)
{
    struct error err;
    bool is_write = call->method == METHOD_WRITE;
    struct bytes message = is_write ? encode_write(call) : encode_read(call);
    struct trip *trip = ARENA_NEW(tampering.arena, struct trip, &err);
    EXPECT_OK(trip);
    *trip =
        (struct trip){.inbound = {is_write ? LINK_WRITE : LINK_CALL, message.size, DEADLINE_NEVER,
                                  take, reply, refuse},
                      .inbox = inbox_init(&store->requests, &store->requests, &store->tasks.tasks),
                      .endpoint = {serve},
                      .store = store,
                      .call = call,
                      .message = message};
    trip->inbox.endpoints[SERVICE_INGESTER] = &trip->endpoint;
    trip->inbox.endpoints[SERVICE_STORE_GATEWAY] = &trip->endpoint;
    trip->inbox.receiver.receive(&trip->inbox.receiver, &trip->inbound);
}

static bool write_through_peer(struct arena *arena)
{
    struct error err;
    struct sums sums;
    CLEANUP(front_release) struct front front = front_init();
    front.store->carry = carry;
    int status = front_fill(&front, 0, arena);
    front.store->carry = store_deliver;
    // What an ingester has taken, it must be able to replay and to cut.
    EXPECT_OK(store_restart(front.store, &err));
    EXPECT_OK(ingester_flush(front.store->ingester, &err));
    EXPECT_OK(store_read(front.store, &sums, &err) || err.code == CODE_OUT_OF_RANGE);
    return status == 200;
}

static bool read_through_peer(size_t choice, struct arena *arena)
{
    // Its block and its head overlap, so a query takes every round.
    static struct front front;
    struct error err;
    if (!front.server) {
        front = front_init();
        EXPECT_EQ(front_fill(&front, 0, arena), 200);
        EXPECT_OK(ingester_flush(front.store->ingester, &err));
        EXPECT_EQ(front_fill(&front, 0, arena), 200);
        EXPECT_EQ(front_fill(&front, 1, arena), 200);
        EXPECT_EQ(front_ask(&front, BYTES("/kiln.v1.AdminService/DeleteProfiles"),
                            "application/json",
                            BYTES("{\"labelSelector\": \"{route='/cart'}\", " RANGE "}"), arena),
                  200);
        front.store->carry = carry;
    }
    int status = front_ask(&front, bytes_of(reads[choice].path), "application/json",
                           bytes_of(reads[choice].message), arena);
    if (tampering.has_changed_store)
        front_release(&front);
    return status == 200;
}

// What etcd holds. The input is the bytes themselves.
static bool read_registry(struct bytes input, struct arena *arena)
{
    struct error err;
    struct roster roster;
    struct presence presence;
    struct bytes encoded;
    bool is_roster = roster_decode(input, arena, &roster, &err);
    if (is_roster) {
        EXPECT_OK(roster_encode(&roster, arena, &encoded, &err));
        EXPECT_OK(roster_decode(encoded, arena, &roster, &err));
    }
    if (!presence_decode(input, arena, &presence, &err))
        return is_roster;
    EXPECT_OK(presence_encode(&presence, arena, &encoded, &err));
    EXPECT_OK(presence_decode(encoded, arena, &presence, &err));
    return true;
}

FUZZ(peers)
{
    size_t choice = fuzz_choose(&input, COUNT_OF(reads) + 2);
    if (choice > COUNT_OF(reads))
        return read_registry(input, arena);
    size_t spared_count = fuzz_choose(&input, choice < COUNT_OF(reads) ? 12 : 2);
    tampering = (struct tampering){input, spared_count, .arena = arena};
    return choice < COUNT_OF(reads) ? read_through_peer(choice, arena) : write_through_peer(arena);
}
