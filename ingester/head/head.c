// The table of a head's services.
#include "ingester/head/head.h"

#include "common/base/lock.h"
#include "common/source/select.h"
#include "ingester/head/log.h"

#include <inttypes.h>
#include <stdio.h>

typedef VECTOR(struct service_head *) service_list;

struct head {
    struct head_context context;
    struct allotments *allotments;

    pthread_mutex_t mutex; // Never held along with a service's.
    struct arena arena;
    service_list services;
    struct hash_index index;
};

bool head_create(uint64_t generation, struct hash128 random, struct wal *wal,
                 struct allotments *allotments, struct head **out, struct error *err)
{
    struct head *head = malloc(sizeof *head);
    if (!head)
        return error_set(err, CODE_UNAVAILABLE, "no memory for a head");
    *head = (struct head){
        .context = {.generation = generation, .wal = wal, .budget = allotments->share},
        .allotments = allotments,
        .mutex = PTHREAD_MUTEX_INITIALIZER};
    snprintf(head->context.name, sizeof head->context.name, "head-%" PRIu64 "-%016" PRIx64,
             generation, random.low);
    *out = head;
    return true;
}

void head_destroy(struct head *head)
{
    if (!head)
        return;
    for (size_t i = 0; i < head->services.count; i++)
        service_head_destroy(head->services.items[i]);
    arena_release(&head->arena);
    pthread_mutex_destroy(&head->mutex);
    free(head);
}

const char *head_name(const struct head *head)
{
    return head->context.name;
}

const struct budget *head_budget(const struct head *head)
{
    return head->context.budget;
}

size_t head_memory_bytes(const struct head *head)
{
    return head->context.memory_bytes;
}

size_t head_logged_bytes(const struct head *head)
{
    return head->context.logged_bytes;
}

static bool add_service_locked(struct head *head, struct bytes tenant, struct bytes name,
                               struct budget *budget, struct service_head **out, struct error *err)
{
    if (!VECTOR_RESERVE(&head->arena, &head->services, 1, err) ||
        !service_head_create(&head->context, tenant, name, budget, out, err))
        return false;
    (*out)->position = (*out)->log_id = (uint32_t)head->services.count;
    head->services.items[head->services.count++] = *out;
    return true;
}

static bool find_service(struct head *head, const char *tenant, struct bytes name,
                         struct service_head **out, struct error *err)
{
    uint64_t hash = hash64(name, hash64(bytes_of(tenant), hash_table_seed));
    LOCK_SCOPE(&head->mutex);
    struct hash_probe probe = hash_index_probe(&head->index, hash);
    for (uint32_t id; hash_probe_next(&probe, &id);) {
        *out = head->services.items[id];
        if (bytes_equal((*out)->name, name) && strcmp((*out)->tenant, tenant) == 0)
            return true;
    }
    struct budget *budget;
    if (!allotments_get(head->allotments, tenant, &head->arena, &budget, err) ||
        !add_service_locked(head, bytes_of(tenant), name, budget, out, err))
        return false;
    // One that fails from here on stays out of the index, and so stays empty.
    struct service_head *service = *out;
    return interner_init(&service->interner, &service->arena, err) &&
           VECTOR_PUSH(&service->arena, &service->paths.nodes, ((struct node){0}), err) &&
           hash_index_add(&head->index, &head->arena, hash, service->position, err);
}

bool head_append(struct head *head, struct call *call, struct service_head **newly_dirty,
                 struct error *err)
{
    const struct write_request *request = call->request;
    struct service_head *service;
    bool is_newly_dirty;
    if (!find_service(head, request->tenant, request->upload->service, &service, err) ||
        !service_append(service, call, &is_newly_dirty, err))
        return false;
    *newly_dirty = is_newly_dirty ? service : NULL;
    return true;
}

// Nobody else knows of a head that is being replayed, so it needs no locks.
static bool replay_row(struct service_head *service, struct bytes value, struct error *err)
{
    struct reader reader = reader_init(value);
    int64_t totals[SERIES_MAX_TYPES];
    struct row_head row;
    if (!log_decode_row(&reader, service->series.items, service->series.count, totals, &row, err) ||
        !service_reserve_rows_locked(service, &row, 1, err))
        return false;
    service_add_row_locked(service, &row);
    service_publish_locked(service, (uint32_t)service->rows.count);
    return true;
}

static bool replay_entry(void *context, struct bytes encoded_key, struct bytes value,
                         struct error *err)
{
    struct head *head = context;
    struct log_key key;
    struct service_head *service;
    if (!log_key_decode(encoded_key, &key, err))
        return false;
    if (key.kind == LOG_HEADER) {
        struct bytes tenant;
        struct bytes name;
        if (!log_decode_header(value, &tenant, &name, err) ||
            !add_service_locked(head, tenant, name, NULL, &service, err))
            return false;
        service->log_id = key.service;
        return true;
    }
    service = head->services.count ? head->services.items[head->services.count - 1] : NULL;
    if (!service || service->log_id != key.service ||
        key.index != (key.kind == LOG_ROW ? service->rows.count : service->logged.dictionary_count))
        return error_set(err, CODE_DATA_LOSS, "an entry of service %u is missing", key.service);
    if (key.kind == LOG_ROW)
        return replay_row(service, value, err);
    service->logged.dictionary_count++;
    return log_replay_dictionary_locked(service, value, err);
}

bool head_replay(struct head *head, struct error *err)
{
    struct wal *wal = head->context.wal;
    if (!wal->ops->scan(wal, head->context.generation, (struct wal_visitor){replay_entry, head},
                        err))
        return error_wrap(err, "replay head %" PRIu64 " of the write-ahead log",
                          head->context.generation);
    for (size_t i = 0; i < head->services.count; i++) {
        // The log does not say whether any write failed.
        head->services.items[i]->unfinished_count = 1;
        arena_rebudget(&head->services.items[i]->arena, head->context.budget);
        service_count_memory_locked(head->services.items[i]);
    }
    return true;
}

// Of all tenants if `tenant` is NULL.
static bool list_services(struct head *head, const char *tenant, struct arena *arena,
                          service_list *out, struct error *err)
{
    LOCK_SCOPE(&head->mutex);
    for (size_t i = 0; i < head->services.count; i++) {
        struct service_head *service = head->services.items[i];
        if ((!tenant || strcmp(service->tenant, tenant) == 0) &&
            !VECTOR_PUSH(arena, out, service, err))
            return false;
    }
    return true;
}

bool head_search(struct head *head, const struct search *search, struct partition_visitor visitor,
                 struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(search->budget);
    service_list services = {0};
    if (!list_services(head, search->scope->tenant, &scratch, &services, err))
        return false;
    for (size_t i = 0; i < services.count; i++) {
        CLEANUP(arena_release) struct arena arena = arena_init(search->budget);
        struct partition *partition;
        bool is_admitted;
        if (!selector_admits_service(search->scope->selector, services.items[i]->name,
                                     search->deadline, &is_admitted, err))
            return false;
        if (is_admitted && (!service_open(services.items[i], UINT32_MAX, search->deadline, &arena,
                                          &partition, err) ||
                            !visitor.visit(visitor.context, partition, err)))
            return false;
    }
    return true;
}

bool head_open(struct head *head, const char *tenant, const struct source_id *source,
               struct deadline deadline, struct arena *arena, struct partition **out,
               struct error *err)
{
    pthread_mutex_lock(&head->mutex);
    struct service_head *service =
        source->partition < head->services.count ? head->services.items[source->partition] : NULL;
    pthread_mutex_unlock(&head->mutex);
    if (!service || strcmp(service->tenant, tenant) != 0)
        return error_set(err, CODE_NOT_FOUND, "%s has no partition %u", head->context.name,
                         source->partition);
    return service_open(service, source->record_count, deadline, arena, out, err);
}

bool head_open_all(struct head *head, struct arena *arena, struct tenant_partition **out,
                   size_t *count, struct error *err)
{
    service_list services = {0};
    if (!list_services(head, NULL, arena, &services, err))
        return false;
    *count = services.count;
    *out = ARENA_ARRAY(arena, struct tenant_partition, services.count, err);
    if (!*out)
        return false;
    for (size_t i = 0; i < services.count; i++) {
        (*out)[i].tenant = services.items[i]->tenant;
        if (!service_open(services.items[i], UINT32_MAX, DEADLINE_NEVER, arena,
                          &(*out)[i].partition, err))
            return false;
    }
    return true;
}
