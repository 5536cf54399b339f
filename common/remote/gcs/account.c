#include "common/remote/gcs/account.h"

#include "common/base64/base64.h"
#include "common/remote/fields.h"

#include <inttypes.h>
#include <openssl/pem.h>

#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define ASSERTION_LIFE_S 3600

static void free_key(void *key)
{
    EVP_PKEY_free(key);
}

bool service_account_parse(const struct web_call *call, struct bytes json, struct clock *clock,
                           struct service_account *out)
{
    json_t *given;
    if (!json_answer(call, json, &given))
        return error_wrap(call->err, "the service account");
    *out = (struct service_account){json_field(given, "client_email"),
                                    json_field(given, "token_uri"), .clock = clock};
    BIO *text = BIO_new_mem_buf(json_field(given, "private_key"), -1);
    // The empty passphrase keeps OpenSSL from asking for one on the terminal.
    out->key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, "") : NULL;
    BIO_free(text);
    if (!arena_defer(call->arena, free_key, out->key, call->err))
        return false;
    return (out->key && *out->email && *out->token_url) ||
           error_set(call->err, CODE_INVALID_ARGUMENT,
                     "the service account needs client_email, token_uri and a private_key in PEM");
}

static bool sign(EVP_PKEY *key, struct bytes text, const struct web_call *call, struct bytes *out)
{
    size_t size = (size_t)EVP_PKEY_size(key);
    uint8_t *signature = ARENA_ARRAY(call->arena, uint8_t, size, call->err);
    EVP_MD_CTX *context = signature ? EVP_MD_CTX_new() : NULL;
    bool ok = context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
              EVP_DigestSign(context, signature, &size, text.data, text.size) == 1;
    EVP_MD_CTX_free(context);
    *out = (struct bytes){signature, size};
    return ok || error_set(call->err, CODE_FAILED_PRECONDITION, "cannot sign with the private key");
}

// A JSON Web Token, or NULL.
static const char *make_assertion(const struct service_account *account,
                                  const struct web_call *call, int64_t now_s)
{
    struct writer claims = writer_init(call->arena, call->err);
    writer_bytes(&claims, BYTES("{\"iss\":"));
    json_write_string(&claims, bytes_of(account->email));
    writer_bytes(&claims, BYTES(",\"aud\":"));
    json_write_string(&claims, bytes_of(account->token_url));
    writer_printf(&claims, ",\"scope\":\"" SCOPE "\",\"iat\":%" PRId64 ",\"exp\":%" PRId64 "}",
                  now_s, now_s + ASSERTION_LIFE_S);
    struct bytes text;
    if (!writer_finish(&claims, &text))
        return NULL;
    struct writer token = writer_init(call->arena, call->err);
    base64_encode_url(BYTES("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"), &token);
    writer_u8(&token, '.');
    base64_encode_url(text, &token);
    struct bytes signature;
    if (!writer_finish(&token, &text) || !sign(account->key, text, call, &signature))
        return NULL;
    writer_u8(&token, '.');
    base64_encode_url(signature, &token);
    return writer_string(&token);
}

static bool send_assertion(const struct service_account *account, const struct web_call *call,
                           int64_t now_ns, struct web_response *response)
{
    const struct web_pair form[WEB_MAX_PAIRS] = {
        {"assertion", make_assertion(account, call, now_ns / NS_PER_SECOND)},
        {"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}};
    struct writer body = writer_init(call->arena, call->err);
    web_write_pairs(form, &body);
    struct web_request request = {.method = "POST", .url = account->token_url};
    return form[0].value && writer_finish(&body, &request.body) &&
           web_send(call, &request, response);
}

static bool ask_instance(const struct service_account *account, const struct web_call *call,
                         struct web_response *response)
{
    const struct web_request request = {
        "GET",
        web_url(call, account->token_url,
                "/computeMetadata/v1/instance/service-accounts/default/token", true),
        .headers = {{"Metadata-Flavor", "Google"}}};
    return web_send(call, &request, response);
}

bool service_account_fetch(const void *source, const struct web_call *call, struct credentials *out)
{
    const struct service_account *account = source;
    int64_t now_ns = clock_now_ns(account->clock);
    struct web_response response;
    if (!(account->key ? send_assertion(account, call, now_ns, &response)
                       : ask_instance(account, call, &response)))
        return false;
    json_t *given = NULL;
    bool is_json = json_answer(call, response.body, &given);
    // OAuth answers a wrong key with 400.
    response.status = response.status == 400 ? 401 : response.status;
    if (!web_check(&response, json_field(given, "error_description"), call->err) || !is_json)
        return false;
    json_int_t life_s = json_integer_value(json_object_get(given, "expires_in"));
    *out = (struct credentials){.token = json_field(given, "access_token"),
                                .expires_ns =
                                    now_ns + MIN(MAX(life_s, 1), ASSERTION_LIFE_S) * NS_PER_SECOND};
    return *out->token || error_set(call->err, CODE_FAILED_PRECONDITION, "the answer has no token");
}
