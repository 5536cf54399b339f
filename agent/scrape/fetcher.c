#include "agent/scrape/fetcher.h"

#include "common/document/text.h"

#include <curl/curl.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_REFUSAL_BYTES 300

struct transfer {
    LIST_ENTRY(transfer) link;
    struct fetcher *fetcher;
    struct fetch *fetch;
    CURL *handle;
    struct curl_slist *headers;
    struct curl_slist *route;
    struct arena arena;
    VECTOR(uint8_t) body;
    struct error failure; // Ours, if its code is set.
    char cause[CURL_ERROR_SIZE];
};

struct fetcher {
    struct budget *budget;
    struct clock *clock;
    CURLM *multi;
    int epoll;
    int waker;
    int64_t timer_ns; // When libcurl wants to be called, by the steady clock.
    LIST_HEAD(, transfer) transfers;
};

static int on_socket(CURL *handle, curl_socket_t socket, int what, void *context, void *own)
{
    (void)handle, (void)own;
    const struct fetcher *fetcher = context;
    struct epoll_event event = {(what & CURL_POLL_IN ? (uint32_t)EPOLLIN : 0) |
                                    (what & CURL_POLL_OUT ? (uint32_t)EPOLLOUT : 0),
                                {.fd = socket}};
    // A socket that cannot be watched runs into its request's timeout.
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(fetcher->epoll, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(fetcher->epoll, EPOLL_CTL_MOD, socket, &event) != 0)
        epoll_ctl(fetcher->epoll, EPOLL_CTL_ADD, socket, &event);
    return 0;
}

static int on_timer(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct fetcher *fetcher = context;
    fetcher->timer_ns = timeout_ms < 0 ? INT64_MAX
                                       : clock_steady_ns(fetcher->clock) +
                                             (timeout_ms ? timeout_ms + 1 : 0) * NS_PER_MS;
    return 0;
}

static void destroy(void *subject)
{
    struct fetcher *fetcher = subject;
    ASSERT(LIST_EMPTY(&fetcher->transfers));
    curl_multi_cleanup(fetcher->multi);
    close(fetcher->epoll);
    close(fetcher->waker);
    curl_global_cleanup();
}

bool fetcher_create(struct budget *budget, struct clock *clock, struct arena *arena,
                    struct fetcher **out, struct error *err)
{
    struct fetcher *fetcher = *out = ARENA_NEW(arena, struct fetcher, err);
    if (!fetcher)
        return false;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, CODE_INTERNAL, "libcurl cannot start");
    *fetcher = (struct fetcher){.budget = budget,
                                .clock = clock,
                                .multi = curl_multi_init(),
                                .epoll = epoll_create1(EPOLL_CLOEXEC),
                                .waker = eventfd(0, EFD_CLOEXEC),
                                .timer_ns = INT64_MAX};
    if (!arena_defer(arena, destroy, fetcher, err))
        return false;
    struct epoll_event event = {EPOLLIN, {.fd = fetcher->waker}};
    struct rlimit files;
    if (!fetcher->multi || getrlimit(RLIMIT_NOFILE, &files) != 0 ||
        epoll_ctl(fetcher->epoll, EPOLL_CTL_ADD, fetcher->waker, &event) != 0)
        return error_set_errno(err, errno, "start the scraper");
    curl_multi_setopt(fetcher->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(fetcher->multi, CURLMOPT_SOCKETDATA, fetcher);
    curl_multi_setopt(fetcher->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(fetcher->multi, CURLMOPT_TIMERDATA, fetcher);
    // Half of the files are for the clients of our own port, and the store needs some.
    curl_multi_setopt(fetcher->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS,
                      (long)MIN(files.rlim_cur / 3, INT32_MAX));
    return true;
}

static long status_of(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static struct bytes body_of(const struct transfer *transfer)
{
    return (struct bytes){transfer->body.items, transfer->body.count};
}

static void evict(struct transfer *transfer)
{
    error_format(&transfer->failure, CODE_RESOURCE_EXHAUSTED,
                 "the answer was the largest, at %zu bytes, when the %zu bytes for answers ran "
                 "out; see -memory-limit",
                 transfer->body.count, transfer->fetcher->budget->limit_bytes);
    arena_release(&transfer->arena);
    memset(&transfer->body, 0, sizeof transfer->body);
}

static bool append(struct transfer *transfer, const char *data, size_t size)
{
    if (size > transfer->fetch->body_limit_bytes - transfer->body.count)
        return error_set(&transfer->failure, CODE_RESOURCE_EXHAUSTED,
                         "the answer is over the body_size_limit of %zu bytes",
                         transfer->fetch->body_limit_bytes);
    while (!VECTOR_RESERVE(&transfer->arena, &transfer->body, size, &(struct error){0})) {
        struct transfer *largest = transfer;
        for (struct transfer *other = LIST_FIRST(&transfer->fetcher->transfers); other;
             other = LIST_NEXT(other, link))
            largest = other->body.count > largest->body.count ? other : largest;
        evict(largest);
        if (largest == transfer)
            return false;
    }
    memcpy(transfer->body.items + transfer->body.count, data, size);
    transfer->body.count += size;
    return true;
}

static bool append_lines(struct transfer *transfer, const char *data, size_t size)
{
    for (const char *end; (end = memchr(data, '\n', size));) {
        size_t taken = (size_t)(end - data) + 1;
        struct error err;
        if (!append(transfer, data, taken))
            return false;
        if (!transfer->fetch->on_line(transfer->fetch, body_of(transfer), &err)) {
            transfer->failure = err;
            return false;
        }
        transfer->body.count = 0;
        data += taken;
        size -= taken;
    }
    return !size || append(transfer, data, size);
}

static size_t on_body(const char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    bool is_good = status_of(transfer) == 200;
    if (!size || transfer->failure.code || (!is_good && transfer->body.count > MAX_REFUSAL_BYTES))
        return 0;
    return (is_good && transfer->fetch->on_line ? append_lines : append)(transfer, data, size)
               ? size
               : 0;
}

static bool add_line(struct curl_slist **list, const char *line, struct error *err)
{
    *list = line ? curl_slist_append(NULL, line) : NULL;
    return *list || error_set(err, CODE_UNAVAILABLE, "no memory for a request");
}

static bool authenticate(struct transfer *transfer, struct arena *arena, struct error *err)
{
    const struct access *access = transfer->fetch->access;
    struct bytes secret = bytes_of(access->secret);
    if (access->secret_file && !text_read_secret(access->secret_file, arena, &secret, err))
        return false;
    if (access->username) {
        curl_easy_setopt(transfer->handle, CURLOPT_USERNAME, access->username);
        curl_easy_setopt(transfer->handle, CURLOPT_PASSWORD, secret.data);
        return true;
    }
    return !secret.size ||
           add_line(&transfer->headers,
                    arena_printf(arena, err, "Authorization: %s %s",
                                 access->secret_type ? access->secret_type : "Bearer", secret.data),
                    err);
}

// libcurl checks a certificate against the URL's host, so the name goes there, and the address
// becomes where to connect to. `url` has a scheme, an address and a path.
static bool rename_server(struct transfer *transfer, const char **url, struct arena *arena,
                          struct error *err)
{
    const char *name = transfer->fetch->access->server_name;
    if (!name || !bytes_has_prefix(bytes_of(*url), BYTES("https://")))
        return true;
    const char *address = *url + strlen("https://");
    const char *path = strchrnul(address, '/');
    const char *colon = memrchr(address, ':', (size_t)(path - address));
    const char *port = colon && path[-1] != ']' ? colon : path;
    *url = arena_printf(arena, err, "https://%s%s", name, port);
    return *url &&
           add_line(&transfer->route,
                    arena_printf(arena, err, "::%.*s:", (int)(port - address), address), err);
}

static void set_tls(CURL *handle, const struct access *access)
{
    if (access->ca_file) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, access->ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(handle, CURLOPT_SSLCERT, access->cert_file);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, access->key_file);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, access->skips_verification ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, access->skips_verification ? 0L : 2L);
}

static bool describe(struct transfer *transfer, const char *url, int64_t timeout_ns,
                     struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    const struct access *access = transfer->fetch->access;
    CURL *handle = transfer->handle;
    if (!authenticate(transfer, &arena, err) || !rename_server(transfer, &url, &arena, err))
        return false;
    set_tls(handle, access);
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, transfer->route);
    // A proxy in the environment is for the way out, and would not reach a pod.
    curl_easy_setopt(handle, CURLOPT_PROXY, access->proxy_url ? access->proxy_url : "");
    // With a connection to itself, a request that is cut off takes no other along.
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(timeout_ns / NS_PER_MS + 1));
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "kiln");
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // Otherwise ending a request waits for its name lookup, and a renewed authority waits a day.
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(handle, CURLOPT_CA_CACHE_TIMEOUT, 60L);
#endif
    return true;
}

// Takes it from libcurl and from its fetch, and leaves the body.
static void detach(struct transfer *transfer)
{
    transfer->fetch->transfer = NULL;
    LIST_REMOVE(transfer, link);
    if (transfer->handle)
        curl_multi_remove_handle(transfer->fetcher->multi, transfer->handle);
    curl_easy_cleanup(transfer->handle);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->route);
}

void fetch_cancel(struct fetch *fetch)
{
    struct transfer *transfer = fetch->transfer;
    if (!transfer)
        return;
    detach(transfer);
    arena_release(&transfer->arena);
    free(transfer);
}

bool fetch_start(struct fetcher *fetcher, struct fetch *fetch, const char *url, int64_t timeout_ns,
                 struct error *err)
{
    ASSERT(!fetch->transfer);
    struct transfer *transfer = fetch->transfer = malloc(sizeof *transfer);
    if (!transfer)
        return error_set(err, CODE_UNAVAILABLE, "no memory for a request");
    *transfer = (struct transfer){.fetcher = fetcher,
                                  .fetch = fetch,
                                  .handle = curl_easy_init(),
                                  .arena = arena_init(fetcher->budget)};
    LIST_INSERT_HEAD(&fetcher->transfers, transfer, link);
    error_format(err, CODE_UNAVAILABLE, "no memory for a request");
    bool ok = transfer->handle && describe(transfer, url, timeout_ns, err) &&
              curl_multi_add_handle(fetcher->multi, transfer->handle) == CURLM_OK;
    if (!ok)
        fetch_cancel(fetch);
    return ok;
}

static bool check(const struct transfer *transfer, CURLcode result, struct error *err)
{
    long status = status_of(transfer);
    struct bytes text = bytes_trim(
        (struct bytes){transfer->body.items, MIN(transfer->body.count, MAX_REFUSAL_BYTES)});
    text.size = bytes_utf8_prefix(text);
    if (status >= 200 && status != 200)
        return error_set(err, CODE_FAILED_PRECONDITION, "HTTP %ld %.*s", status, (int)text.size,
                         text.size ? (const char *)text.data : "");
    *err = transfer->failure;
    if (!err->code && result != CURLE_OK)
        error_format(err,
                     result == CURLE_OPERATION_TIMEDOUT ? CODE_DEADLINE_EXCEEDED : CODE_UNAVAILABLE,
                     "%s", *transfer->cause ? transfer->cause : curl_easy_strerror(result));
    return !err->code;
}

static void finish(CURL *handle, CURLcode result)
{
    void *own;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, &own);
    struct transfer *transfer = own;
    struct error err;
    bool ok = check(transfer, result, &err);
    detach(transfer);
    transfer->fetch->on_end(transfer->fetch, body_of(transfer), ok ? NULL : &err);
    arena_release(&transfer->arena);
    free(transfer);
}

static void act(struct fetcher *fetcher, curl_socket_t socket, uint32_t events)
{
    int count;
    curl_multi_socket_action(fetcher->multi, socket,
                             (events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                                 (events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                                 (events & EPOLLERR ? CURL_CSELECT_ERR : 0),
                             &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(fetcher->multi, &count));)
        finish(message->easy_handle, message->data.result);
}

void fetcher_wait(struct fetcher *fetcher, int64_t timeout_ns)
{
    int64_t timer_in_ns = fetcher->timer_ns - clock_steady_ns(fetcher->clock);
    timeout_ns = MAX(MIN(timeout_ns, timer_in_ns), 0);
    struct epoll_event events[256];
    int count = epoll_wait(fetcher->epoll, events, COUNT_OF(events),
                           (int)((timeout_ns + NS_PER_MS - 1) / NS_PER_MS));
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd != fetcher->waker)
            act(fetcher, events[i].data.fd, events[i].events);
    }
    if (clock_steady_ns(fetcher->clock) >= fetcher->timer_ns) {
        // libcurl says nothing if its next time is unchanged.
        fetcher->timer_ns = clock_steady_ns(fetcher->clock) + 100 * NS_PER_MS;
        act(fetcher, CURL_SOCKET_TIMEOUT, 0);
    }
}

void fetcher_wake(struct fetcher *fetcher)
{
    eventfd_write(fetcher->waker, 1);
}
