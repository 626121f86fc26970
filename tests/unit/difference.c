// SPDX-License-Identifier: MIT
/* Random runs, interleaved in two ways, with and without a fault in one launch. */
#include "tool/analysis/diff/runs.h"
#include "unit.h"
#include "util/alloc.h"

#define MAX_QUEUES 6
#define MAX_LENGTH 40

struct plan {
    size_t queues, lengths[MAX_QUEUES];
    size_t faulty_queue, faulty_step;
};

static struct run_contents contents(size_t queue, size_t step, bool spoilt)
{
    return (struct run_contents){1000 * queue + 2 * step + spoilt, .flags = DIGEST_HASHED,
                                 .present = true, .clean = true};
}

/* Each launch takes the last one's output in its queue. Returns the number of the faulty one. */
static uint64_t interleave(const struct plan *plan, bool with_fault, struct compared_run *run)
{
    size_t done[MAX_QUEUES] = {0}, total = 0;
    uint64_t salt = random_below(1000), faulty = 0;

    for (size_t i = 0; i < plan->queues; i++)
        total += plan->lengths[i];
    while (run->count < total) {
        size_t queue = random_below(plan->queues), step = done[queue];
        bool affected = with_fault && queue == plan->faulty_queue;

        if (step == plan->lengths[queue])
            continue;

        struct run_launch *launch = APPEND(run->launches, run->count);

        *launch =
            (struct run_launch){"k",          run->count,
                                run->count,   run->count,
                                queue ^ salt, .finished = true,
                                .count = 1,   .arguments = xzalloc(sizeof *launch->arguments)};
        launch->arguments[0] = (struct run_argument){
            "x",
            0,
            ARGUMENT_MEMORY,
            element_named("int", 3),
            true,
            .at = {contents(queue, step, affected && step > plan->faulty_step),
                   contents(queue, step + 1, affected && step >= plan->faulty_step)}};
        faulty = affected && step == plan->faulty_step ? launch->number : faulty;
        done[queue]++;
    }
    return faulty;
}

TEST(only_the_fault_is_found)
{
    for (int round = 0; round < 2000; round++) {
        struct plan plan = {1 + random_below(MAX_QUEUES)};
        struct compared_run runs[2] = {0};

        for (size_t i = 0; i < plan.queues; i++)
            plan.lengths[i] = 1 + random_below(MAX_LENGTH);
        plan.faulty_queue = random_below(plan.queues);
        plan.faulty_step = random_below(plan.lengths[plan.faulty_queue]);
        interleave(&plan, false, &runs[0]);

        uint64_t faulty = interleave(&plan, round % 2, &runs[1]);
        struct difference found = runs_compare(runs, &(struct contents_comparer){compare_digests});

        assert_int_equal(found.kind, faulty ? DIFFERS_IN_OUTPUT : DIFFERS_NOT);
        assert_int_equal(faulty ? found.launches[1]->number : found.matched,
                         faulty ? faulty : runs[0].count);
        caveats_free(&found.doubts);
        run_free(&runs[0]);
        run_free(&runs[1]);
    }
}

RUN(cmocka_unit_test(only_the_fault_is_found))
