#include "common/grpc/mutual.h"

#include "common/grpc/core.h"

grpc_channel_credentials *mutual_dial(const struct mutual_tls *tls)
{
    if (!tls->certificates)
        return grpc_insecure_credentials_create();
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct tls_pem pem;
    if (!certificates_copy(tls->certificates, &arena, &pem, &(struct error){0}))
        return NULL;
    grpc_ssl_pem_key_cert_pair pair = {.private_key = pem.key, .cert_chain = pem.chain};
    return grpc_ssl_credentials_create(pem.authorities, &pair, NULL, NULL);
}

// gRPC asks before each handshake, under a lock of its own.
static grpc_ssl_certificate_config_reload_status fetch(void *context,
                                                       grpc_ssl_server_certificate_config **out)
{
    struct mutual_tls *tls = context;
    uint64_t generation = certificates_generation(tls->certificates);
    if (generation == tls->generation)
        return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct tls_pem pem;
    if (!certificates_copy(tls->certificates, &arena, &pem, &(struct error){0}))
        return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_FAIL;
    ASSERT(pem.authorities);
    grpc_ssl_pem_key_cert_pair pair = {.private_key = pem.key, .cert_chain = pem.chain};
    *out = grpc_ssl_server_certificate_config_create(pem.authorities, &pair, 1);
    tls->generation = generation;
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
}

grpc_server_credentials *mutual_listen(struct mutual_tls *tls)
{
    if (!tls->certificates)
        return grpc_insecure_server_credentials_create();
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY, fetch, tls));
}

// An authority may have signed for other programs too.
bool mutual_check_caller(const struct mutual_tls *tls, grpc_call *call, struct error *err)
{
    if (!tls->name)
        return true;
    grpc_auth_context *peer = grpc_call_auth_context(call);
    grpc_auth_property_iterator names =
        grpc_auth_context_find_properties_by_name(peer, GRPC_X509_SAN_PROPERTY_NAME);
    bool has_name = false;
    for (const grpc_auth_property *name; (name = grpc_auth_property_iterator_next(&names));)
        has_name |= bytes_equal_fold(
            (struct bytes){(const uint8_t *)name->value, name->value_length}, bytes_of(tls->name));
    grpc_auth_context_release(peer);
    return has_name || error_set(err, CODE_PERMISSION_DENIED,
                                 "the caller's certificate does not have the name %s", tls->name);
}
