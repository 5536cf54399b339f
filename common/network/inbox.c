#include "common/network/inbox.h"

#include "common/model/tenant.h"
#include "common/network/wire.h"

// A message, from its arrival to its reply.
struct visit {
    struct task task;
    struct inbox *inbox;
    struct inbound *inbound;
    struct budget budget;
    struct arena arena;
    struct bytes message;

    struct call call; // For LINK_CALL, as is `response`.
    union read_response response;

    Wire__Outcomes outcomes; // For LINK_WRITE, as is the rest.
    struct burst burst;
    atomic_size_t pending; // Writes under way, and 1 while they are being started.
};

struct visiting_write {
    struct call call;
    struct write_request request;
    struct upload upload;
    struct visit *visit;
    Wire__Outcome *outcome;
};

static void visit_destroy(struct visit *visit)
{
    arena_release(&visit->arena);
    free(visit);
}

static void serve(const struct inbox *inbox, struct call *call)
{
    struct endpoint *endpoint = inbox->endpoints[call->service];
    if (endpoint)
        endpoint->serve(endpoint, call);
    else
        call_finish(call, &(struct error){CODE_UNAVAILABLE, "another component has its address"});
}

static bool decode(struct visit *visit, const ProtobufCMessageDescriptor *type,
                   ProtobufCMessage **out, struct error *err)
{
    bool ok = wire_decode(type, visit->message, &visit->arena, out, err);
    arena_discard(&visit->arena, (void *)visit->message.data, visit->message.size);
    return ok;
}

static void call_done(struct call *call)
{
    struct visit *visit = CONTAINER_OF(call, struct visit, call);
    Wire__Response response = WIRE__RESPONSE__INIT;
    if (call->error.code == CODE_OK && !wire_put_response(call, &response, &call->error))
        wire__response__init(&response);
    Wire__Outcome outcome = wire_put_outcome(&call->error);
    response.needs_version = WIRE_VERSION;
    response.outcome = &outcome;
    response.ring_revision = call->ring_revision;
    visit->inbound->reply(visit->inbound, &response.base);
    visit_destroy(visit);
}

static void run_call(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    struct call *call = &visit->call;
    ProtobufCMessage *request;
    struct error err;
    *call = (struct call){.response = &visit->response,
                          .arena = &visit->arena,
                          .deadline = visit->inbound->deadline,
                          .done = call_done};
    if (deadline_check(call->deadline, &err) &&
        decode(visit, &wire__request__descriptor, &request, &err) &&
        wire_read_request((const Wire__Request *)request, call, &err))
        serve(visit->inbox, call);
    else
        call_finish(call, &err);
}

static void writes_unref(struct visit *visit)
{
    if (atomic_fetch_sub(&visit->pending, 1) != 1)
        return;
    visit->inbound->reply(visit->inbound, &visit->outcomes.base);
    visit_destroy(visit);
}

static void write_done(struct call *call)
{
    struct visiting_write *write = CONTAINER_OF(call, struct visiting_write, call);
    *write->outcome = wire_put_outcome(&call->error);
    writes_unref(write->visit);
}

// Each write has a budget of its own, so that none is found too large because of the others.
static bool read_write(const Wire__Write *got, struct visiting_write *write, struct error *err)
{
    struct visit *visit = write->visit;
    struct budget *budget = ARENA_NEW(&visit->arena, struct budget, err);
    struct arena *arena = budget ? arena_child(&visit->arena, err) : NULL;
    if (!arena)
        return false;
    *budget = budget_within(visit->inbox->budgets[LINK_WRITE]);
    arena_rebudget(arena, budget);
    write->call.arena = arena;
    write->request = (struct write_request){.tenant = got->tenant, .upload = &write->upload};
    return (tenant_check(bytes_of(got->tenant), err) || wire_malformed(err, "tenants")) &&
           wire_read_upload(wire_bytes(got->upload), arena, &write->upload, err);
}

static bool start_writes(struct visit *visit, struct error *err)
{
    ProtobufCMessage *message;
    if (!decode(visit, &wire__writes__descriptor, &message, err))
        return false;
    const Wire__Writes *got = (const Wire__Writes *)message;
    size_t count = got->n_writes;
    struct visiting_write *writes = ARENA_ZEROED(&visit->arena, struct visiting_write, count, err);
    wire__outcomes__init(&visit->outcomes);
    visit->outcomes.needs_version = WIRE_VERSION;
    visit->outcomes.n_outcomes = count;
    visit->outcomes.outcomes = MESSAGE_ARRAY(&visit->arena, wire__outcome, count, err);
    if (!writes || !visit->outcomes.outcomes)
        return false;
    visit->pending = count + 1;
    for (size_t i = 0; i < count; i++) {
        struct visiting_write *write = &writes[i];
        write->visit = visit;
        write->outcome = visit->outcomes.outcomes[i];
        write->call = (struct call){.recipient = got->writes[i]->recipient,
                                    .service = SERVICE_INGESTER,
                                    .method = METHOD_WRITE,
                                    .ring_revision = got->writes[i]->ring_revision,
                                    .request = &write->request,
                                    .deadline = visit->inbound->deadline,
                                    .burst = &visit->burst,
                                    .done = write_done};
        if (read_write(got->writes[i], write, err))
            serve(visit->inbox, &write->call);
        else
            call_finish(&write->call, err);
    }
    if (visit->burst.end)
        visit->burst.end(visit->burst.subject);
    return true;
}

static void run_writes(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    struct error err;
    if (start_writes(visit, &err)) {
        writes_unref(visit);
        return;
    }
    visit->inbound->refuse(visit->inbound, &err);
    visit_destroy(visit);
}

static void receive(struct receiver *receiver, struct inbound *inbound)
{
    struct inbox *inbox = CONTAINER_OF(receiver, struct inbox, receiver);
    bool is_write = inbound->route == LINK_WRITE;
    struct visit *visit = malloc(sizeof *visit);
    if (!visit) {
        inbound->refuse(inbound, &(struct error){CODE_UNAVAILABLE, "no memory for a message"});
        return;
    }
    *visit = (struct visit){.task = {.run = is_write ? run_writes : run_call},
                            .inbox = inbox,
                            .inbound = inbound,
                            .budget = budget_within(inbox->budgets[inbound->route]),
                            .arena = arena_init(&visit->budget)};
    struct error err;
    uint8_t *message = ARENA_ARRAY(&visit->arena, uint8_t, inbound->size, &err);
    if (!message) {
        inbound->refuse(inbound, &err);
        visit_destroy(visit);
        return;
    }
    inbound->take(inbound, message);
    visit->message = (struct bytes){message, inbound->size};
    tasks_submit(inbox->tasks, is_write ? TASK_WRITE : TASK_PEER, &visit->task);
}

struct inbox inbox_init(struct budget *writes, struct budget *reads, struct tasks *tasks)
{
    return (struct inbox){.receiver = {receive},
                          .budgets = {[LINK_WRITE] = writes, [LINK_CALL] = reads},
                          .tasks = tasks};
}
