// What every kind of store does with an errand: ask for its range, and take in the answer.
#include "common/remote/store.h"

#include <inttypes.h>
#include <stdio.h>

const char *errand_range(const struct errand *errand, char text[RANGE_TEXT_BYTES])
{
    snprintf(text, RANGE_TEXT_BYTES, "bytes=%" PRIu64 "-%" PRIu64, errand->offset,
             errand->offset + errand->size - 1);
    return errand->size ? text : NULL;
}

bool errand_take_body(struct errand *errand, const struct web_response *response, struct error *err)
{
    errand->data = response->body;
    return !errand->offset || response->status == 206 ||
           error_set(err, CODE_FAILED_PRECONDITION, "the store ignores ranges");
}

bool errand_take_size(struct errand *errand, const char *size, struct error *err)
{
    int64_t number;
    if (!bytes_to_int64(bytes_of(size), &number) || number < 0)
        return error_set(err, CODE_UNAVAILABLE, "the store gave no size");
    errand->size = (uint64_t)number;
    return true;
}

bool errand_add_object(struct errand *errand, const struct web_call *call, const char *key,
                       const char *size)
{
    return errand_take_size(errand, size, call->err) &&
           VECTOR_PUSH(call->arena, &errand->objects, ((struct bucket_object){key, errand->size}),
                       call->err);
}
