// tests/unit/support/test.h: declares and checks unit tests, on top of cmocka.
// A test program takes an optional pattern of test names, such as "*retry*".
#pragma once
#include "common/base/bytes.h"
#include "common/base/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(#name, name);                                                                \
    }                                                                                              \
    static void name(void **state __attribute__((unused)))

#define EXPECT(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))
#define EXPECT_EQ(actual, expected)                                                                \
    test_expect_equal((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
// Compares a `struct bytes` with a C string.
#define EXPECT_BYTES(actual, expected)                                                             \
    test_expect_bytes(actual, bytes_of(expected), #actual, __FILE__, __LINE__)

// These two look at the `struct error err` of the calling scope.
#define EXPECT_OK(call)                                                                            \
    ((call) ? (void)0 : test_fail(__FILE__, __LINE__, "%s failed: %s", #call, err.message))
#define EXPECT_ERROR(call, code, message_part)                                                     \
    test_expect_error(call, &err, code, message_part, __FILE__, __LINE__)

// The seed of property tests: KILN_TEST_SEED, or a fixed one. It is printed with a failure.
uint64_t test_seed(void);

// Steps `*state`, and returns a number below `limit`.
uint64_t test_random(uint64_t *state, uint64_t limit);

void test_register(const char *name, void (*run)(void **state));
int test_run_all(int argc, char **argv);
_Noreturn PRINTF(3, 4) void test_fail(const char *file, int line, const char *format, ...);
void test_expect_equal(int64_t actual, int64_t expected, const char *what, const char *file,
                       int line);
void test_expect_bytes(struct bytes actual, struct bytes expected, const char *what,
                       const char *file, int line);
void test_expect_error(bool succeeded, const struct error *err, enum error_code code,
                       const char *message_part, const char *file, int line);
