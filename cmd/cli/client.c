#include "cmd/cli/client.h"

#include "agent/address.h"
#include "cmd/cli/options.h"
#include "cmd/cli/terminal.h"
#include "cmd/config/quantity.h"
#include "common/json/json.h"
#include "common/model/tenant.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

#define DEFAULT_URL "http://localhost:4040"
#define DEFAULT_TIMEOUT_NS (5 * NS_PER_MINUTE)
// The pause between tries doubles each time.
#define FIRST_PAUSE_US 125000U
#define RETRY_COUNT 4U
#define PATIENT_RETRY_COUNT 9U

struct server_options {
    const char *prefix;
    enum option_id url;
    enum option_id tenant;
    enum option_id token;
    enum option_id ca_file;
};

static bool set_url(struct client *client, const char *given, struct arena *arena,
                    struct error *err)
{
    const char *flag = arena_printf(arena, err, "--%surl", client->option_prefix);
    struct address address;
    if (!flag || !address_parse(given, flag, arena, &address, err))
        return false;
    client->url = address.url;
    client->shown_url = address.shown_url;
    return true;
}

static bool open_server(struct invocation *invocation, struct server_options options,
                        struct client *out, struct error *err)
{
    const char *const *values = invocation->values;
    struct arena *arena = invocation->arena;
    *out = (struct client){.clock = invocation->clock,
                           .tenant = values[options.tenant],
                           .option_prefix = options.prefix,
                           .timeout_ns = DEFAULT_TIMEOUT_NS};
    if (values[OPTION_TIMEOUT] &&
        !quantity_parse(QUANTITY_DURATION, values[OPTION_TIMEOUT], &out->timeout_ns, err))
        return error_wrap(err, "--timeout");
    if (values[options.token] &&
        !(out->authorization = arena_printf(arena, err, "Bearer %s", values[options.token])))
        return false;
    const char *ca_path = values[options.ca_file] ? values[options.ca_file] : "";
    if (*ca_path && access(ca_path, R_OK) != 0)
        return error_set_errno(err, errno, "--%s %s", option_name(options.ca_file), ca_path);
    struct remote_options *remote = ARENA_NEW(arena, struct remote_options, err);
    if (!remote)
        return false;
    remote->ca_path = ca_path;
    return set_url(out, values[options.url] ? values[options.url] : DEFAULT_URL, arena, err) &&
           web_create(remote, arena, &out->web, err);
}

bool client_open(struct invocation *invocation, struct client *out, struct error *err)
{
    return open_server(
        invocation,
        (struct server_options){"", OPTION_URL, OPTION_TENANT, OPTION_TOKEN, OPTION_CA_FILE}, out,
        err);
}

bool client_open_source(struct invocation *invocation, struct client *out, struct error *err)
{
    if (!invocation->values[OPTION_FROM_URL])
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "--from-url is missing; it names the server to copy from");
    return open_server(invocation,
                       (struct server_options){"from-", OPTION_FROM_URL, OPTION_FROM_TENANT,
                                               OPTION_FROM_TOKEN, OPTION_FROM_CA_FILE},
                       out, err);
}

// Rewrites what web_send has said, which names the whole URL and then the cause.
static void explain_silence(const struct client *client, const char *path, struct error *err)
{
    const char *cause = strstr(err->message, path);
    if (err->code == CODE_DEADLINE_EXCEEDED) {
        error_format(err, err->code, "%s gave no answer in %gs; ask for less, or raise --timeout",
                     client->shown_url, (double)client->timeout_ns / NS_PER_SECOND);
    } else if (cause) {
        cause += strlen(path);
        error_format(err, err->code, "no answer from %s%s; check --%s%s", client->shown_url, cause,
                     client->option_prefix, strstr(cause, "certificate") ? "ca-file" : "url");
    }
}

static enum error_code code_of(long status)
{
    if (status == 400 || status == 413 || status == 422)
        return CODE_INVALID_ARGUMENT;
    if (status == 429)
        return CODE_RESOURCE_EXHAUSTED;
    return status == 502 || status == 503 ? CODE_UNAVAILABLE : CODE_FAILED_PRECONDITION;
}

static void explain_refusal(const struct client *client, const char *path,
                            const struct web_response *response, struct arena *arena,
                            struct error *err)
{
    json_t *json = NULL;
    const char *message = json_parse(response->body, arena, &json, err)
                              ? json_string_value(json_object_get(json, "message"))
                              : NULL;
    struct bytes text = bytes_trim(response->body);
    struct bytes line = bytes_trim(bytes_take_until(&text, '\n'));
    const char *prefix = client->option_prefix;
    long status = response->status;
    enum error_code code = code_of(status);
    if (status / 100 == 3)
        error_format(err, code, "%s redirects to %.200s; give that server as --%surl",
                     client->shown_url, response->location, prefix);
    else if (status == 404 || status == 405 || status == 501)
        error_format(err, code,
                     "%s does not serve %s (HTTP %ld); --%surl must name a kiln that has the "
                     "component for it",
                     client->shown_url, path, status, prefix);
    else if (message)
        error_format(err, code, "%s", message);
    else
        error_format(err, code, "%s answered HTTP %ld: %.*s", client->shown_url, status,
                     BYTES_ARG(line));
    if (status == 401 || (status == 403 && !message))
        error_format(err, code, "%.400s; check --%stenant and --%stoken", err->message, prefix,
                     prefix);
}

bool client_send(const struct client *client, struct web_request request,
                 enum repetition repetition, struct arena *arena, struct bytes *body,
                 struct error *err)
{
    const char *path = request.url;
    request.url = arena_printf(arena, err, "%s%s", client->url, path);
    if (!request.url)
        return false;
    request.may_stall = true;
    web_add_header(&request, "accept", "*/*; allow-utf8-labelnames=true");
    web_add_header(&request, "expect", "");
    web_add_header(&request, TENANT_HEADER, client->tenant);
    web_add_header(&request, "authorization", client->authorization);
    for (unsigned try = 0;; try++) {
        struct web_call call = {client->web, .arena = arena, .err = err,
                                .most_body_bytes = SIZE_MAX};
        if (client->timeout_ns)
            call.deadline = deadline_within(DEADLINE_NEVER, client->clock, client->timeout_ns);
        struct web_response response;
        bool is_answered = web_send(&call, &request, &response);
        *body = response.body;
        if (response.status / 100 == 2 && is_answered)
            return true;
        if (is_answered)
            explain_refusal(client, path, &response, arena, err);
        else
            explain_silence(client, path, err);
        bool may_pass = client->is_patient
                            ? err->code == CODE_UNAVAILABLE || err->code == CODE_RESOURCE_EXHAUSTED
                            : err->code == CODE_UNAVAILABLE && is_answered;
        if (!may_pass || repetition == SEND_ONCE ||
            try == (client->is_patient ? PATIENT_RETRY_COUNT : RETRY_COUNT))
            return false;
        usleep(FIRST_PAUSE_US << try);
    }
}

bool client_call_raw(const struct client *client, const char *path, const ProtobufCMessage *request,
                     struct arena *arena, struct bytes *body, struct error *err)
{
    struct writer writer = writer_init(arena, err);
    codec_encode(CODEC_PROTO, request, &writer);
    struct web_request post = {"POST", path, .headers = {{"content-type", "application/proto"}}};
    return writer_finish(&writer, &post.body) &&
           client_send(client, post, SEND_AGAIN_IF_BUSY, arena, body, err);
}

void *client_call(const struct client *client, const char *path, const ProtobufCMessage *request,
                  const ProtobufCMessageDescriptor *type, struct arena *arena, struct error *err)
{
    struct bytes body;
    ProtobufCMessage *answer;
    if (!client_call_raw(client, path, request, arena, &body, err))
        return NULL;
    if (codec_decode(CODEC_PROTO, type, body, arena, &answer, err))
        return answer;
    error_prefix(err, "%s does not answer as kiln does, so check --%surl", client->shown_url,
                 client->option_prefix);
    err->code = CODE_FAILED_PRECONDITION;
    return NULL;
}

bool client_print_json(struct invocation *invocation, const ProtobufCMessage *answer,
                       struct error *err)
{
    struct writer writer = writer_init(invocation->arena, err);
    codec_encode(CODEC_JSON, answer, &writer);
    struct bytes text;
    if (!writer_finish(&writer, &text))
        return false;
    terminal_write_lines(&invocation->out, text);
    return true;
}
