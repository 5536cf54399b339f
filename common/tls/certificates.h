// common/tls/certificates.h: what one port shows and trusts. It can be replaced while in use: new
// connections get the new one, and old ones go on. Any thread may call.
#pragma once
#include "common/base/arena.h"

struct certificates;

enum tls_clients {
    TLS_CLIENTS_ANY,
    TLS_CLIENTS_VERIFIED_IF_GIVEN,
    TLS_CLIENTS_VERIFIED,
};

struct tls_policy {
    enum tls_clients clients;
    bool needs_1_3; // Otherwise 1.2 will do.
};

struct tls_pem {
    const char *chain; // The own certificate first.
    const char *key;
    const char *authorities; // NULL for none.
};

// It is of no use until certificates_replace has succeeded.
MUST_USE bool certificates_create(struct tls_policy policy, struct certificates **out,
                                  struct error *err);

// Accepts NULL.
void certificates_destroy(struct certificates *certificates);

// Checks and copies `pem`. A failure changes nothing, and its message quotes none of the text.
MUST_USE bool certificates_replace(struct certificates *certificates, struct tls_pem pem,
                                   struct error *err);

// Grows with each replacement, from 1.
uint64_t certificates_generation(struct certificates *certificates);

// When the own certificate expires, in seconds since 1970.
int64_t certificates_expiry_s(struct certificates *certificates);

// For a library that does its own TLS. `*out` lives in `arena`.
MUST_USE bool certificates_copy(struct certificates *certificates, struct arena *arena,
                                struct tls_pem *out, struct error *err);

// For stream.c: a new SSL, or NULL.
struct ssl_st *certificates_session(struct certificates *certificates);
