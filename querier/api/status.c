// What this server is and can do, and the answers for the parts of Pyroscope that it lacks.
#include "common/json/json.h"
#include "querier/api/routes.h"
#include "querier/protocol/services.pb-c.h"
#include "querier/render/message.h"

#define VCS_SERVICE "/vcs.v1.VCSService/"

static bool build_info(const struct request *request, struct http_response *out, struct error *err)
{
    struct writer writer = writer_init(request->arena, err);
    writer_bytes(&writer, BYTES("{\"status\":\"success\",\"data\":{\"version\":"));
    json_write_string(&writer, bytes_of(request->version));
    writer_bytes(&writer, BYTES(",\"revision\":\"\",\"branch\":\"\",\"buildUser\":\"\","
                                "\"buildDate\":\"\",\"goVersion\":\"\"}}"));
    out->content_type = "application/json";
    return writer_finish(&writer, &out->body);
}

static bool feature_flags(const struct request *request, const void *in, void *response,
                          struct error *err)
{
    // Pyroscope's own list, by name. It reports utf8LabelNames as off although it serves them.
    static const struct {
        const char *name;
        bool enabled;
    } flags[] = {
        {"pyroscopeRuler", true},
        {"pyroscopeRulerFunctions", true},
        {"utf8LabelNames", false},
        {"v2StorageLayer", true},
    };
    (void)in;
    Api__FeatureFlagsResponse *out = response;
    out->n_feature_flags = COUNT_OF(flags);
    out->feature_flags = MESSAGE_ARRAY(request->arena, api__feature_flag, COUNT_OF(flags), err);
    if (!out->feature_flags)
        return false;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        out->feature_flags[i]->name = (char *)flags[i].name;
        out->feature_flags[i]->enabled = flags[i].enabled;
    }
    return true;
}

static bool nothing(const struct request *request, const void *in, void *out, struct error *err)
{
    (void)request, (void)in, (void)out, (void)err;
    return true;
}

static bool unsupported(const struct request *request, const void *in, void *out, struct error *err)
{
    (void)in, (void)out;
    return error_set(err, CODE_UNIMPLEMENTED, "%.*s is not supported",
                     BYTES_ARG(request->http->path));
}

const struct route status_routes[] = {
    {.path = "/api/v1/status/buildinfo",
     .access = ACCESS_READ,
     .get = build_info,
     .needs_no_tenant = true},
    {ROUTE_METHOD(ACCESS_READ, "/capabilities.v1.FeatureFlagsService/GetFeatureFlags",
                  feature_flags, api__empty, api__feature_flags_response)},
    {ROUTE_METHOD(ACCESS_READ, QUERIER_SERVICE "AnalyzeQuery", nothing, api__empty, api__empty)},
    {ROUTE_METHOD(ACCESS_READ, VCS_SERVICE "GithubApp", unsupported, api__empty, api__empty)},
    {ROUTE_METHOD(ACCESS_READ, VCS_SERVICE "GithubLogin", unsupported, api__empty, api__empty)},
    {ROUTE_METHOD(ACCESS_READ, VCS_SERVICE "GithubRefresh", unsupported, api__empty, api__empty)},
    {ROUTE_METHOD(ACCESS_READ, VCS_SERVICE "GetFile", unsupported, api__empty, api__empty)},
    {ROUTE_METHOD(ACCESS_READ, VCS_SERVICE "GetCommit", unsupported, api__empty, api__empty)},
    {ROUTE_METHOD(ACCESS_READ, VCS_SERVICE "GetCommits", unsupported, api__empty, api__empty)},
    {0},
};
