#include "common/tls/certificates.h"

#include "common/base/lock.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

// For TLS 1.2: those that HTTP/2 allows. All of TLS 1.3's are of this kind.
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

struct edition {
    SSL_CTX *context;
    struct arena arena;
    struct tls_pem pem;
    int64_t expiry_s;
};

struct certificates {
    struct tls_policy policy;
    pthread_mutex_t mutex;
    struct edition edition;
    uint64_t generation;
};

static void edition_release(struct edition *edition)
{
    SSL_CTX_free(edition->context);
    arena_release(&edition->arena);
}

static bool fail(const char *what, struct error *err)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return error_set(err, CODE_INVALID_ARGUMENT, "%s%s%s", what, reason ? ": " : "",
                     reason ? reason : "");
}

// With no password given, OpenSSL would ask the terminal for one.
static void *const no_password = (void *)"";

static bool add_to_chain(SSL_CTX *context, X509 *certificate)
{
    return SSL_CTX_get0_certificate(context) ? SSL_CTX_add1_chain_cert(context, certificate)
                                             : SSL_CTX_use_certificate(context, certificate);
}

static bool add_authority(SSL_CTX *context, X509 *certificate)
{
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate) &&
           SSL_CTX_add_client_CA(context, certificate);
}

// There must be one at least, and none may be cut short.
static bool add_each(SSL_CTX *context, const char *text, bool (*add)(SSL_CTX *, X509 *))
{
    BIO *input = BIO_new_mem_buf(text, -1);
    bool ok = false;
    for (X509 *one; input && (one = PEM_read_bio_X509(input, NULL, NULL, no_password));) {
        ok = add(context, one);
        X509_free(one);
        if (!ok)
            break;
    }
    BIO_free(input);
    if (!ok || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return false;
    ERR_clear_error();
    return true;
}

static bool use_key(SSL_CTX *context, const char *text, struct error *err)
{
    BIO *input = BIO_new_mem_buf(text, -1);
    EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, no_password) : NULL;
    BIO_free(input);
    if (!key)
        return fail("the key is not a private key in PEM without a password", err);
    bool ok = X509_check_private_key(SSL_CTX_get0_certificate(context), key) &&
              SSL_CTX_use_PrivateKey(context, key);
    EVP_PKEY_free(key);
    return ok || fail("the key does not belong to the certificate", err);
}

static int choose_protocol(SSL *session, const uint8_t **out, uint8_t *out_size,
                           const uint8_t *offered, unsigned offered_size, void *unused)
{
    (void)session;
    (void)unused;
    static const uint8_t ours[] = "\x02h2\x08http/1.1";
    return SSL_select_next_proto((uint8_t **)out, out_size, ours, sizeof ours - 1, offered,
                                 offered_size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static bool set_policy(SSL_CTX *context, struct tls_policy policy)
{
    static const int modes[] = {[TLS_CLIENTS_ANY] = SSL_VERIFY_NONE,
                                [TLS_CLIENTS_VERIFIED_IF_GIVEN] = SSL_VERIFY_PEER,
                                [TLS_CLIENTS_VERIFIED] =
                                    SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT};
    SSL_CTX_set_verify(context, modes[policy.clients], NULL);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    // Sessions resume by tickets, which cost this side no memory.
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return SSL_CTX_set_session_id_context(context, (const uint8_t *)"kiln", 4) &&
           SSL_CTX_set_cipher_list(context, CIPHERS) &&
           SSL_CTX_set_min_proto_version(context,
                                         policy.needs_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
}

static bool copy_pem(struct tls_pem pem, struct arena *arena, struct tls_pem *out,
                     struct error *err)
{
    *out = (struct tls_pem){0};
    return (out->chain = arena_string(arena, bytes_of(pem.chain), err)) &&
           (out->key = arena_string(arena, bytes_of(pem.key), err)) &&
           (!pem.authorities ||
            (out->authorities = arena_string(arena, bytes_of(pem.authorities), err)));
}

static bool edition_load(struct edition *edition, struct tls_policy policy, struct tls_pem pem,
                         struct error *err)
{
    ERR_clear_error();
    SSL_CTX *context = edition->context = SSL_CTX_new(TLS_server_method());
    if (!context || !set_policy(context, policy))
        return fail("cannot set TLS up", err);
    struct tm expiry;
    if (!add_each(context, pem.chain, add_to_chain) ||
        !ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context)), &expiry))
        return fail("the certificate is not a usable one in PEM", err);
    edition->expiry_s = timegm(&expiry);
    if (pem.authorities && !add_each(context, pem.authorities, add_authority))
        return fail("the authorities are not certificates in PEM", err);
    return use_key(context, pem.key, err) && copy_pem(pem, &edition->arena, &edition->pem, err);
}

bool certificates_create(struct tls_policy policy, struct certificates **out, struct error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for certificates");
    **out = (struct certificates){.policy = policy, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return true;
}

void certificates_destroy(struct certificates *certificates)
{
    if (!certificates)
        return;
    edition_release(&certificates->edition);
    pthread_mutex_destroy(&certificates->mutex);
    free(certificates);
}

bool certificates_replace(struct certificates *certificates, struct tls_pem pem, struct error *err)
{
    CLEANUP(edition_release) struct edition edition = {.arena = arena_init(NULL)};
    if (!edition_load(&edition, certificates->policy, pem, err))
        return false;
    LOCK_SCOPE(&certificates->mutex);
    struct edition old = certificates->edition;
    certificates->edition = edition;
    certificates->generation++;
    edition = old;
    return true;
}

uint64_t certificates_generation(struct certificates *certificates)
{
    LOCK_SCOPE(&certificates->mutex);
    return certificates->generation;
}

int64_t certificates_expiry_s(struct certificates *certificates)
{
    LOCK_SCOPE(&certificates->mutex);
    return certificates->edition.expiry_s;
}

bool certificates_copy(struct certificates *certificates, struct arena *arena, struct tls_pem *out,
                       struct error *err)
{
    LOCK_SCOPE(&certificates->mutex);
    return copy_pem(certificates->edition.pem, arena, out, err);
}

SSL *certificates_session(struct certificates *certificates)
{
    LOCK_SCOPE(&certificates->mutex);
    return SSL_new(certificates->edition.context);
}
