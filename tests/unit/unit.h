// SPDX-License-Identifier: MIT
/* cmocka with what it needs, and random numbers that are the same in every run. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* flyrec has a macro of that name. */
#undef fail

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define RUN(...)                                          \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

static inline uint64_t random_bits(void)
{
    static uint64_t seed = 0x9e3779b97f4a7c15;

    seed ^= seed << 13;
    seed ^= seed >> 7;
    seed ^= seed << 17;
    return seed;
}

static inline uint64_t random_below(uint64_t limit)
{
    return random_bits() % limit;
}
