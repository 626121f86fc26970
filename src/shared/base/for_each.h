// SPDX-License-Identifier: MIT
/* A loop for the preprocessor, over up to 16 parenthesised tuples. */
#pragma once

// clang-format off

/* MACRO(context, members of the tuple...) for each tuple, with SEPARATOR() between them. */
#define FOR_EACH(MACRO, SEPARATOR, context, ...) \
    SEVENTEENTH(__VA_ARGS__, EACH_16, EACH_15, EACH_14, EACH_13, EACH_12, EACH_11, EACH_10, EACH_9, \
                EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, ) \
    (MACRO, SEPARATOR, context, __VA_ARGS__)

#define COMMA() ,
#define NO_SEPARATOR()

/* The second argument after expansion. A macro that expands to a comma can thus select a text. */
#define SECOND(...) SECOND_(__VA_ARGS__)
#define SECOND_(first, second, ...) second

#define SEVENTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, ...) q
#define UNPACK(...) __VA_ARGS__
#define APPLY(MACRO, ...) MACRO(__VA_ARGS__)
#define EACH_1(M, S, c, tuple) APPLY(M, c, UNPACK tuple)
#define EACH_2(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_1(M, S, c, __VA_ARGS__)
#define EACH_3(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_2(M, S, c, __VA_ARGS__)
#define EACH_4(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_3(M, S, c, __VA_ARGS__)
#define EACH_5(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_4(M, S, c, __VA_ARGS__)
#define EACH_6(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_5(M, S, c, __VA_ARGS__)
#define EACH_7(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_6(M, S, c, __VA_ARGS__)
#define EACH_8(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_7(M, S, c, __VA_ARGS__)
#define EACH_9(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_8(M, S, c, __VA_ARGS__)
#define EACH_10(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_9(M, S, c, __VA_ARGS__)
#define EACH_11(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_10(M, S, c, __VA_ARGS__)
#define EACH_12(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_11(M, S, c, __VA_ARGS__)
#define EACH_13(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_12(M, S, c, __VA_ARGS__)
#define EACH_14(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_13(M, S, c, __VA_ARGS__)
#define EACH_15(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_14(M, S, c, __VA_ARGS__)
#define EACH_16(M, S, c, tuple, ...) EACH_1(M, S, c, tuple) S() EACH_15(M, S, c, __VA_ARGS__)
