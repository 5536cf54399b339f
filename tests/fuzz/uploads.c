// The targets of the write API. What the distributor lets through is checked against the contract
// of a record, sent over the wire format, and then must give the same answers from a head, from the
// replayed log and from a block.
#include "agent/scrape/outline.h"
#include "common/gzip/gzip.h"
#include "common/network/wire.h"
#include "querier/api/adhoc_file.h"
#include "tests/fuzz/front.h"

#define BINARY "application/octet-stream"

struct intake {
    struct arena *arena;
    struct store *store; // Only for a thorough run.
    VECTOR(struct hash128) identities;
    uint64_t total;
};

// The front lasts from input to input, and its own store stays empty.
static struct front front;
static struct intake *intake;

static void expect_text(struct bytes text)
{
    EXPECT(bytes_is_utf8(text) && !bytes_find(text, BYTES("\0"), NULL));
}

static void expect_sound_upload(const struct upload *upload)
{
    expect_sound_symbols(&upload->symbols);
    for (size_t i = 0; i < upload->symbols.strings.count; i++)
        expect_text(upload->symbols.strings.items[i]);
    for (size_t i = 0; i < upload->record_count; i++) {
        const struct series *series = &upload->records[i].series;
        EXPECT(upload->service.size &&
               bytes_equal(labels_get(series->labels, BYTES(LABEL_SERVICE)), upload->service));
        for (size_t j = 0; j < series->labels.count; j++) {
            expect_text(series->labels.items[j].name);
            expect_text(series->labels.items[j].value);
        }
        for (size_t j = 0; j < series->type_count; j++)
            expect_text(series->type_ids[j]);
        for (size_t j = 0; j < i; j++)
            EXPECT(hash128_compare(&series->fingerprint, &upload->records[j].series.fingerprint));
    }
}

static void count_once(const struct upload *upload, const struct record *record)
{
    struct error err;
    struct hash128 identity = record_identity(&record->series, upload->time_ns, upload->id);
    for (size_t i = 0; i < intake->identities.count; i++) {
        if (!hash128_compare(&identity, &intake->identities.items[i]))
            return;
    }
    EXPECT_OK(VECTOR_PUSH(intake->arena, &intake->identities, identity, &err));
    for (size_t type = 0; type < record->series.type_count; type++)
        intake->total += (uint64_t)record->totals[type];
}

static void take_write(struct store *store, struct call *call)
{
    if (call->method != METHOD_WRITE) {
        store_deliver(store, call);
        return;
    }
    struct error err;
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct write_request request = *(const struct write_request *)call->request;
    struct upload upload;
    EXPECT_OK(wire_pack_upload(&request, &scratch, &err));
    EXPECT_OK(wire_read_upload(request.packed, &scratch, &upload, &err));
    expect_sound_upload(&upload);
    if (!fuzz_is_thorough()) {
        call_finish(call, NULL);
        return;
    }
    for (size_t i = 0; i < upload.record_count; i++)
        count_once(&upload, &upload.records[i]);
    if (!intake->store)
        intake->store = store_create();
    store_deliver(intake->store, call);
    fake_tasks_drain(&intake->store->tasks);
}

static void begin(struct intake *subject)
{
    if (!front.server)
        front = front_init();
    front.store->carry = take_write;
    front.store->clock = fake_clock_init(1);
    intake = subject;
}

static void end(void)
{
    struct error err;
    CLEANUP(store_destroy) struct store *store = intake->store;
    uint64_t total = intake->total;
    intake = NULL;
    if (front.store->bucket.objects.count)
        front_release(&front);
    if (!store)
        return;
    uint64_t digest = store_expect_total(store, total);
    EXPECT_OK(store_restart(store, &err));
    EXPECT_EQ(store_expect_total(store, total), digest);
    EXPECT_OK(ingester_flush(store->ingester, &err));
    EXPECT_EQ(store_expect_total(store, total), digest);
}

static bool upload(const char *target, const char *content_type, struct bytes body,
                   struct arena *arena)
{
    struct intake state = {.arena = arena};
    begin(&state);
    int status = front_ask(&front, bytes_of(target), content_type, body, arena);
    EXPECT(status == 200 || (status >= 400 && status < 500));
    end();
    return status == 200;
}

// The second of the input's parts goes beside the first.
static bool upload_form(const char *target, const char *name, const char *side_name,
                        struct bytes input, struct arena *arena)
{
    const char *names[] = {name, side_name};
    struct error err;
    struct writer form = writer_init(arena, &err);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        writer_printf(&form, "--edge\r\nContent-Disposition: form-data; name=%s\r\n\r\n", names[i]);
        writer_bytes(&form, fuzz_take_part(&input));
        writer_bytes(&form, BYTES("\r\n"));
    }
    writer_bytes(&form, BYTES("--edge--\r\n"));
    return upload(target, "multipart/form-data; boundary=edge", fuzz_written(&form), arena);
}

// A file that someone uploads to look at. Its content tells its format.
static bool view(struct bytes input, struct arena *arena)
{
    struct error err;
    struct adhoc_file file;
    if (!adhoc_file_decode(BYTES("file"), input, MIB, arena, &file, &err))
        return false;
    for (size_t i = 0; i < file.types.count; i++) {
        struct tree tree;
        if (!adhoc_type_tree(&file.types.items[i], DEADLINE_NEVER, arena, &tree, &err))
            return false;
        for (size_t j = 1; j < tree.node_count; j++) {
            EXPECT(tree.nodes[j].parent < j && tree.self[j] >= 0);
            EXPECT(tree.nodes[j].frame < tree.symbols.strings.count);
            expect_text(tree.symbols.strings.items[tree.nodes[j].frame]);
        }
    }
    return true;
}

static uint64_t sum_outline(const struct outline *outline)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < outline->samples.count * outline->types.count; i++)
        sum += (uint64_t)outline->values[i] * (outline->keys[i / outline->types.count] | 1);
    return sum;
}

// The scraper's own reader, which must read back what it writes.
static bool rewrite(struct bytes input, struct arena *arena)
{
    struct error err;
    struct outline outline;
    struct outline again;
    struct bytes written;
    if (!outline_read(input, arena, &outline, &err))
        return false;
    EXPECT_OK(outline_write(&outline, arena, &written, &err));
    if (written.size)
        EXPECT_OK(outline_read(written, arena, &again, &err));
    EXPECT_EQ(written.size ? sum_outline(&again) : 0, sum_outline(&outline));
    return true;
}

static struct bytes gzipped(struct bytes input, struct arena *arena)
{
    struct error err;
    EXPECT_OK(gzip_deflate(input, arena, &input, &err));
    return input;
}

FUZZ(pprof)
{
    switch (fuzz_choose(&input, 7)) {
    case 0:
        return upload("/ingest?name=app&format=pprof", BINARY, input, arena);
    case 1:
        return upload("/ingest?name=app&format=pprof&spyName=dotnetspy", BINARY, input, arena);
    case 2:
        return upload("/ingest?name=app&format=pprof&spyName=pyspy", BINARY, input, arena);
    case 3:
        return upload("/ingest?name=app{a=b}&format=pprof&spyName=gospy&from=1704067000", BINARY,
                      gzipped(input, arena), arena);
    case 4:
        return upload_form("/ingest?name=app", "profile", "sample_type_config", input, arena);
    case 5:
        return view(input, arena);
    default:
        return rewrite(input, arena);
    }
}

FUZZ(jfr)
{
    if (fuzz_choose(&input, 2))
        return upload_form("/ingest?name=app&format=jfr", "jfr", "labels", input, arena);
    return upload("/ingest?name=app&format=jfr&sampleRate=0", BINARY, input, arena);
}

FUZZ(stacks)
{
    static const char *const targets[] = {"/ingest?name=app.cpu",
                                          "/ingest?name=app.alloc_space&format=lines",
                                          "/ingest?name=app&format=trie&sampleRate=0",
                                          "/ingest?name=app&format=tree",
                                          "/ingest?name=app&format=perf_script",
                                          "/ingest?name=app&format=perf_script&sampleRate=0"};
    size_t choice = fuzz_choose(&input, COUNT_OF(targets) + 1);
    return choice < COUNT_OF(targets) ? upload(targets[choice], BINARY, input, arena)
                                      : view(input, arena);
}

FUZZ(json)
{
    static const char *const targets[] = {"/ingest?name=app.cpu&format=speedscope",
                                          "/ingest?name=app&format=cpuprofile"};
    size_t choice = fuzz_choose(&input, COUNT_OF(targets) + 1);
    return choice < COUNT_OF(targets) ? upload(targets[choice], BINARY, input, arena)
                                      : view(input, arena);
}

FUZZ(otlp)
{
    const char *content_type =
        fuzz_choose(&input, 2) ? "application/json" : "application/x-protobuf";
    return upload("/v1development/profiles", content_type, input, arena);
}

// All that a client can send on a connection: both versions of HTTP, forms, gRPC's frames and Push.
FUZZ(http)
{
    size_t piece_count = 1 + fuzz_choose(&input, 8);
    struct intake state = {.arena = arena};
    begin(&state);
    struct bytes reply = front_talk(&front, input, input.size / piece_count + 1, arena);
    // A call that is cut short gets 500, so that its client tries again.
    EXPECT(!bytes_has_prefix(reply, BYTES("HTTP/1.1 500")) ||
           bytes_find(reply, BYTES("was cut short"), NULL));
    bool has_stored = state.identities.count;
    end();
    return has_stored;
}
