#include "cmd/storage/storage.h"

#include "common/base/files.h"
#include "common/bucket/disk_cache.h"
#include "common/bucket/filesystem.h"
#include "common/bucket/meter.h"

#include <fcntl.h>

static void close_bucket(void *bucket)
{
    bucket_destroy(bucket);
}

static bool open_bucket(const struct config *config, struct clock *clock, struct arena *arena,
                        struct bucket **out, struct error *err)
{
    struct remote_options *remote = ARENA_NEW(arena, struct remote_options, err);
    const char *directory =
        arena_printf(arena, err, "%s/%s", config->storage_filesystem_dir, config->storage_prefix);
    const char *own = arena_printf(arena, err, "%s/", config->data_path);
    if (!remote || !directory || !own)
        return false;
    if (config->storage_backend != BACKEND_FILESYSTEM && !directories_create(AT_FDCWD, own, err))
        return error_wrap(err, "-pyroscopedb.data-path");
    *remote = (struct remote_options){.prefix = config->storage_prefix,
                                      .ca_path = config->storage_ca_path,
                                      .temporary_directory = config->data_path,
                                      .clock = clock};
    switch (config->storage_backend) {
    case BACKEND_S3:
        remote->skips_verification = config->s3_skips_verification;
        return s3_bucket_create(remote, &config->s3, out, err);
    case BACKEND_GCS:
        remote->skips_verification = config->gcs_skips_verification;
        return gcs_bucket_create(remote, &config->gcs, out, err);
    case BACKEND_AZURE:
        return azure_bucket_create(remote, &config->azure, out, err);
    case BACKEND_FILESYSTEM:
        break;
    }
    // Profiles would quietly stay on a disk that nobody meant to keep.
    if (*config->s3.bucket_name || *config->gcs.bucket_name || *config->azure.container_name)
        return error_set(
            err, CODE_INVALID_ARGUMENT,
            "a bucket is named, but -storage.backend is filesystem; set it to s3, gcs or azure");
    return filesystem_bucket_create(directory, out, err) ||
           error_wrap(err, "-storage.filesystem.dir");
}

bool storage_open(const struct config *config, struct clock *clock, struct metrics *metrics,
                  struct arena *arena, struct storage *out, struct error *err)
{
    if (!open_bucket(config, clock, arena, &out->bucket, err) ||
        !arena_defer(arena, close_bucket, out->bucket, err) ||
        !metered_bucket_create(out->bucket, clock, metrics, arena, &out->bucket, err))
        return false;
    out->cached = out->bucket;
    if (config->storage_backend == BACKEND_FILESYSTEM || !config->disk_cache_bytes ||
        !(config->targets & TARGET_STORE_GATEWAY))
        return true;
    return (disk_cache_create(out->bucket, config->data_path, (uint64_t)config->disk_cache_bytes,
                              &out->cached, err) ||
            error_wrap(err, "-store-gateway.disk-cache-size")) &&
           arena_defer(arena, close_bucket, out->cached, err);
}
