#include "common/network/network.h"

#include "common/network/outbox.h"
#include "common/network/wire.h"

struct network {
    struct transport transport;
    struct outboxes outboxes;
};

// Any call but a write. It lives in the call's arena.
struct errand {
    struct exchange exchange;
    struct task decoding;
    struct call *call;
    struct tasks *tasks;
};

static bool decode(struct call *call, struct bytes reply, struct error *err)
{
    ProtobufCMessage *message;
    if (!wire_decode(&wire__response__descriptor, reply, call->arena, &message, err))
        return false;
    arena_discard(call->arena, (void *)reply.data, reply.size);
    const Wire__Response *response = (const Wire__Response *)message;
    call->ring_revision = response->ring_revision;
    return wire_read_outcome(response->outcome, err) && wire_read_response(response, call, err);
}

static void run_decoding(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, decoding);
    struct error err;
    call_finish(errand->call, decode(errand->call, errand->exchange.reply, &err) ? NULL : &err);
}

// A large answer would hold up the link's thread, and with it every acknowledgement.
static void errand_done(struct exchange *exchange)
{
    struct errand *errand = CONTAINER_OF(exchange, struct errand, exchange);
    if (exchange->error.code != CODE_OK)
        call_finish(errand->call, &exchange->error);
    else if (exchange->reply.size > 16 * KIB)
        tasks_submit(errand->tasks, TASK_PEER, &errand->decoding);
    else
        run_decoding(&errand->decoding);
}

static bool send_errand(const struct network_options *options, struct call *call, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_init(call->arena->budget);
    Wire__Request request;
    struct errand *errand = ARENA_NEW(call->arena, struct errand, err);
    if (!errand || !wire_put_request(call, &scratch, &request, err))
        return false;
    *errand = (struct errand){.exchange = {.address = call->address,
                                           .route = LINK_CALL,
                                           .deadline = call->deadline,
                                           .arena = call->arena,
                                           .done = errand_done},
                              .decoding = {.run = run_decoding},
                              .call = call,
                              .tasks = options->tasks};
    call->carrier = errand;
    if (options->link->ops->send(options->link, &errand->exchange, &request.base, err))
        return true;
    call->carrier = NULL;
    return false;
}

static void network_call(struct transport *transport, struct call *call)
{
    struct outboxes *outboxes = &CONTAINER_OF(transport, struct network, transport)->outboxes;
    struct error err;
    call->carrier = NULL;
    if (call->method == METHOD_WRITE)
        outboxes_send(outboxes, call);
    else if (!send_errand(&outboxes->options, call, &err))
        call_finish(call, &err);
}

static void network_cancel(struct transport *transport, struct call *call)
{
    struct outboxes *outboxes = &CONTAINER_OF(transport, struct network, transport)->outboxes;
    struct link *link = outboxes->options.link;
    if (!call->carrier)
        return;
    if (call->method == METHOD_WRITE)
        outboxes_cancel(outboxes, call);
    else
        link->ops->cancel(link, &((struct errand *)call->carrier)->exchange);
}

bool network_create(const struct network_options *options, struct transport **out,
                    struct error *err)
{
    static const struct transport_ops ops = {network_call, network_cancel, wire_pack_upload};
    struct network *network = malloc(sizeof *network);
    if (!network)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the transport");
    network->transport = (struct transport){&ops};
    outboxes_init(&network->outboxes, options);
    *out = &network->transport;
    return true;
}

void network_stop(struct transport *transport)
{
    if (transport)
        outboxes_stop(&CONTAINER_OF(transport, struct network, transport)->outboxes);
}

void network_destroy(struct transport *transport)
{
    if (!transport)
        return;
    struct network *network = CONTAINER_OF(transport, struct network, transport);
    outboxes_release(&network->outboxes);
    free(network);
}
