#include "common/remote/s3/credentials.h"

#include "common/document/text.h"
#include "common/remote/fields.h"
#include "common/remote/s3/timestamp.h"
#include "common/remote/xml.h"

#include <ctype.h>
#include <unistd.h>

// NULL if it is not set, or empty.
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *read_token(const struct web_call *call, const char *path)
{
    struct bytes token;
    return text_read_without_bom(path, call->arena, &token, call->err)
               ? arena_string(call->arena, bytes_trim(token), call->err)
               : NULL;
}

static bool check_temporary(struct credentials *credentials, const char *expiration,
                            struct error *err)
{
    if (!*credentials->id || !*credentials->secret)
        return error_set(err, CODE_FAILED_PRECONDITION, "the answer has no key");
    return !*expiration || s3_parse_timestamp(expiration, &credentials->expires_ns, err);
}

static bool assume_role(const struct s3_options *options, const struct web_call *call,
                        const char *token_path, struct credentials *out)
{
    const char *session = variable("AWS_ROLE_SESSION_NAME");
    const char *token = read_token(call, token_path);
    const struct web_pair form[WEB_MAX_PAIRS] = {{"Action", "AssumeRoleWithWebIdentity"},
                                                 {"RoleArn", variable("AWS_ROLE_ARN")},
                                                 {"RoleSessionName", session ? session : "kiln"},
                                                 {"Version", "2011-06-15"},
                                                 {"WebIdentityToken", token}};
    struct writer body = writer_init(call->arena, call->err);
    web_write_pairs(form, &body);
    struct web_request request = {.method = "POST", .url = options->sts_endpoint};
    struct web_response response;
    const struct xml *root = NULL;
    if (!token || !writer_finish(&body, &request.body) || !web_send(call, &request, &response))
        return false;
    bool is_xml = xml_parse(call, response.body, &root);
    if (!web_check(&response, xml_field(xml_child(root, "Error"), "Code"), call->err) || !is_xml)
        return false;
    const struct xml *given =
        xml_child(xml_child(root, "AssumeRoleWithWebIdentityResult"), "Credentials");
    *out =
        (struct credentials){xml_field(given, "AccessKeyId"), xml_field(given, "SecretAccessKey"),
                             xml_field(given, "SessionToken"), 0};
    return check_temporary(out, xml_field(given, "Expiration"), call->err);
}

// Gives the body of the answer as a C string, or NULL.
static const char *ask(const struct web_call *call, const char *method, const char *base,
                       const char *path, struct web_pair header)
{
    const struct web_request request = {
        .method = method,
        .url = arena_printf(call->arena, call->err, "%s%s", base, path),
        .headers = {header}};
    struct web_response response;
    return web_send(call, &request, &response) && web_check(&response, "", call->err)
               ? arena_string(call->arena, bytes_trim(response.body), call->err)
               : NULL;
}

// Containers and instances answer in one form.
static bool take_answer(const struct web_call *call, const char *answer, struct credentials *out)
{
    json_t *given;
    if (!answer || !json_answer(call, bytes_of(answer), &given))
        return false;
    *out =
        (struct credentials){json_field(given, "AccessKeyId"), json_field(given, "SecretAccessKey"),
                             json_field(given, "Token"), 0};
    return check_temporary(out, json_field(given, "Expiration"), call->err);
}

static bool ask_container(const struct web_call *call, const char *base, const char *path,
                          struct credentials *out)
{
    const char *token_path = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token =
        token_path ? read_token(call, token_path) : variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    return (token || !token_path) &&
           take_answer(
               call, ask(call, "GET", base, path, (struct web_pair){"Authorization", token}), out);
}

static bool ask_instance(const struct web_call *call, const char *base, struct credentials *out)
{
    static const char roles[] = "/latest/meta-data/iam/security-credentials/";
    const struct web_pair token = {
        "X-aws-ec2-metadata-token",
        ask(call, "PUT", base, "/latest/api/token",
            (struct web_pair){"X-aws-ec2-metadata-token-ttl-seconds", "60"})};
    const char *role = token.value ? ask(call, "GET", base, roles, token) : NULL;
    const char *path = role ? web_url(call, roles, role, false) : NULL;
    return path && take_answer(call, ask(call, "GET", base, path, token), out);
}

// As in AWS's SDK for Go, a value may be in quotes, or have a comment after it.
static struct bytes bare_value(struct bytes text)
{
    text = bytes_trim(text);
    if (text.size && (text.data[0] == '"' || text.data[0] == '\'')) {
        struct bytes rest = bytes_slice(text, 1, text.size);
        return bytes_take_until(&rest, text.data[0]);
    }
    for (size_t i = 1; i < text.size; i++) {
        if (isblank(text.data[i - 1]) && (text.data[i] == '#' || text.data[i] == ';'))
            return bytes_trim(bytes_slice(text, 0, i));
    }
    return text;
}

// Sets only what the file's profile has.
static bool read_shared_file(const struct web_call *call, const char *path, struct credentials *out)
{
    const char *profile = variable("AWS_PROFILE");
    const char *heading =
        arena_printf(call->arena, call->err, "[%s]", profile ? profile : "default");
    struct bytes rest;
    if (!heading || !text_read_without_bom(path, call->arena, &rest, call->err))
        return false;
    const struct {
        const char *name;
        const char **value;
    } keys[] = {{"aws_access_key_id", &out->id},
                {"aws_secret_access_key", &out->secret},
                {"aws_session_token", &out->token}};
    for (bool is_ours = false; rest.size;) {
        struct bytes line = bytes_trim(bytes_take_until(&rest, '\n'));
        if (bytes_has_prefix(line, BYTES("[")))
            is_ours = bytes_has_prefix(line, bytes_of(heading));
        struct bytes name = bytes_trim(bytes_take_until(&line, '='));
        for (size_t i = 0; is_ours && i < COUNT_OF(keys); i++) {
            if (!bytes_equal_fold(name, bytes_of(keys[i].name)))
                continue;
            *keys[i].value = arena_string(call->arena, bare_value(line), call->err);
            if (!*keys[i].value)
                return false;
        }
    }
    return true;
}

static const char *shared_file_path(const struct web_call *call)
{
    const char *named = variable("AWS_SHARED_CREDENTIALS_FILE");
    const char *home = variable("HOME");
    if (named || !home)
        return named;
    const char *path = arena_printf(call->arena, call->err, "%s/.aws/credentials", home);
    return path && access(path, F_OK) == 0 ? path : NULL;
}

bool s3_fetch_credentials(const void *source, const struct web_call *call, struct credentials *out)
{
    const struct s3_options *options = source;
    if (*options->access_key_id) {
        *out = (struct credentials){options->access_key_id, options->secret_access_key, "", 0};
        return true;
    }
    if (variable("AWS_ACCESS_KEY_ID")) {
        *out =
            (struct credentials){variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                                 variable("AWS_SESSION_TOKEN"), 0};
        return out->secret ||
               error_set(call->err, CODE_FAILED_PRECONDITION, "AWS_SECRET_ACCESS_KEY is not set");
    }
    const char *token_path = variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (token_path)
        return assume_role(options, call, token_path, out) || error_wrap(call->err, "web identity");

    const char *shared_path = shared_file_path(call);
    struct credentials shared = {"", "", "", 0};
    if (shared_path && !read_shared_file(call, shared_path, &shared))
        return false;
    if (*shared.id || *shared.secret) {
        *out = shared;
        return (*shared.id && *shared.secret) ||
               error_set(call->err, CODE_FAILED_PRECONDITION,
                         "%s needs both aws_access_key_id and aws_secret_access_key", shared_path);
    }
    // Another source would quietly be somebody else.
    if (variable("AWS_PROFILE"))
        return error_set(call->err, CODE_FAILED_PRECONDITION,
                         "the shared credentials file has no key for the profile '%s'",
                         variable("AWS_PROFILE"));

    const char *relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (relative || full)
        return ask_container(call, relative ? options->container_endpoint : full,
                             relative ? relative : "", out) ||
               error_wrap(call->err, "the container's endpoint");
    if (*options->metadata_endpoint)
        return ask_instance(call, options->metadata_endpoint, out) ||
               error_wrap(call->err, "instance metadata");
    return error_set(call->err, CODE_FAILED_PRECONDITION,
                     "there are none; set -storage.s3.access-key-id, or for an instance's role "
                     "-storage.s3.instance-metadata-endpoint");
}
