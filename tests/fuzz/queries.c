// The target of the read API. An input is a few requests, each a line with its path and then its
// message, in JSON or binary. One with no message is a GET.
#include "tests/fuzz/front.h"

#define MAX_REQUESTS 4

FUZZ(query)
{
    // It holds a block and a head, and lasts until an input changes it.
    static struct front front;
    struct error err;
    if (!front.server) {
        front = front_init();
        EXPECT_EQ(front_fill(&front, 0, arena), 200);
        EXPECT_OK(ingester_flush(front.store->ingester, &err));
        EXPECT_EQ(front_fill(&front, 1, arena), 200);
    }
    struct store *store = front.store;
    size_t commit_count = store->wal.commit_count;
    uint64_t random_state = store->clock.random_state;
    bool is_accepted = true;
    for (size_t i = 0; i < MAX_REQUESTS && input.size; i++) {
        struct bytes message = fuzz_take_part(&input);
        struct bytes target = bytes_take_until(&message, '\n');
        const char *content_type = !message.size            ? NULL
                                   : message.data[0] == '{' ? "application/json"
                                                            : "application/proto";
        int status = front_ask(&front, target, content_type, message, arena);
        EXPECT(status < 500 || status == 501);
        is_accepted &= status == 200;
    }
    store->clock.random_state = random_state;
    if (store->bucket.objects.count != 1 || store->wal.commit_count != commit_count)
        front_release(&front);
    return is_accepted;
}
