// common/base64/base64.h: bytes as text, through OpenSSL.
#pragma once
#include "common/base/writer.h"

// Reads the standard or the URL alphabet, with or without padding, on any number of lines.
// Fails with CODE_INVALID_ARGUMENT, and a message that calls the text `name`.
MUST_USE bool base64_decode(struct bytes text, const char *name, struct arena *arena,
                            struct bytes *out, struct error *err);

// Writes the standard alphabet, padded, on one line.
void base64_encode(struct bytes data, struct writer *writer);

// The same in the URL alphabet, without padding.
void base64_encode_url(struct bytes data, struct writer *writer);

// As base64_encode, for at most 3 MiB, into room for 4 digits for each 3 bytes begun and a NUL.
// Returns the number of digits.
size_t base64_spell(struct bytes data, char *out);

// As base64_encode, but gives a C string, or NULL.
MUST_USE char *base64_string(struct bytes data, struct arena *arena, struct error *err);
