// SPDX-License-Identifier: MIT
/* When flyrec explain takes a launch for hung. */
#include "unit.h"

#include "tool/explain/hang_evidence.h"

#include <json-c/json.h>

#define HOUR (3600 * NS_PER_SECOND)
#define GROUPS(run) "'checker': {'work_groups_run': " #run ", 'work_groups': 8}"
#define LOOP(course) "{'failure': 'timeout', 'endless': false, 'course': " course ", " GROUPS(1) "}"

static enum hang_sign sign_of(const char *answer, struct hang_facts facts)
{
    facts.checked = json_tokener_parse(answer);
    assert_true(facts.checked || strcmp(answer, "null") == 0);

    enum hang_sign sign = hang_sign_of(&facts);

    json_object_put(facts.checked);
    return sign;
}

static void time_alone_is_no_evidence(void **state)
{
    static const char *const answers[] = {"null",       "{" GROUPS(0) "}", "{" GROUPS(3) "}",
                                          LOOP("null"), LOOP("'nears'"),   LOOP("'meets'")};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        assert_int_equal(
            sign_of(answers[i], (struct hang_facts){.running_ns = HOUR, .is_host_blocked = true}),
            SIGN_NONE);
}

static void only_a_proof_needs_no_time(void **state)
{
    static const struct {
        const char *answer;
        enum hang_sign sign;
    } rows[] = {{LOOP("'repeats'"), SIGN_REPEATS},
                {LOOP("'misses'"), SIGN_MISSES},
                {LOOP("'waits'"), SIGN_WAITS},
                {"{'failure': 'divergence'}", SIGN_FAULT},
                {"{" GROUPS(8) "}", SIGN_OUTRUN}};
    struct hang_facts early = {.running_ns = HANG_GRACE_NS - 1, .is_host_blocked = true};
    struct hang_facts late = {.running_ns = HOUR, .is_host_blocked = true};

    (void)state;
    assert_int_equal(sign_of("{'endless': true}", early), SIGN_ENDLESS);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(sign_of(rows[i].answer, early), SIGN_NONE);
        assert_int_equal(sign_of(rows[i].answer, late), rows[i].sign);
    }
    late.is_host_blocked = false;
    assert_int_equal(sign_of(LOOP("'waits'"), late), SIGN_NONE);
}

static void an_earlier_launch_counts_unless_it_is_explained(void **state)
{
    struct hang_facts facts = {
        .running_ns = HANG_GRACE_NS, .has_run_before = true, .earlier_ns = NS_PER_MS};

    (void)state;
    assert_int_equal(sign_of("null", facts), SIGN_WAS_QUICK);
    assert_int_equal(sign_of(LOOP("null"), facts), SIGN_WAS_QUICK);
    assert_int_equal(sign_of(LOOP("'nears'"), facts), SIGN_NONE);
    assert_int_equal(sign_of("{" GROUPS(3) "}", facts), SIGN_NONE);
    facts.has_rival = true;
    assert_int_equal(sign_of("null", facts), SIGN_NONE);
    facts.has_rival = false;
    facts.earlier_ns = NS_PER_SECOND;
    assert_int_equal(sign_of("null", facts), SIGN_NONE);
}

static void patience_ends_unless_there_is_progress(void **state)
{
    static const struct {
        const char *answer;
        uint64_t running_ns, earlier_ns;
        bool ends;
    } rows[] = {{"null", HOUR, 0, true},           {LOOP("null"), HOUR, 0, true},
                {LOOP("'waits'"), HOUR, 0, true},  {"null", HOUR, HOUR / 20, true},
                {"null", HOUR / 7, 0, false},      {"null", HOUR, HOUR / 4, false},
                {LOOP("'nears'"), HOUR, 0, false}, {"{" GROUPS(3) "}", HOUR, 0, false}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct hang_facts facts = {.checked = json_tokener_parse(rows[i].answer),
                                   .running_ns = rows[i].running_ns,
                                   .has_run_before = rows[i].earlier_ns != 0,
                                   .earlier_ns = rows[i].earlier_ns};

        assert_int_equal(hang_exhausts_patience(&facts), rows[i].ends);
        json_object_put(facts.checked);
    }
}

RUN(cmocka_unit_test(time_alone_is_no_evidence), cmocka_unit_test(only_a_proof_needs_no_time),
    cmocka_unit_test(an_earlier_launch_counts_unless_it_is_explained),
    cmocka_unit_test(patience_ends_unless_there_is_progress))
