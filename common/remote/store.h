// common/remote/store.h: what a kind of object store implements. Each operation is one try. The
// prefix, retries, the joining of ranges and the cutting of an upload into parts are added to it.
//
// An operation fails with CODE_UNAVAILABLE if another try may work, CODE_NOT_FOUND for a missing
// object, and CODE_OUT_OF_RANGE for a range that starts past the end.
#pragma once
#include "common/remote/web.h"

#define OCTET_STREAM "application/octet-stream"

// An object that is written in parts.
struct parts {
    struct arena *arena; // Lasts as long as the upload.
    const char *id;
    uint64_t size; // Of the parts so far.
    VECTOR(const char *) tags;
    int file;
};

// What an operation is about, and what it gives back. Results live in the call's arena.
struct errand {
    const char *key; // With the prefix. For a listing, the start that keys must have.
    uint64_t offset;
    uint64_t size; // To `get`, 0 is the whole object. `measure` sets it.
    struct bytes data;

    struct parts *parts;
    bool is_last_part;

    const char *token; // Where a listing goes on; NULL at its start and after its end.
    VECTOR(struct bucket_object) objects;
    int64_t begun_before_ns;
};

struct store;
typedef bool store_operation(struct store *store, const struct web_call *call,
                             struct errand *errand);

struct store_ops {
    store_operation *get;
    store_operation *measure;
    store_operation *put;
    store_operation *remove;
    store_operation *list;

    store_operation *start_parts;
    store_operation *put_part;     // Must bear repeating.
    store_operation *finish_parts; // NULL if the last part does that.
    store_operation *abort_parts;  // This and `sweep` are NULL if the store expires parts itself.
    store_operation *sweep;        // One page, as `list`.
};

// A kind of store embeds it, and keeps all else that it needs in its arena.
struct store {
    struct bucket bucket;
    const struct store_ops *ops;
    struct arena arena;
    const struct remote_options *options;
    const char *prefix; // Empty, or ends in '/'.
    struct web *web;
};

// Makes a zeroed struct of `size` bytes that starts with a store.
MUST_USE struct store *store_create(size_t size, const struct store_ops *ops,
                                    const struct remote_options *options, struct error *err);

// Refuses a bucket's name, given by `flag`, that could not stand in a URL as it is.
MUST_USE bool store_check_name(const char *name, const char *flag, struct error *err);

#define error_set_no_bucket(err)                                                                   \
    error_set(err, CODE_FAILED_PRECONDITION, "the bucket does not exist")

// Hands out the store as a bucket once it has been listed. If that fails, or `is_set_up` is false
// and `err` says why, it destroys the store.
MUST_USE bool store_open(struct store *store, bool is_set_up, const char *name, struct bucket **out,
                         struct error *err);

// A call for setting the store up, whose results last as long as it does.
struct web_call store_setup_call(struct store *store, struct error *err);

// The value of the Range header for a `get`; NULL for the whole object.
#define RANGE_TEXT_BYTES 64
const char *errand_range(const struct errand *errand, char text[RANGE_TEXT_BYTES]);

// Takes the body of a successful `get`, and refuses a whole object in answer to a range.
MUST_USE bool errand_take_body(struct errand *errand, const struct web_response *response,
                               struct error *err);

// Takes a size in decimal.
MUST_USE bool errand_take_size(struct errand *errand, const char *size, struct error *err);
MUST_USE bool errand_add_object(struct errand *errand, const struct web_call *call, const char *key,
                                const char *size);
