#include "common/block/footer.h"
#include "common/block/reader.h"
#include "common/block/writer.h"
#include "common/source/scan.h"
#include "tests/unit/block/digest.h"
#include "tests/unit/block/made_partition.h"
#include "tests/unit/support/fake_bucket.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

#include <zstd.h>

#define NAME "000-1-2-test.kiln"
#define KEY "team/blocks/" NAME

// Writes a block of services named "0", "1" and so on, and returns the digest of them all.
static uint64_t write_weighed(struct fake_bucket *fake, uint64_t seed, size_t service_count,
                              size_t row_count, size_t max_samples, size_t max_weight)
{
    struct error err;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct block_writer *writer;
    uint32_t *rows = ARENA_ARRAY(&arena, uint32_t, row_count, &err);
    EXPECT_OK(rows && block_writer_create(&fake->bucket, "team",
                                          &(struct block_meta){.name = NAME, .generation = 1},
                                          DEADLINE_NEVER, &arena, &writer, &err));
    for (uint32_t i = 0; i < row_count; i++)
        rows[i] = i;
    uint64_t digest = 0;
    for (size_t i = 0; i < service_count; i++) {
        const char *service = arena_printf(&arena, &err, "%zu", i);
        struct partition *source =
            made_partition(seed + i, service, row_count, max_samples, &arena);
        EXPECT_OK(partition_digest(source, &digest, &err));
        EXPECT_OK(block_writer_add(writer, source, rows, row_count, max_weight, &err));
    }
    uint64_t size;
    EXPECT_OK(block_writer_commit(writer, (struct lineage){0}, &size, &err));
    EXPECT_EQ(size, fake_bucket_find(fake, KEY)->size);
    return digest;
}

static uint64_t write_block(struct fake_bucket *fake, uint64_t seed, size_t service_count,
                            size_t row_count, size_t max_samples)
{
    return write_weighed(fake, seed, service_count, row_count, max_samples, SIZE_MAX);
}

static bool add_digest(void *digest, struct partition *partition, struct error *err)
{
    return partition_digest(partition, digest, err);
}

static bool read_all_pages(void *digest, struct partition *partition, struct error *err)
{
    return add_digest(digest, partition, err) && block_check_derived(partition, err);
}

// Reads through a cold cache.
static bool visit_block(struct fake_bucket *fake, const char *selector_text,
                        struct partition_visitor visitor, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct budget cached = {.name = "the cache", .limit_bytes = 64 * KIB};
    struct budget queries = {.name = "queries", .limit_bytes = GIB};
    struct block_shelf shelf = {.bucket = &fake->bucket};
    struct selector selector = {0};
    EXPECT(selector_parse(&selector, bytes_of(selector_text), &arena, err));
    EXPECT(cache_create(&cached, &shelf.cache, err));
    const struct search search = {
        .scope = &(struct scope){"team", &selector, .range = {0, INT64_MAX}}, .budget = &queries};
    bool ok = block_search(shelf, (struct container){NAME, fake_bucket_find(fake, KEY)->size},
                           &search, visitor, err);
    cache_destroy(shelf.cache);
    EXPECT_EQ(cached.used_bytes + queries.used_bytes, 0);
    return ok;
}

static bool read_block(struct fake_bucket *fake, uint64_t *digest, struct error *err)
{
    *digest = 0;
    return visit_block(fake, "{}", (struct partition_visitor){read_all_pages, digest}, err);
}

static void expect_round_trip(uint64_t seed, size_t service_count, size_t row_count,
                              size_t max_samples)
{
    struct error err;
    CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
    uint64_t written = write_block(&fake, seed, service_count, row_count, max_samples);
    uint64_t read;
    EXPECT_OK(read_block(&fake, &read, &err));
    EXPECT(written != 0);
    EXPECT_EQ(read, written);
}

TEST(a_block_gives_back_all_that_went_in)
{
    uint64_t random = test_seed();
    for (int i = 0; i < 100; i++)
        expect_round_trip(random, 1 + test_random(&random, 3), 1 + test_random(&random, 40),
                          1 + test_random(&random, 200));
}

TEST(so_does_one_of_many_chunks_many_partitions_or_many_services)
{
    expect_round_trip(test_seed(), 1, 150, 10000);
    expect_round_trip(test_seed(), 1, 140000, 1);
    expect_round_trip(test_seed(), 500, 2, 2);
    expect_round_trip(test_seed(), 1500, 20, 1); // Their series come in several runs.
}

static bool count_partition(void *count, struct partition *partition, struct error *err)
{
    (void)partition;
    (void)err;
    ++*(size_t *)count;
    return true;
}

TEST(a_lower_weight_makes_more_partitions_of_the_same_records)
{
    uint64_t seed = test_seed();
    size_t count = 0;
    for (size_t max_weight = 4 * MIB; max_weight >= KIB; max_weight /= 2) {
        struct error err;
        CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
        uint64_t written = write_weighed(&fake, seed, 1, 300, 200, max_weight);
        uint64_t read;
        EXPECT_OK(read_block(&fake, &read, &err));
        EXPECT_EQ(read, written);
        count = 0;
        EXPECT_OK(
            visit_block(&fake, "{}", (struct partition_visitor){count_partition, &count}, &err));
        EXPECT(max_weight < MIB || count == 1);
    }
    // Rows that are each too heavy still share a partition if they share their symbols.
    EXPECT(count > 3 && count < 300);
}

struct summing {
    int64_t *sums;
    struct selection *selection;
};

static bool sum_samples(void *context, size_t pick, const struct samples *samples,
                        struct error *err)
{
    (void)err;
    struct summing *summing = context;
    for (size_t i = 0; i < samples->count; i++)
        summing->sums[samples->stacks[i]] +=
            samples->values[pick_type(summing->selection->picks.items[pick])][i];
    return true;
}

// Sums the picks by stack from their rows alone, and returns their count.
static size_t sum_rows(struct selection selection, int64_t *sums)
{
    struct error err;
    struct summing summing = {.selection = &selection};
    summing.sums = sums;
    const struct sample_reading reading = {selection.picks.items, selection.picks.count, false,
                                           sum_samples, &summing};
    EXPECT_OK(selection.partition->ops->samples(selection.partition, &reading, &err));
    return selection.picks.count;
}

static struct selection select_all(struct partition *partition, const struct scope *scope)
{
    struct error err;
    struct selection selection;
    EXPECT_OK(
        select_rows(partition, scope, &(struct share){0}, (struct id_list){0}, &selection, &err));
    return selection;
}

static bool compare_with_rollups(void *context, struct partition *partition, struct error *err)
{
    uint64_t *random = context;
    const char *const selectors[] = {"{__type__=\"a\"}", "{__type__=\"b\"}", "{__type__=\"c\"}",
                                     "{__type__=\"b\",pod=\"x\"}"};
    size_t subtracted = 0;
    for (size_t i = 0; i < 200; i++) {
        struct selector selector = {0};
        EXPECT(selector_parse(&selector, bytes_of(selectors[i % 4]), partition->arena, err));
        int64_t start_ns = FAKE_CLOCK_START_NS + (int64_t)test_random(random, 30) * NS_PER_MINUTE;
        int64_t end_ns = start_ns + (int64_t)test_random(random, 40) * NS_PER_MINUTE;
        struct scope scope = {"team", &selector,
                              .range = {i < 4 ? 0 : start_ns, i < 4 ? INT64_MAX : end_ns}};
        int64_t plain[32] = {0};
        int64_t rolled[32] = {0};
        size_t all = sum_rows(select_all(partition, &scope), plain);
        struct selection exact = select_all(partition, &scope);
        EXPECT(partition->ops->rollups(partition, SUM_BY_STACK, &exact.picks, NULL, rolled, err));
        size_t read = sum_rows(exact, rolled);
        EXPECT(memcmp(plain, rolled, sizeof plain) == 0);
        // The whole of a type needs no row, and one pod of it needs them all.
        EXPECT(i >= 4 || (all > 0 && read == (i < 3 ? 0 : all)));

        struct selection most = select_all(partition, &scope);
        struct tree tree;
        int64_t *sums;
        EXPECT(scan_tree(&most, &(struct sample_filter){0}, &tree, &sums, err));
        EXPECT(tree.node_count <= COUNT_OF(plain) &&
               memcmp(plain, sums, tree.node_count * sizeof *sums) == 0);
        subtracted += most.picks.count < read;
    }
    EXPECT(subtracted > 10);
    return true;
}

TEST(rollups_give_the_sums_of_the_picked_rows_and_of_no_others)
{
    struct error err;
    CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
    write_block(&fake, test_seed(), 1, 600, 40);
    uint64_t random = test_seed();
    EXPECT_OK(
        visit_block(&fake, "{}", (struct partition_visitor){compare_with_rollups, &random}, &err));
}

TEST(one_service_of_200_costs_few_reads_and_little_of_the_block)
{
    struct error err;
    CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
    write_block(&fake, test_seed(), 200, 30, 200);
    size_t calls_before = fake.call_count;
    uint64_t digest = 0;
    EXPECT_OK(visit_block(&fake, "{service_name=\"17\"}",
                          (struct partition_visitor){add_digest, &digest}, &err));
    // The tail, the footer if that missed it, the series, and the rest of a small partition.
    EXPECT(digest != 0 && fake.call_count - calls_before <= 4);
    EXPECT(fake.read_bytes < fake_bucket_find(&fake, KEY)->size / 50);
}

TEST(any_flipped_or_missing_byte_is_an_error_that_names_the_block)
{
    struct error err;
    CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
    write_block(&fake, test_seed(), 1, 6, 6);
    struct fake_object *object = fake_bucket_find(&fake, KEY);
    uint64_t digest;
    for (size_t i = 0; i < object->size; i++) {
        object->data[i] ^= 0x10;
        EXPECT_ERROR(read_block(&fake, &digest, &err), CODE_DATA_LOSS, KEY);
        object->data[i] ^= 0x10;
    }
    while (object->size-- > 0)
        EXPECT_ERROR(read_block(&fake, &digest, &err), CODE_DATA_LOSS, KEY);
}

TEST(a_newer_format_is_refused_by_its_version)
{
    struct error err;
    CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
    write_block(&fake, test_seed(), 1, 1, 1);
    struct fake_object *object = fake_bucket_find(&fake, KEY);
    object->data[object->size - 8]++;
    object->data[object->size - 6]--;
    uint64_t digest;
    EXPECT_ERROR(read_block(&fake, &digest, &err), CODE_FAILED_PRECONDITION,
                 "format version 2, and this kiln reads version 1");
}

// zstd stores short columns as they are, so changing a frame and mending its checksum puts bad
// content before each decoder. The sanitizers watch what they make of it.
TEST(damage_behind_a_good_checksum_never_leads_outside_memory)
{
    CLEANUP(fake_bucket_release) struct fake_bucket fake = fake_bucket_init(NO_FAULT);
    write_block(&fake, test_seed(), 1, 6, 6);
    struct fake_object *object = fake_bucket_find(&fake, KEY);
    size_t refusals = 0;
    for (size_t offset = 0; offset < object->size - TRAILER_BYTES;) {
        uint8_t *frame = object->data + offset;
        size_t size = ZSTD_findFrameCompressedSize(frame, object->size - offset);
        EXPECT(!ZSTD_isError(size));
        // Each change is made and then undone, so the checksum ends as it began.
        for (size_t i = 0; i < size * 6; i++) {
            frame[i / 6] ^= (const uint8_t[]){0x01, 0x06, 0x80}[i % 6 / 2];
            uint64_t checksum = htole64(hash64((struct bytes){frame, size}, offset));
            memcpy(frame + size, &checksum, sizeof checksum);
            struct error err;
            uint64_t digest;
            if (i % 2 == 0 && !read_block(&fake, &digest, &err))
                refusals += !strstr(err.message, "checksum") && !strstr(err.message, "unpack");
        }
        offset += size + sizeof(uint64_t);
    }
    EXPECT(refusals > 500);
}

TEST(a_name_tells_the_range_and_other_objects_are_not_blocks)
{
    struct block_meta made = block_meta_new(0, (struct time_range){1500000, INT64_MAX},
                                            (struct hash128){.high = 1, .low = 2});
    EXPECT_BYTES(bytes_of(made.name),
                 "000-0000000000001-9223372036854-00000000000000010000000000000002.kiln");
    struct bytes tenant;
    struct block_meta parsed;
    struct block_key key = block_key("team", made.name);
    EXPECT(block_meta_parse((struct bucket_object){key.text, 9}, &tenant, &parsed));
    EXPECT_BYTES(tenant, "team");
    EXPECT(parsed.size == 9 && parsed.range.start_ns == 1000000 &&
           parsed.range.end_ns == INT64_MAX);
    const char *const others[] = {"team/settings/000-1-2-x.kiln", "team/blocks/000-1-2-x.bin",
                                  "team/blocks/000-1-x.kiln", "team"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT(!block_meta_parse((struct bucket_object){others[i], 9}, &tenant, &parsed));
}
