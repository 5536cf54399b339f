#include "common/block/page.h"

#include "common/base/hash.h"

#include <inttypes.h>
#include <pthread.h>
#include <zstd.h>

#define CHECKSUM_BYTES sizeof(uint64_t)
#define COMPRESSION_LEVEL 5

// A column this long gets entropy tables of its own, by ending a zstd block after it.
#define OWN_BLOCK_BYTES 256

struct page_packer {
    ZSTD_CCtx *context;
    size_t lead_size; // Of the last page.
};

void page_ref_encode(struct page_ref ref, struct writer *writer)
{
    writer_uvarint(writer, ref.offset);
    writer_uvarint(writer, ref.size);
}

bool page_ref_decode(struct reader *reader, uint64_t limit, struct page_ref *out)
{
    return reader_uvarint(reader, &out->offset) && reader_uvarint(reader, &out->size) &&
           out->offset <= limit && out->size <= limit - out->offset;
}

static void free_context(void *context)
{
    ZSTD_freeCCtx(context);
}

bool page_packer_create(struct arena *arena, struct page_packer **out, struct error *err)
{
    struct page_packer *packer = ARENA_NEW(arena, struct page_packer, err);
    if (!packer)
        return false;
    packer->context = ZSTD_createCCtx();
    if (!packer->context)
        return error_set(err, CODE_UNAVAILABLE, "no memory for zstd");
    ZSTD_CCtx_setParameter(packer->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    *out = packer;
    return arena_defer(arena, free_context, packer->context, err);
}

bool page_pack(struct page_packer *packer, struct bytes content, uint64_t offset,
               struct arena *arena, struct bytes *out, struct error *err)
{
    // Each early end of a block costs a 3-byte header beyond zstd's own bound.
    size_t room = ZSTD_compressBound(content.size) + 3 * (content.size / OWN_BLOCK_BYTES);
    uint8_t *page = ARENA_ARRAY(arena, uint8_t, room + CHECKSUM_BYTES, err);
    if (!page)
        return false;
    ZSTD_CCtx_reset(packer->context, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(packer->context, content.size);
    ZSTD_outBuffer output = {page, room, 0};
    ZSTD_inBuffer input = {content.data, 0, 0};
    struct reader columns = reader_init(content);
    packer->lead_size = 0;
    struct bytes column;
    for (bool is_first = true; reader_sized(&columns, &column); is_first = false) {
        bool is_last = !reader_remaining(&columns);
        if (!is_last && column.size < OWN_BLOCK_BYTES)
            continue;
        input.size = reader_offset(&columns);
        size_t left = ZSTD_compressStream2(packer->context, &output, &input,
                                           is_last ? ZSTD_e_end : ZSTD_e_flush);
        if (left != 0)
            return error_set(err, CODE_INTERNAL, "compress a page: %s", ZSTD_getErrorName(left));
        if (is_first && !is_last)
            packer->lead_size = output.pos;
    }
    ASSERT(content.size > 0 && input.pos == content.size);

    uint64_t checksum = htole64(hash64((struct bytes){page, output.pos}, offset));
    memcpy(page + output.pos, &checksum, CHECKSUM_BYTES);
    *out = (struct bytes){page, output.pos + CHECKSUM_BYTES};
    return true;
}

struct page_lead page_packer_lead(const struct page_packer *packer, struct bytes page,
                                  uint64_t offset)
{
    return (struct page_lead){packer->lead_size,
                              hash64(bytes_slice(page, 0, packer->lead_size), offset)};
}

static pthread_key_t unpacker_key;

static void free_unpacker(void *context)
{
    ZSTD_freeDCtx(context);
}

static void create_unpacker_key(void)
{
    int failure = pthread_key_create(&unpacker_key, free_unpacker);
    ASSERT(!failure);
}

// Each thread keeps a context, because making one runs CPUID, which in a virtual machine costs more
// than unpacking most pages. NULL if there is no memory.
static ZSTD_DCtx *thread_unpacker(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_unpacker_key);
    if (!pthread_getspecific(unpacker_key)) {
        ZSTD_DCtx *context = ZSTD_createDCtx();
        if (pthread_setspecific(unpacker_key, context) != 0)
            ZSTD_freeDCtx(context);
    }
    return pthread_getspecific(unpacker_key);
}

bool page_unpack(struct bytes page, uint64_t offset, struct arena *arena, struct reader *out,
                 struct error *err)
{
    struct reader reader = reader_init(page);
    struct bytes frame;
    uint64_t checksum;
    if (!reader_bytes(&reader, page.size - CHECKSUM_BYTES, &frame) ||
        !reader_u64(&reader, &checksum) || checksum != hash64(frame, offset))
        return error_set(err, CODE_DATA_LOSS, "the page at byte %" PRIu64 " fails its checksum",
                         offset);

    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
    if (size >= ZSTD_CONTENTSIZE_ERROR)
        return error_set(err, CODE_DATA_LOSS, "the page at byte %" PRIu64 " has no size", offset);
    uint8_t *content = ARENA_ARRAY(arena, uint8_t, size, err);
    if (!content)
        return false;
    ZSTD_DCtx *unpacker = thread_unpacker();
    if (!unpacker)
        return error_set(err, CODE_UNAVAILABLE, "no memory for zstd");
    size_t unpacked = ZSTD_decompressDCtx(unpacker, content, size, frame.data, frame.size);
    if (unpacked != size)
        return error_set(err, CODE_DATA_LOSS, "unpack the page at byte %" PRIu64 ": %s", offset,
                         ZSTD_getErrorName(unpacked));
    *out = reader_init((struct bytes){content, size});
    return true;
}

static void destroy_unpacker(ZSTD_DCtx **context)
{
    ZSTD_freeDCtx(*context);
}

static bool unpack_more(ZSTD_DCtx *context, ZSTD_inBuffer *input, ZSTD_outBuffer output)
{
    return !ZSTD_isError(ZSTD_decompressStream(context, &output, input)) &&
           output.pos == output.size;
}

bool page_unpack_lead(struct bytes lead, uint64_t offset, uint64_t checksum, struct arena *arena,
                      uint8_t **out, size_t *size, struct error *err)
{
    if (checksum != hash64(lead, offset))
        return error_set(err, CODE_DATA_LOSS, "the page at byte %" PRIu64 " fails its checksum",
                         offset);
    // Not the thread's context, which would keep the window that a stream needs.
    CLEANUP(destroy_unpacker) ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return error_set(err, CODE_UNAVAILABLE, "no memory for zstd");
    ZSTD_inBuffer input = {lead.data, lead.size, 0};
    uint8_t start[UVARINT_MAX_BYTES];
    struct reader reader = reader_init((struct bytes){start, sizeof start});
    uint64_t stated;
    if (!unpack_more(context, &input, (ZSTD_outBuffer){start, sizeof start, 0}) ||
        !reader_uvarint(&reader, &stated) || stated < sizeof start)
        return error_set(err, CODE_DATA_LOSS, "the page at byte %" PRIu64 " begins badly", offset);
    *size = stated;
    *out = ARENA_ARRAY(arena, uint8_t, *size, err);
    if (!*out)
        return false;
    struct bytes known = reader_rest(&reader);
    memcpy(*out, known.data, known.size);
    return unpack_more(context, &input, (ZSTD_outBuffer){*out, *size, known.size}) ||
           error_set(err, CODE_DATA_LOSS, "the page at byte %" PRIu64 " begins badly", offset);
}
