// common/grpc/mutual.h: mutual TLS on a link. Each process shows one certificate, as a caller and
// as a callee, and takes only those that its authorities have signed.
#pragma once
#include "common/tls/certificates.h"

// What it points to must outlive its users.
struct mutual_tls {
    struct certificates *certificates; // NULL for no TLS.
    // A name that the other end's certificate must have. If NULL, a callee's must have the host of
    // its address, and a caller's may have any.
    const char *name;
    uint64_t generation; // The listener's own: of the certificates that gRPC has.
};

// The rest is for this module's files.
struct grpc_call;

// NULL if there is no memory.
struct grpc_channel_credentials *mutual_dial(const struct mutual_tls *tls);

// `tls` must outlive the server.
struct grpc_server_credentials *mutual_listen(struct mutual_tls *tls);

MUST_USE bool mutual_check_caller(const struct mutual_tls *tls, struct grpc_call *call,
                                  struct error *err);
