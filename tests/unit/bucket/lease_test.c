#include "common/base/log.h"
#include "common/remote/lease.h"
#include "common/remote/s3/timestamp.h"
#include "tests/unit/support/fake_clock.h"
#include "tests/unit/support/test.h"

struct fixture {
    struct arena arena;
    struct fake_clock clock;
    struct lease lease;
    struct error err;
    int64_t life_ns; // 0 if they last.
    enum error_code failure;
    size_t fetch_count;
    bool asks_during_fetch;
    const char *given_during_fetch;
};

// NULL on failure.
static const char *current_id(struct fixture *fixture)
{
    const struct web_call call = {.arena = &fixture->arena, .err = &fixture->err};
    struct credentials credentials;
    return lease_get(&fixture->lease, &call, &credentials) ? credentials.id : NULL;
}

// The ID is the number of the fetch.
static bool fetch(const void *source, const struct web_call *call, struct credentials *out)
{
    struct fixture *fixture = (struct fixture *)source;
    fixture->fetch_count++;
    if (fixture->asks_during_fetch) {
        fixture->asks_during_fetch = false;
        fixture->given_during_fetch = current_id(fixture);
    }
    out->id = arena_printf(call->arena, call->err, "%zu\n", fixture->fetch_count);
    out->expires_ns = fixture->life_ns ? fixture->clock.now_ns + fixture->life_ns : 0;
    return !fixture->failure || error_set(call->err, fixture->failure, "no answer");
}

static void fixture_init(struct fixture *fixture, int64_t life_ns)
{
    *fixture = (struct fixture){.clock = fake_clock_init(test_seed()), .life_ns = life_ns};
    fixture->lease =
        (struct lease){.fetch = fetch, .source = fixture, .clock = &fixture->clock.clock};
    EXPECT(lease_start(&fixture->lease, &fixture->arena, &fixture->err));
    log_set_level(LOG_ERROR);
    EXPECT_BYTES(bytes_of(current_id(fixture)), "1");
}

static void fixture_release(struct fixture *fixture)
{
    arena_release(&fixture->arena);
}

#define FIXTURE(life_ns)                                                                           \
    CLEANUP(fixture_release) struct fixture fixture;                                               \
    fixture_init(&fixture, life_ns)

static struct bytes id_after(struct fixture *fixture, int64_t duration_ns)
{
    fake_clock_advance(&fixture->clock, duration_ns);
    return bytes_of(current_id(fixture));
}

TEST(credentials_that_last_are_fetched_once)
{
    FIXTURE(0);
    EXPECT_BYTES(id_after(&fixture, 1000 * NS_PER_DAY), "1");
}

TEST(credentials_are_renewed_five_minutes_early_or_at_half_a_short_life)
{
    FIXTURE(NS_PER_HOUR);
    fixture.life_ns = NS_PER_MINUTE;
    EXPECT_BYTES(id_after(&fixture, 55 * NS_PER_MINUTE - 1), "1");
    EXPECT_BYTES(id_after(&fixture, 1), "2");
    EXPECT_BYTES(id_after(&fixture, 30 * NS_PER_SECOND - 1), "2");
    EXPECT_BYTES(id_after(&fixture, 1), "3");
}

TEST(other_callers_neither_wait_for_a_renewal_nor_repeat_it)
{
    FIXTURE(NS_PER_HOUR);
    fixture.asks_during_fetch = true;
    EXPECT_BYTES(id_after(&fixture, 56 * NS_PER_MINUTE), "2");
    EXPECT_BYTES(bytes_of(fixture.given_during_fetch), "1");
}

TEST(while_renewal_fails_old_credentials_serve_until_they_expire)
{
    FIXTURE(NS_PER_HOUR);
    fixture.failure = CODE_NOT_FOUND;
    for (int second = 1; second < 3600; second++)
        EXPECT_BYTES(id_after(&fixture, NS_PER_SECOND), "1");
    EXPECT(fixture.fetch_count > 5 && fixture.fetch_count < 15);
    EXPECT_BYTES(id_after(&fixture, NS_PER_SECOND), "");
    struct error err = fixture.err;
    EXPECT_ERROR(false, CODE_FAILED_PRECONDITION, "get credentials: no answer");
    fixture.failure = CODE_OK;
    EXPECT(current_id(&fixture));
}

TEST(an_expiry_is_read_in_any_zone)
{
    static const char *const texts[] = {"2024-01-01T00:00:00Z", "2024-01-01T00:00:00.123456Z",
                                        "2024-01-01T00:00:00", "2024-01-01T05:30:00+05:30",
                                        "2023-12-31T16:00:00.5-0800"};
    struct error err;
    int64_t time_ns;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        EXPECT_OK(s3_parse_timestamp(texts[i], &time_ns, &err));
        EXPECT_EQ(time_ns, FAKE_CLOCK_START_NS);
    }
    EXPECT_ERROR(s3_parse_timestamp("tomorrow", &time_ns, &err), CODE_FAILED_PRECONDITION,
                 "tomorrow");
}
