#include "tests/unit/support/test.h"

#include "common/base/hash.h"
#include "common/base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct CMUnitTest tests[512];
static size_t test_count;

void test_register(const char *name, void (*run)(void **state))
{
    ASSERT(test_count < COUNT_OF(tests));
    tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = run};
}

uint64_t test_seed(void)
{
    const char *seed = getenv("KILN_TEST_SEED");
    return seed ? strtoull(seed, NULL, 10) : 1;
}

uint64_t test_random(uint64_t *state, uint64_t limit)
{
    *state += 0x9e3779b97f4a7c15;
    return hash_mix(hash_mix(*state, 0), 0) % limit;
}

void test_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, " (KILN_TEST_SEED=%" PRIu64 ")\n", test_seed());
    _fail(file, line);
    abort();
}

void test_expect_equal(int64_t actual, int64_t expected, const char *what, const char *file,
                       int line)
{
    if (actual != expected)
        test_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

void test_expect_bytes(struct bytes actual, struct bytes expected, const char *what,
                       const char *file, int line)
{
    if (!bytes_equal(actual, expected))
        test_fail(file, line, "%s is\n%.*s\nnot\n%s", what, (int)actual.size,
                  actual.size ? (const char *)actual.data : "", (const char *)expected.data);
}

void test_expect_error(bool succeeded, const struct error *err, enum error_code code,
                       const char *message_part, const char *file, int line)
{
    if (succeeded)
        test_fail(file, line, "succeeded, but should fail with \"%s\"", message_part);
    if (err->code != code || !strstr(err->message, message_part))
        test_fail(file, line, "failed with %s \"%s\", not %s \"%s\"", error_code_name(err->code),
                  err->message, error_code_name(code), message_part);
}

int test_run_all(int argc, char **argv)
{
    log_set_level(LOG_ERROR);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], tests, test_count, NULL, NULL) != 0;
}
