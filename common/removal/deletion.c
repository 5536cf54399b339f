#include "common/removal/deletion.h"

#include "common/bucket/envelope.h"

#include <inttypes.h>

#define FORMAT_VERSION 1

bool deletion_store(struct bucket *bucket, const char *tenant, struct bytes selector_text,
                    struct time_range range, struct clock *clock, struct deadline deadline,
                    struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(NULL);
    struct writer writer = writer_init(&scratch, err);
    writer_uvarint(&writer, (uint64_t)MAX(range.start_ns, 0));
    writer_uvarint(&writer, (uint64_t)MAX(range.end_ns, 0));
    writer_uvarint(&writer, (uint64_t)clock_stamp_ns(clock));
    writer_bytes(&writer, selector_text);
    struct hash128 id = clock_random(clock);
    const char *key = arena_printf(
        &scratch, err, "%s/" DELETION_FOLDER "/%016" PRIx64 "%016" PRIx64, tenant, id.high, id.low);
    struct bytes content;
    return key && writer_finish(&writer, &content) &&
           envelope_put(bucket, key, FORMAT_VERSION, content, deadline, err);
}

static bool decode(struct bytes content, struct arena *arena, struct deletion *out,
                   struct error *err)
{
    struct reader reader = reader_init(content);
    if (!reader_natural(&reader, &out->range.start_ns) ||
        !reader_natural(&reader, &out->range.end_ns) ||
        !reader_natural(&reader, &out->requested_ns))
        return error_set(err, CODE_DATA_LOSS, "it is cut short");
    struct selector *selector = ARENA_NEW(arena, struct selector, err);
    out->selector = selector;
    return selector && selector_parse(selector, reader_rest(&reader), arena, err);
}

bool deletions_load(struct bucket *bucket, const char *tenant, struct deadline deadline,
                    struct arena *arena, struct deletions *out, struct error *err)
{
    const char *prefix = arena_printf(arena, err, "%s/" DELETION_FOLDER "/", tenant);
    struct bucket_listing listing;
    if (!prefix || !bucket_list(bucket, prefix, deadline, arena, &listing, err))
        return false;
    struct deletion *items = ARENA_ARRAY(arena, struct deletion, listing.count, err);
    const char **keys = ARENA_ARRAY(arena, const char *, listing.count, err);
    if (!items || !keys)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < listing.count; i++) {
        const char *key = listing.items[i].key;
        // What a file manager or a copying tool leaves in the folder must not fail every query.
        uint8_t id[sizeof(struct hash128)];
        if (!bytes_from_hex(bytes_of(key + strlen(prefix)), id, sizeof id))
            continue;
        struct bytes content;
        if (!envelope_get(bucket, key, FORMAT_VERSION, deadline, arena, &content, err))
            return false;
        if (!decode(content, arena, &items[count], err))
            return error_wrap(err, "deletion %s", key);
        keys[count++] = key;
    }
    *out = (struct deletions){items, keys, count};
    return true;
}
