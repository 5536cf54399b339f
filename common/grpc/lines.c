#include "common/grpc/lines.h"

#include <stdlib.h>

// Addresses come and go with pods.
#define IDLE_NS (10 * NS_PER_MINUTE)

struct line {
    LIST_ENTRY(line) link;
    grpc_channel *channel;
    int64_t made_ns; // By the steady clock, as is `used_ns`.
    int64_t used_ns;
    char address[];
};

static void line_destroy(struct line *line)
{
    LIST_REMOVE(line, link);
    grpc_channel_destroy(line->channel);
    free(line);
}

static bool should_redial(const struct line *line, int64_t now_ns)
{
    return now_ns - line->made_ns >= DIALER_REDIAL_NS &&
           grpc_channel_check_connectivity_state(line->channel, 0) ==
               GRPC_CHANNEL_TRANSIENT_FAILURE;
}

grpc_channel *lines_get(struct lines *lines, const char *address)
{
    int64_t now_ns = clock_steady_ns(lines->clock);
    for (struct line *next = LIST_FIRST(&lines->all); next;) {
        struct line *line = next;
        next = LIST_NEXT(line, link);
        bool is_wanted = strcmp(line->address, address) == 0;
        if (is_wanted ? should_redial(line, now_ns) : now_ns - line->used_ns >= IDLE_NS) {
            line_destroy(line);
        } else if (is_wanted) {
            line->used_ns = now_ns;
            return line->channel;
        }
    }
    size_t size = strlen(address) + 1;
    struct line *line = malloc(sizeof *line + size);
    grpc_channel_credentials *credentials = line ? mutual_dial(&lines->tls) : NULL;
    if (!credentials) {
        free(line);
        return NULL;
    }
    const grpc_arg arguments[] = {
        CORE_LINK_ARGUMENTS,
        core_argument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, lines->max_reply_bytes),
        {.type = GRPC_ARG_STRING,
         .key = GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
         .value.string = (char *)lines->tls.name}};
    size_t count = COUNT_OF(arguments) - !lines->tls.name;
    *line = (struct line){.channel = core_channel(address, credentials, arguments, count),
                          .made_ns = now_ns,
                          .used_ns = now_ns};
    grpc_channel_credentials_release(credentials);
    memcpy(line->address, address, size);
    LIST_INSERT_HEAD(&lines->all, line, link);
    return line->channel;
}

void lines_release(struct lines *lines)
{
    for (struct line *next = LIST_FIRST(&lines->all); next;) {
        struct line *line = next;
        next = LIST_NEXT(line, link);
        line_destroy(line);
    }
}
