// The target of the write-ahead log. RocksDB's checksums are below the seam, so edited entries
// reach the decoders. Each key and each value of a sound log is a piece.
#include "tests/fuzz/front.h"

FUZZ(wal)
{
    static struct front sound;
    static struct sums sound_sums;
    struct error err;
    if (!sound.server) {
        sound = front_init();
        EXPECT_EQ(
            front_ask(&sound, BYTES("/ingest?name=other"), "text/plain", BYTES("a;b 1"), arena),
            200);
        EXPECT_EQ(front_fill(&sound, 0, arena), 200);
        EXPECT_OK(store_read(sound.store, &sound_sums, &err));
    }
    CLEANUP(store_destroy) struct store *store = store_create();
    size_t count = sound.store->wal.entries.count;
    struct wal_entry *entries = ARENA_ARRAY(arena, struct wal_entry, count, &err);
    EXPECT_OK(entries);
    for (size_t i = 0; i < count; i++) {
        entries[i] = sound.store->wal.entries.items[i].entry;
        entries[i].value = fuzz_edit(entries[i].value, i, 2 * count, input, arena);
        entries[i].key = fuzz_edit(entries[i].key, count + i, 2 * count, input, arena);
    }
    EXPECT_OK(store->wal.wal.ops->commit(&store->wal.wal, entries, count, &err));

    struct sums sums;
    if (!store_restart(store, &err) || !store_read(store, &sums, &err) ||
        (fuzz_is_thorough() &&
         (!ingester_flush(store->ingester, &err) || !store_read(store, &sums, &err)))) {
        EXPECT(err.code != CODE_INTERNAL && *err.message);
        return false;
    }
    return sums.digest == sound_sums.digest;
}
