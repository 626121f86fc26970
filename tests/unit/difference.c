// SPDX-License-Identifier: MIT
/* Random runs for flyrec diff, and the lists that hold them. */
#include "tool/analysis/diff/difference.h"
#include "tool/analysis/diff/runs.h"
#include "unit.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_QUEUES 6
#define MAX_LENGTH 40

struct plan {
    size_t queues, lengths[MAX_QUEUES];
    size_t faulty_queue, faulty_step;
    bool has_noise; /* an argument that makes no difference is random */
};

static struct run_contents contents(uint64_t digest)
{
    return (struct run_contents){
        .digest = digest, .flags = DIGEST_HASHED, .present = true, .clean = true};
}

static struct run_argument buffer(uint64_t number, uint64_t before, uint64_t after, bool writable)
{
    return (struct run_argument){.name = "x",
                                 .kind = ARGUMENT_MEMORY,
                                 .element = element_named("int", 3),
                                 .writable = writable,
                                 .readable = !writable || before != after,
                                 .bytes = 4,
                                 .memory = run_memory(0, number),
                                 .at = {contents(before), contents(after)}};
}

static struct run_argument value(const uint64_t *number)
{
    return (struct run_argument){.name = "k",
                                 .kind = ARGUMENT_BYTES,
                                 .element = element_named("long", 4),
                                 .value = {.data = number, .size = sizeof *number}};
}

static void add_launch(struct compared_run *run, uint64_t lane, struct run_argument *arguments,
                       size_t count)
{
    run_add_launch(run, &(struct run_launch){.kernel = "k",
                                             .number = run->launches.count + 1,
                                             .lane = lane,
                                             .finished = true,
                                             .count = count,
                                             .arguments = arguments});
}

/* Each launch takes the last one's output in its queue. Returns the index of the faulty one. */
static uint32_t interleave(const struct plan *plan, bool with_fault, struct compared_run *run)
{
    size_t done[MAX_QUEUES] = {0}, total = 0;
    uint64_t salt = random_below(1000);
    uint32_t faulty = NO_LAUNCH;

    for (size_t i = 0; i < plan->queues; i++)
        total += plan->lengths[i];
    while (run->launches.count < total) {
        size_t queue = random_below(plan->queues), step = done[queue];
        bool affected = with_fault && queue == plan->faulty_queue;
        uint64_t digest = 1000 * queue + 2 * step, noise = plan->has_noise ? random_bits() : 0;

        if (step == plan->lengths[queue])
            continue;

        struct run_argument arguments[] = {
            buffer(queue, digest + (affected && step > plan->faulty_step),
                   digest + 2 + (affected && step >= plan->faulty_step), true),
            value(&noise)};

        faulty = affected && step == plan->faulty_step ? (uint32_t)run->launches.count : faulty;
        add_launch(run, queue ^ salt, arguments, COUNT_OF(arguments));
        done[queue]++;
    }
    return faulty;
}

static struct difference_search search_in(struct compared_run runs[static 2])
{
    struct difference_search search = {.runs = runs, .comparer.compare = compare_digests};

    differences_find(&search);
    return search;
}

static void free_search(struct difference_search *search)
{
    differences_free(search);
    run_free(&search->runs[0]);
    run_free(&search->runs[1]);
}

TEST(only_the_fault_is_found)
{
    for (int round = 0; round < 2000; round++) {
        struct plan plan = {.queues = 1 + random_below(MAX_QUEUES), .has_noise = round % 3 == 0};
        struct compared_run runs[2] = {[1].shows_all_uses = round % 4 < 2};

        for (size_t i = 0; i < plan.queues; i++)
            plan.lengths[i] = 1 + random_below(MAX_LENGTH);
        plan.faulty_queue = random_below(plan.queues);
        plan.faulty_step = random_below(plan.lengths[plan.faulty_queue]);
        interleave(&plan, false, &runs[0]);

        uint32_t faulty = interleave(&plan, round % 2, &runs[1]);
        struct difference_search search = search_in(runs);

        if (faulty == NO_LAUNCH) {
            assert_null(search.answer);
            assert_int_equal(search.matched, runs[0].launches.count);
        } else {
            assert_non_null(search.answer);
            assert_int_equal(search.answer->effective.kind,
                             plan.has_noise ? DIFFERS_IN_ARGUMENT : DIFFERS_IN_OUTPUT);
            assert_int_equal(search.answer->effective.pairing.launches[1], faulty);
        }
        free_search(&search);
    }
}

#define BUFFERS 4
#define HOST BUFFERS

static struct run_range range_of(uint64_t number)
{
    return (struct run_range){.memory = number == HOST ? 0 : run_memory(0, number), .end = 4};
}

static void add_transfer(struct compared_run *run, uint64_t source, uint64_t target)
{
    struct run_transfer transfer = {
        .position = run->launches.count, .source = range_of(source), .target = range_of(target)};

    records_add(&run->transfers, (struct span){.data = &transfer, .size = sizeof transfer});
}

/*
 * Does one random thing in both runs, which differ in the argument of one launch. Returns whether
 * a difference reached the host or the results of another launch.
 */
static bool take_step(struct compared_run runs[static 2], uint64_t memory[static 2][BUFFERS + 1],
                      bool is_faulty)
{
    uint64_t source = random_below(BUFFERS + 1), fresh = random_bits();
    uint64_t target = (source + 1 + random_below(BUFFERS)) % (BUFFERS + 1);
    bool is_launch = source != HOST && target != HOST && random_below(2);
    bool uses_input = random_below(2);
    bool input_differs = source != HOST && memory[0][source] != memory[1][source];

    for (size_t side = 0; side < 2; side++) {
        uint64_t *own = memory[side], argument = is_faulty && side;
        uint64_t result = hash_number(fresh + argument, uses_input ? own[source] : 0);

        own[HOST] = fresh;
        if (is_launch) {
            struct run_argument arguments[] = {buffer(source, own[source], own[source], false),
                                               buffer(target, own[target], result, true),
                                               value(&argument)};

            arguments[1].readable = false;
            add_launch(&runs[side], 0, arguments, COUNT_OF(arguments));
        } else {
            add_transfer(&runs[side], source, target);
        }
        own[target] = is_launch ? result : own[source];
    }
    return input_differs && (is_launch ? uses_input : target == HOST);
}

TEST(a_difference_counts_if_it_reaches_a_launch_or_the_host)
{
    int counts[2] = {0};

    for (int round = 0; round < 5000; round++) {
        struct compared_run runs[2] = {[1].shows_all_uses = true};
        uint64_t memory[2][BUFFERS + 1] = {0}, faulty = random_below(10);
        bool has_effect = false;

        for (uint64_t step = 0; step < 15; step++)
            has_effect |= take_step(runs, memory, step == faulty);
        add_transfer(&runs[1], BUFFERS + 1, HOST);

        struct difference_search search = search_in(runs);

        assert_int_equal(search.answer != NULL, has_effect);
        assert_true(!search.answer || search.answer->effective.kind == DIFFERS_IN_ARGUMENT);
        counts[has_effect]++;
        free_search(&search);
    }
    assert_true(counts[0] > 500 && counts[1] > 500);
}

static struct span record_number(size_t index, uint8_t room[static 1000])
{
    for (size_t i = 0; i < 1000; i++)
        room[i] = (uint8_t)(index * 31 + i / 7);
    return (struct span){.data = room, .size = hash_number(HASH_START, index) % 1000};
}

TEST(records_come_back_in_any_order)
{
    struct records records = {0};
    uint8_t room[1000];

    for (size_t i = 0; i < 10000; i++) {
        records_add(&records, record_number(i, room));

        size_t index = i % 8 ? i : random_below(i + 1);
        struct span expected = record_number(index, room), found = records_get(&records, index);

        assert_in_range(found.size, expected.size, expected.size + 7);
        assert_true(!expected.size || memcmp(found.data, expected.data, expected.size) == 0);
    }
    assert_true(records.block_count > RECORDS_CACHED_BLOCKS);
    records_free(&records);
}

RUN(cmocka_unit_test(only_the_fault_is_found),
    cmocka_unit_test(a_difference_counts_if_it_reaches_a_launch_or_the_host),
    cmocka_unit_test(records_come_back_in_any_order))
