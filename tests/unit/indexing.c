// SPDX-License-Identifier: MIT
#include "unit.h"

#include "shared/code/source/indexing.h"

#include <stdio.h>

static enum indexing indexing_in(const char *prelude, const char *body, const char *options)
{
    static const struct parameter x = {.name = "x"};
    char source[4096];
    uint8_t indexing;

    snprintf(source, sizeof source, "%s\nkernel void k(global int *x, int n) { %s }", prelude,
             body);

    bool is_known = source_indexing(source, options, "k", &x, 1, &indexing);

    assert_int_equal(is_known, indexing != INDEXING_UNKNOWN);
    return indexing;
}

#define ID "int i = get_global_id(0); "

TEST(only_an_index_that_is_the_global_id_counts)
{
    static const struct {
        const char *prelude, *body;
        enum indexing expected;
    } cases[] = {
        {"", "x[get_global_id(0)]++;", INDEXING_EVERY_ITEM},
        {"#define N 4", "const size_t i = (uint)get_global_id(0); x[i] = v.x * N;",
         INDEXING_EVERY_ITEM},
        {"void k(global int *, int);", ID "x[i] = n ? i : -i; /* x[0] */", INDEXING_EVERY_ITEM},
        {"", ID "if (i >= n) return; x[i] = 1;", INDEXING_SOME_ITEMS},
        {"#define GUARD if (!n) return", ID "GUARD; x[i] = 1;", INDEXING_SOME_ITEMS},
        {"#include \"a.h\"", ID "x[i] = 1;", INDEXING_SOME_ITEMS},
        {"", ID "x[i] = x[i + 1];", INDEXING_UNKNOWN},
        {"", ID "x += n; x[i] = 1;", INDEXING_UNKNOWN},
        {"", ID "f(&x[i]);", INDEXING_UNKNOWN},
        {"", "int i = get_global_id(0) * 2; x[i] = 1;", INDEXING_UNKNOWN},
        {"", "uchar i = get_global_id(0); x[i] = 1;", INDEXING_UNKNOWN},
        {"", "x[get_global_id(1)] = 1;", INDEXING_UNKNOWN},
        {"#define OUT x", ID "x[i] = OUT[0];", INDEXING_UNKNOWN},
        {"#define NEXT(v) v++", ID "NEXT(i); x[i] = 1;", INDEXING_UNKNOWN},
        {"void k(global int *x) { *x = 1; }", ID "x[i] = 1;", INDEXING_UNKNOWN},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(indexing_in(cases[i].prelude, cases[i].body, ""), cases[i].expected);
    assert_int_equal(indexing_in("", ID "x[i] = OUT[0];", "-D OUT=x"), INDEXING_UNKNOWN);
}

/* The answer is the weakest of its statements', and any part of the body can be scanned. */
TEST(random_bodies)
{
    static const struct {
        const char *text;
        enum indexing at_most;
    } statements[] = {
        {"n = f(i, n) + i;", INDEXING_EVERY_ITEM},
        {"n += i == 2;", INDEXING_EVERY_ITEM},
        {"n = p->x - i;", INDEXING_EVERY_ITEM},
        {"n = \"x[0] }\"[i];", INDEXING_EVERY_ITEM},
        {"if (n) return;", INDEXING_SOME_ITEMS},
        {"while (n--) {}", INDEXING_SOME_ITEMS},
        {"i <<= 1;", INDEXING_UNKNOWN},
        {"--i;", INDEXING_UNKNOWN},
        {"g(&i);", INDEXING_UNKNOWN},
        {"{ int i; }", INDEXING_UNKNOWN},
        {"g(x);", INDEXING_UNKNOWN},
    };

    for (int round = 0; round < 2000; round++) {
        enum indexing expected = INDEXING_EVERY_ITEM;
        char body[512];
        int length = snprintf(body, sizeof body, ID);

        for (uint64_t left = random_below(4); left > 0; left--) {
            size_t chosen = random_below(COUNT_OF(statements));

            length += snprintf(body + length, sizeof body - (size_t)length, "%s ",
                               statements[chosen].text);
            expected = (enum indexing)min_u64(expected, statements[chosen].at_most);
        }
        length += snprintf(body + length, sizeof body - (size_t)length, "x[i] = n;");
        assert_int_equal(indexing_in("", body, ""), expected);
        body[random_below((uint64_t)length - 5)] = '\0';
        assert_int_equal(indexing_in("", body, ""), INDEXING_UNKNOWN);
    }
}

RUN(cmocka_unit_test(only_an_index_that_is_the_global_id_counts), cmocka_unit_test(random_bodies))
