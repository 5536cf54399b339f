#include "querier/api/request.h"

#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

#define NOW_MS (FAKE_CLOCK_START_NS / NS_PER_MS)
#define HOUR_MS (NS_PER_HOUR / NS_PER_MS)

static bool range_is_empty(const struct request *request, int64_t start_ms, int64_t end_ms)
{
    struct error err;
    struct window window;
    EXPECT_OK(request_window(request, start_ms, end_ms, &window, &err));
    struct query query = request_query(request, window);
    return query_is_empty(&query);
}

TEST(the_length_is_checked_after_the_look_back_has_raised_the_start)
{
    struct fake_clock fake = fake_clock_init(test_seed());
    struct request request = {
        .clock = &fake.clock,
        .limits = {.max_query_lookback_ns = NS_PER_HOUR, .max_query_length_ns = NS_PER_HOUR}};
    struct error err;
    struct window window;
    EXPECT_OK(request_window(&request, 1, NOW_MS, &window, &err));
    EXPECT_EQ(window.start_ms, NOW_MS - HOUR_MS);
    EXPECT_ERROR(request_window(&request, 1, NOW_MS + 1, &window, &err), CODE_INVALID_ARGUMENT,
                 "3600.001s long, and max_query_length is 3600s");
    EXPECT(range_is_empty(&request, 1, NOW_MS - HOUR_MS - 1));
    EXPECT(!range_is_empty(&request, 1, NOW_MS - HOUR_MS));
}

TEST(extreme_times_saturate)
{
    struct fake_clock fake = fake_clock_init(test_seed());
    struct request request = {.clock = &fake.clock};
    struct error err;
    struct window window;
    EXPECT_OK(request_window(&request, INT64_MIN, INT64_MAX, &window, &err));
    EXPECT_EQ(request_query(&request, window).range.start_ns, 0);
    EXPECT_EQ(request_query(&request, window).range.end_ns, INT64_MAX);
    EXPECT(range_is_empty(&request, INT64_MIN, -1));
}

TEST(max_nodes_has_a_default_and_a_maximum)
{
    static const struct {
        int64_t preset, maximum, asked, expected; // -1 is a refusal.
    } cases[] = {
        {10, 20, 0, 10}, {10, 20, 20, 20}, {10, 20, 21, -1}, {10, 20, -1, -1}, {30, 20, 0, 20},
        {0, 20, 0, 20},  {10, 0, -1, 0},   {0, 0, 0, 0},     {10, 0, 99, 99},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct request request = {.limits = {.max_flamegraph_nodes_default = cases[i].preset,
                                             .max_flamegraph_nodes_max = cases[i].maximum}};
        struct error err;
        size_t limit;
        bool ok = request_max_nodes(&request, cases[i].asked, &limit, &err);
        EXPECT_EQ(ok ? (int64_t)limit : -1, cases[i].expected);
    }
}

static bool allows_utf8(const char *accept)
{
    struct http_header headers[] = {{"accept", BYTES("text/html")}, {"accept", bytes_of(accept)}};
    struct http_request http = {.headers = headers, .header_count = COUNT_OF(headers)};
    return request_allows_utf8_names(&(struct request){.http = &http});
}

TEST(any_media_range_of_any_accept_header_can_allow_utf8_names)
{
    EXPECT(allows_utf8("*/*;allow-utf8-labelnames=true"));
    EXPECT(allows_utf8("a/b, */*; q=0.5; Allow-UTF8-LabelNames=\"true\" , c/d"));
    EXPECT(allows_utf8(";;=,,*/*; allow-utf8-labelnames=true"));
    EXPECT(!allows_utf8("*/*; allow-utf8-labelnames=false"));
    EXPECT(!allows_utf8("allow-utf8-labelnames=true"));
    EXPECT(!allows_utf8(""));
}

TEST(label_names_have_a_limit)
{
    CLEANUP(arena_release) struct arena arena = arena_init(NULL);
    struct request request = {.arena = &arena};
    struct error err;
    char name[] = "pod";
    char *given[1001];
    for (size_t i = 0; i < COUNT_OF(given); i++)
        given[i] = name;
    struct names names;
    EXPECT_OK(request_label_names(&request, "group_by", given, 1000, &names, &err));
    EXPECT_ERROR(request_label_names(&request, "group_by", given, 1001, &names, &err),
                 CODE_INVALID_ARGUMENT, "group_by has 1001 names, and the limit is 1000");
}
