// SPDX-License-Identifier: MIT
/* The performance events, as the probes get them. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ONE_PAGE REGION_BYTES

static const struct flyrec_performance *const events = &heard.last.events;

#define assert_cuts(result, crosses, splits, copies) \
    do {                                             \
        assert_ok((result).status);                  \
        assert_int_equal(events->cross, crosses);    \
        assert_int_equal(events->split, splits);     \
        assert_int_equal(events->copy, copies);      \
    } while (0)

static dax_result_t scan(void *data, uint64_t elements, unsigned width)
{
    return dax_scan_value(context, 0, BYTES(data, elements, width), BITS(output, elements, 1),
                          DAX_EQ, VALUE(0));
}

TEST(work_is_cut_at_the_pages_of_every_vector)
{
    assert_cuts(scan(input, 8192, 1), 0, 0, 0);
    assert_cuts(scan(input, 8193, 1), 1, 0, 0);
    assert_cuts(scan(input, 10000, 4), 4, 0, 0);
    assert_cuts(dax_extract(context, 0, BYTES(input, 2000, 1), BYTES(output, 2000, 16)), 3, 0, 0);
    assert_cuts(dax_or(context, 0, BITS(input, 1024, 1), BITS(other + 8192 - 64, 1024, 1),
                       BITS(output, 1024, 1)),
                1, 0, 0);
    /* Boundaries that coincide make one cut. */
    assert_cuts(dax_copy(context, 0, input, output, 20000), 2, 0, 0);
    assert_cuts(dax_copy(context, 0, input + 4096, output, 20000), 4, 0, 0);
    /* An element belongs to the page in which it begins. */
    assert_cuts(scan(input, 2731, 3), 0, 0, 0);
    assert_cuts(scan(input, 2732, 3), 1, 0, 1);
}

TEST(larger_pages_are_crossed_less)
{
    assert_cuts(scan(input, 30000, 3), 10, 0, 1);
    set_limits(65536, 32768, 4);
    assert_cuts(scan(input, 30000, 3), 1, 0, 1);
    set_limits(ONE_PAGE, 32768, 4);
    assert_cuts(scan(input, 30000, 3), 0, 0, 0);
}

TEST(long_vectors_are_split)
{
    /* The fourth page boundary is also the split. */
    assert_cuts(scan(input, 40000, 1), 3, 1, 0);
    set_limits(ONE_PAGE, 1024, 4);
    assert_cuts(scan(input, 1024, 1), 0, 0, 0);
    assert_cuts(scan(input, 1025, 1), 0, 1, 0);
    assert_cuts(dax_fill(context, 0, 7, output, 5000, 8), 0, 4, 0);
}

static dax_result_t select_first(uint64_t elements)
{
    return dax_select(context, 0, BYTES(input, elements, 4), BYTES(output, elements, 4),
                      BITS(other, elements, 1));
}

TEST(a_misaligned_output_is_bounced)
{
    set_limits(ONE_PAGE, 1024, 4);
    assert_cuts(dax_copy(context, 0, input + 1, output, 100), 0, 0, 0);
    assert_cuts(dax_copy(context, 0, input, output + 1, 100), 0, 0, 1);
    assert_cuts(dax_fill(context, 0, 7, output + 32, 100, 2), 0, 0, 1);
    /* The first piece writes 12 bytes; so a shorter vector is a remedy. */
    other[0] = 0x07;
    assert_cuts(select_first(3000), 0, 2, 1);
    assert_cuts(select_first(1024), 0, 0, 0);
    /* And now 64. */
    other[0] = other[1] = 0xff;
    assert_cuts(select_first(3000), 0, 2, 0);
}

TEST(a_full_engine_is_tried_again)
{
    dax_poll_t results[QUEUE_LENGTH];

    for (unsigned slots = 1; slots <= QUEUE_LENGTH; slots *= 2) {
        set_limits(8192, 32768, slots);
        heard.ends = 0;
        for (unsigned i = 0; i < 6; i++)
            assert_ok(dax_fill_post(queue, 0, i, output, 100, 1, NULL));
        assert_ok(scan(input, 100, 1).status);
        assert_int_equal(events->retry, slots <= 6);
        assert_int_equal(dax_poll(queue, results, QUEUE_LENGTH, -1), 6);
        for (unsigned i = 0; i < 6; i++)
            assert_int_equal(heard.end[1 + i].events.retry, i >= slots);
    }
}

static void evict(uint8_t *region, unsigned page)
{
    assert_int_equal(madvise(region + page * getpagesize(), getpagesize(), MADV_DONTNEED), 0);
}

static unsigned nomap_of_copy(size_t pages)
{
    assert_ok(dax_copy(context, 0, input, output, pages * getpagesize()).status);
    return events->nomap;
}

TEST(each_piece_that_is_not_resident_is_counted)
{
    set_limits(getpagesize(), 1 << 20, 4);
    assert_int_equal(nomap_of_copy(8), 0);
    evict(input, 1);
    evict(output, 1);
    evict(output, 4);
    evict(input, 7);
    evict(input, 8);
    assert_int_equal(nomap_of_copy(8), 3);
    assert_int_equal(nomap_of_copy(8), 0);

    /* One piece of many pages, of which the last is missing. */
    const unsigned pages = REGION_BYTES / getpagesize();

    set_limits(ONE_PAGE, 1 << 20, 4);
    assert_int_equal(nomap_of_copy(pages), 1);
    evict(output, pages - 1);
    assert_int_equal(nomap_of_copy(pages), 1);
    assert_int_equal(nomap_of_copy(pages), 0);
}

static dax_result_t long_xor(void)
{
    return dax_xor(context, 0, BITS(input, 70000, 1), BITS(other, 70000, 1),
                   BITS(output, 70000, 1));
}

TEST(what_is_emulated_is_not_cut)
{
    assert_cuts(long_xor(), 0, 2, 0);
    assert_int_equal(events->emulate, 0);
    reopen(1, 0);
    assert_cuts(long_xor(), 0, 0, 0);
    assert_int_equal(events->emulate, 1);
    assert_cuts(scan(input, 10000, 1), 1, 0, 0);
    assert_int_equal(events->emulate, 0);
    reopen(2, DAX_EMULATE);
    assert_cuts(scan(input, 10000, 1), 0, 0, 0);
    assert_int_equal(events->emulate, 1);
    for (int is_set = 0; is_set < 2; is_set++) {
        setenv("DAX_EMULATE", is_set ? "1" : "0", 1);
        reopen(2, 0);
        assert_ok(scan(input, 10000, 1).status);
        assert_int_equal(events->emulate, is_set);
    }
}

TEST(sizes_and_times_are_given_and_the_rest_is_absent)
{
    const uint64_t before = flyrec_now_();

    assert_ok(dax_extract(context, 0, BITS(input, 1001, 3), BYTES(output, 1001, 2)).status);
    assert_in_range(events->latency_ns, 1, flyrec_since(before));
    assert_in_range(events->device_ns, 1, events->latency_ns);
    assert_in_range(events->queue_ns, 0, events->latency_ns - events->device_ns);
    assert_int_equal(events->elements, 1001);
    assert_int_equal(events->bytes, 376);
    assert_int_equal(events->unzip, 0);
    assert_int_equal(events->cycles, FLYREC_ABSENT);
    assert_int_equal(events->frequency, FLYREC_ABSENT);
    assert_ok(dax_fill(context, 0, 7, output, 100, 8).status);
    assert_int_equal(events->bytes, 800);
}

TEST(perf_adds_cycles_that_agree_with_the_time)
{
    bool has_agreed = false;

#ifndef __x86_64__
    print_message("cycles are counted only on x86-64\n");
    skip();
#endif
    assert_ok(dax_set_debug(context, DAX_DEBUG_PERF));
    /* The engine may lose its processor between the two clocks, but not every time. */
    for (int i = 0; i < 100 && !has_agreed; i++) {
        assert_ok(scan(input, 100000, 1).status);
        assert_in_range(events->frequency, 100, 10000);

        const uint64_t ns = events->cycles * 1000 / events->frequency;

        has_agreed = ns > events->device_ns * 0.98 && ns < events->device_ns * 1.02;
    }
    assert_true(has_agreed);
    assert_ok(dax_set_debug(context, DAX_DEBUG_OFF));
    assert_ok(scan(input, 100, 1).status);
    assert_int_equal(events->cycles, FLYREC_ABSENT);
}

static uint64_t options_from(const char *text)
{
    dax_props_t props;

    setenv("DAX_DEBUG_OPTIONS", text, 1);
    reopen(2, 0);
    assert_ok(dax_get_props(context, &props));
    return props.debug_options;
}

TEST(the_debug_variable_is_read_leniently)
{
    assert_int_equal(options_from(" Arg,what:DAX_DEBUG_PERF|"), DAX_DEBUG_ARG | DAX_DEBUG_PERF);
    assert_int_equal(options_from("perfect per \xff"), 0);
    assert_int_equal(options_from(""), 0);
    assert_int_equal(options_from("all"), options_from("arg extra sync perf"));
    assert_int_equal(options_from("perf"), DAX_DEBUG_PERF);
#ifdef __x86_64__
    assert_ok(scan(input, 100, 1).status);
    assert_int_not_equal(events->cycles, FLYREC_ABSENT);
#endif
}

TEST(no_clock_is_read_while_nobody_listens)
{
    dax_poll_t result;

    assert_ok(dax_set_debug(context, DAX_DEBUG_PERF));
    set_listening(false);
    clock_readings = 0;
    assert_ok(scan(input, 100, 1).status);
    assert_ok(dax_fill_post(queue, 0, 7, output, 100, 1, NULL));
    assert_int_equal(dax_poll(queue, &result, 1, -1), 1);
    assert_int_equal(clock_readings + heard.posts + heard.ends, 0);
    set_listening(true);
    assert_ok(scan(input, 100, 1).status);
    assert_int_equal(clock_readings, 4);
}

TEST(a_late_listener_gets_what_could_be_measured)
{
    const struct flyrec_performance *running = &heard.end[0].events;
    const struct flyrec_performance *waiting = &heard.end[1].events;
    dax_poll_t results[2];

    assert_ok(dax_set_debug(context, DAX_DEBUG_PERF));
    set_listening(false);
    hold_engine(NULL);
    assert_ok(dax_copy_post(queue, 0, input, output, 20000, NULL));
    set_listening(true);
    let_engine_go();
    assert_int_equal(dax_poll(queue, results, 2, -1), 2);
    assert_int_equal(heard.posts, 0);
    assert_int_equal(heard.ends, 2);
    assert_int_equal(running->elements, 1);
    assert_int_equal(running->device_ns & running->cycles & running->frequency, FLYREC_ABSENT);
    assert_int_equal(running->queue_ns & running->latency_ns, FLYREC_ABSENT);
    assert_int_equal(waiting->cross, 2);
    assert_int_not_equal(waiting->device_ns, FLYREC_ABSENT);
    assert_int_equal(waiting->queue_ns & waiting->latency_ns, FLYREC_ABSENT);
}

/* Writes random runs into `input` and `other`, and what they stand for into `plain`. */
static dax_vec_t make_runs(uint64_t runs, dax_vec_t *plain)
{
    const unsigned width = 1u << random_below(4), offset = random_below(8);
    const bool adds_one = random_below(2);

    memset(other, 0, runs + 1);
    for (uint64_t run = 0; run < runs; run++) {
        const uint64_t length = 1 + random_below((1u << width) - !adds_one);

        for (uint64_t i = 0, bit = offset + run * width; i < width; i++, bit++)
            other[bit / 8] |= ((length - adds_one) >> (width - 1 - i) & 1) << (7 - bit % 8);
        input[run] = random_below(4);
        memset((uint8_t *)plain->data + plain->elements, input[run], length);
        plain->elements += length;
    }
    return (dax_vec_t){.format = DAX_RLE | (adds_one ? DAX_ADD_ONE : 0),
                       .elements = runs,
                       .data = input,
                       .elem_width = 1,
                       .aux_offset = offset,
                       .aux_width = width,
                       .aux_data = other};
}

static dax_result_t run_on(unsigned way, dax_vec_t *src, void *data, uint64_t room)
{
    return way == 0   ? dax_extract(context, 0, src, BYTES(data, room, 2))
           : way == 1 ? dax_scan_value(context, 0, src, BITS(data, room, 1), DAX_EQ, VALUE(1))
                      : dax_scan_value(context, DAX_ONES_INDEX, src, BYTES(data, room, 4), DAX_EQ,
                                       VALUE(1));
}

TEST(runs_are_unzipped_and_give_what_their_expansion_gives)
{
    uint8_t *expected = output + REGION_BYTES / 2;

    for (unsigned round = 0; round < 36; round++) {
        dax_vec_t plain = {.data = input + 4096, .elem_width = 1};
        dax_vec_t runs = make_runs(1 + random_below(500), &plain);

        reopen(2, round % 4 ? 0 : DAX_EMULATE);
        memset(output, 0, REGION_BYTES);

        const dax_result_t right = run_on(round % 3, &plain, expected, plain.elements);

        assert_ok(right.status);
        assert_int_equal(events->unzip, 0);
        assert_int_equal(run_on(round % 3, &runs, output, plain.elements).count, right.count);
        assert_int_equal(events->unzip, 1);
        assert_int_equal(events->elements, runs.elements);
        assert_memory_equal(output, expected, REGION_BYTES / 2);
        assert_int_equal(run_on(0, &runs, output, plain.elements - 1).status, DAX_EOVERFLOW);
    }
}

TEST(runs_may_be_illegal_or_too_long)
{
    dax_vec_t runs = {.format = DAX_RLE,
                      .elements = 257,
                      .data = input,
                      .elem_width = 1,
                      .aux_width = 8,
                      .aux_data = other};

    assert_int_equal(run_on(0, &runs, output, 1000).status, DAX_EPARSE);
    memset(other, 255, 257);
    runs.format |= DAX_ADD_ONE;
    assert_int_equal(run_on(1, &runs, output, 100000).status, DAX_SUCCESS);
    assert_int_equal(
        dax_scan_value(context, DAX_ONES_INDEX, &runs, BYTES(output, 10, 2), DAX_EQ, VALUE(1))
            .status,
        DAX_EOVERFLOW);
    runs.aux_width = 3;
    assert_int_equal(run_on(1, &runs, output, 100000).status, DAX_EINVAL);
}

RUN(DAX_TEST(runs_are_unzipped_and_give_what_their_expansion_gives),
    DAX_TEST(runs_may_be_illegal_or_too_long), DAX_TEST(work_is_cut_at_the_pages_of_every_vector),
    DAX_TEST(larger_pages_are_crossed_less), DAX_TEST(long_vectors_are_split),
    DAX_TEST(a_misaligned_output_is_bounced), DAX_TEST(a_full_engine_is_tried_again),
    DAX_TEST(each_piece_that_is_not_resident_is_counted), DAX_TEST(what_is_emulated_is_not_cut),
    DAX_TEST(sizes_and_times_are_given_and_the_rest_is_absent),
    DAX_TEST(perf_adds_cycles_that_agree_with_the_time),
    DAX_TEST(the_debug_variable_is_read_leniently), DAX_TEST(no_clock_is_read_while_nobody_listens),
    DAX_TEST(a_late_listener_gets_what_could_be_measured))
