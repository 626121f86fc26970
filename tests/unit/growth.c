// SPDX-License-Identifier: MIT
#include "tool/analysis/leaks/growth.h"

#include "unit.h"

#define TRIALS 300
#define PID 7

/* One site of one process, which creates events. */
struct model {
    struct growth growth;
    uint64_t live, most;
};

static const struct tracked_object event = {.kind = KIND_EVENT, .pid = PID, .site = 1};

static void create(struct model *model, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        growth_add_object(&model->growth, &event);
    model->live += count;
    model->most = max_u64(model->most, model->live);
}

static void release(struct model *model, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        growth_remove_object(&model->growth, &event, 0);
    model->live -= count;
}

static void launch(struct model *model, uint64_t kernel)
{
    growth_add_work(&model->growth, PID, (uint32_t)kernel);
}

static void assert_grew(struct model *model, bool expected)
{
    assert_int_equal(model->growth.piles.count, 1);
    string_map_for_each (entry, &model->growth.piles) {
        const struct pile *pile = entry->value;

        assert_int_equal(pile_growth(pile) != NULL, expected);
        assert_int_equal(pile->kind->most, model->most);
        assert_int_equal(pile->live, model->live);
    }
    growth_free(&model->growth);
}

TEST(a_leak_among_temporaries_grows_though_it_is_freed_at_exit)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct model model = {0};
        uint64_t period = 1 + random_below(5), rounds = period * (60 + random_below(200));

        for (uint64_t round = 0; round < rounds; round++) {
            uint64_t temporaries = random_below(3);

            create(&model, temporaries + (round % period == 0));
            launch(&model, 1 + random_below(3));
            release(&model, temporaries);
        }
        release(&model, model.live);
        create(&model, random_below(2));
        assert_grew(&model, true);
    }
}

TEST(batches_of_any_sizes_do_not_grow)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct model model = {0};

        for (uint64_t batches = 2 + random_below(5); batches; batches--) {
            for (uint64_t size = 20 + random_below(200); size; size--) {
                create(&model, 1);
                launch(&model, 1);
            }
            release(&model, model.live);
        }
        assert_grew(&model, false);
    }
}

TEST(a_window_that_has_filled_does_not_grow)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct model model = {0};
        uint64_t window = 1 + random_below(200);

        for (uint64_t rounds = window * (2 + random_below(5)); rounds; rounds--) {
            release(&model, model.live == window);
            create(&model, 1);
            launch(&model, 1);
        }
        assert_grew(&model, false);
    }
}

TEST(an_object_for_each_new_kernel_is_no_growth)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct model model = {0};

        for (uint64_t kernel = 1 + random_below(100); kernel; kernel--) {
            create(&model, 1);
            for (uint64_t launches = 1 + random_below(4); launches; launches--)
                launch(&model, kernel);
        }
        assert_grew(&model, false);
    }
}

RUN(cmocka_unit_test(a_leak_among_temporaries_grows_though_it_is_freed_at_exit),
    cmocka_unit_test(batches_of_any_sizes_do_not_grow),
    cmocka_unit_test(a_window_that_has_filled_does_not_grow),
    cmocka_unit_test(an_object_for_each_new_kernel_is_no_growth))
