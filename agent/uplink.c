#include "agent/uplink.h"

#include "agent/address.h"
#include "common/document/text.h"
#include "common/json/json.h"
#include "common/model/tenant.h"
#include "common/remote/web.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

struct uplink {
    struct destination destination;
    const struct agent_settings *settings;
    struct remote_options remote;
    struct web *web;
    const char *url;
};

// `*out` is NULL if there is no token.
static bool authorize(const struct agent_settings *settings, struct arena *arena, const char **out,
                      struct error *err)
{
    struct bytes token = bytes_trim(bytes_of(settings->token));
    if (*settings->token_file && !text_read_secret(settings->token_file, arena, &token, err))
        return error_wrap(err, "-agent.token-file");
    *out = token.size ? arena_printf(arena, err, "Bearer %.*s", (int)token.size, token.data) : NULL;
    return *out || !token.size;
}

// Only a fault of the profiles is final. A wrong token or address may be mended while they wait.
static bool check(const struct web_response *response, struct arena *arena, struct error *err)
{
    long status = response->status;
    if (status / 100 == 2)
        return true;
    json_t *json;
    struct bytes detail = bytes_trim(response->body);
    if (json_parse(detail, arena, &json, err))
        detail = bytes_of(json_string_value(json_object_get(json, "message")));
    bool is_final = status == 400 || status == 413 || status == 422;
    return error_set(
        err, is_final ? CODE_INVALID_ARGUMENT : CODE_UNAVAILABLE, "HTTP %ld %.*s%s", status,
        (int)MIN(detail.size, 400), detail.size ? (char *)detail.data : "",
        status == 401 || status == 403 ? "; check -agent.token-file and -agent.tenant-id" : "");
}

static bool push(struct destination *destination, struct bytes body, struct deadline deadline,
                 struct error *err)
{
    const struct uplink *uplink = CONTAINER_OF(destination, struct uplink, destination);
    const char *tenant = uplink->settings->tenant;
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const char *authorization;
    if (!authorize(uplink->settings, &arena, &authorization, err)) {
        err->code = CODE_UNAVAILABLE;
        return false;
    }
    const struct web_request request = {"POST", uplink->url,
                                        .headers = {{"content-type", "application/proto"},
                                                    {"expect", ""},
                                                    {TENANT_HEADER, *tenant ? tenant : NULL},
                                                    {"authorization", authorization}},
                                        .body = body};
    const struct web_call call = {uplink->web, deadline, &arena, err, MIB};
    struct web_response response;
    return web_send(&call, &request, &response) && check(&response, &arena, err);
}

static bool set_url(struct uplink *uplink, struct arena *arena, struct error *err)
{
    struct address address;
    if (!address_parse(uplink->settings->server_address, "-agent.server-address", arena, &address,
                       err))
        return false;
    uplink->url = arena_printf(arena, err, "%s/push.v1.PusherService/Push", address.url);
    return uplink->url != NULL;
}

bool uplink_create(const struct agent_settings *settings, struct arena *arena,
                   struct destination **out, struct error *err)
{
    struct uplink *uplink = ARENA_NEW(arena, struct uplink, err);
    if (!uplink)
        return false;
    *uplink = (struct uplink){
        .destination = {push}, .settings = settings, .remote = {.ca_path = settings->ca_file}};
    if (*settings->ca_file && access(settings->ca_file, R_OK) != 0)
        return error_set_errno(err, errno, "-agent.ca-file: %s", settings->ca_file);
    const char *authorization;
    *out = &uplink->destination;
    return set_url(uplink, arena, err) && authorize(settings, arena, &authorization, err) &&
           web_create(&uplink->remote, arena, &uplink->web, err);
}
