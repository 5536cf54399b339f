// The two ways to ask for a flush: the route, and a call that blocks.
#include "common/rpc/rpc.h"
#include "ingester/flush.pb-c.h"
#include "ingester/state.h"

struct requested_flush {
    struct call call;
    struct rpc_call *request;
};

static void answer_flush(struct call *call)
{
    struct rpc_call *request = CONTAINER_OF(call, struct requested_flush, call)->request;
    Flush__Empty response = FLUSH__EMPTY__INIT;
    if (call->error.code == CODE_OK)
        rpc_reply(request, &response.base);
    else
        rpc_fail(request, &call->error);
}

static void handle_flush(void *ingester, struct rpc_call *request)
{
    struct error err;
    struct arena *arena = request->http->arena;
    struct requested_flush *flush = ARENA_NEW(arena, struct requested_flush, &err);
    if (!flush) {
        rpc_fail(request, &err);
        return;
    }
    *flush = (struct requested_flush){{.arena = arena, .done = answer_flush}, request};
    upkeep_flush(ingester, &flush->call);
}

bool ingester_serve(struct ingester *ingester, struct http_server *server, struct budget *budget,
                    struct error *err)
{
    const struct rpc_method flush = {.path = "/ingester.v1.IngesterService/Flush",
                                     .request_type = &flush__empty__descriptor,
                                     .task_class = TASK_WRITE,
                                     .budget = budget,
                                     .max_request_bytes = KIB,
                                     .handle = handle_flush,
                                     .context = ingester};
    return rpc_serve(server, &flush, err);
}

bool ingester_flush(struct ingester *ingester, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    CLEANUP(latch_release) struct latch latch;
    latch_init(&latch, 1);
    struct waited_call flush = {{.arena = &arena, .done = waited_call_done}, &latch};
    upkeep_flush(ingester, &flush.call);
    tasks_wait(ingester->options.tasks, &latch);
    *err = flush.call.error;
    return err->code == CODE_OK;
}
