// SPDX-License-Identifier: MIT
/* What is refused, and with which code. */
#include "fixture.h"

#include <pthread.h>
#include <stdlib.h>

#define assert_invalid(status) assert_int_equal(status, DAX_EINVAL)
#define assert_fails(result, code) assert_int_equal((result).status, code)
#define assert_refused(result) assert_fails(result, DAX_EINVAL)

#define SOURCE BYTES(input, 100, 1)
#define MASK BITS(other, 100, 1)
#define TO_BITS BITS(output, 100, 1)
#define TO_BYTES BYTES(output, 100, 4)

static dax_result_t scan(uint64_t flags, dax_vec_t *src, dax_vec_t *dst)
{
    return dax_scan_value(context, flags, src, dst, DAX_EQ, VALUE(0));
}

TEST(contexts_and_queues)
{
    dax_context_t *unmade = NULL;
    dax_poll_t result;
    dax_int_t value;
    uint32_t version;

    assert_int_equal(dax_thread_init(0, 1, 0, NULL, &unmade), DAX_EBADVER);
    assert_int_equal(dax_thread_init(3, 1, 0, NULL, &unmade), DAX_EBADVER);
    assert_int_equal(dax_thread_init(1, 2, 0, NULL, &unmade), DAX_EBADVER);
    assert_invalid(dax_thread_init(1, 1, 4, NULL, &unmade));
    assert_invalid(dax_thread_init(1, 1, DAX_ALLOC, NULL, &unmade));
    assert_invalid(dax_thread_init(1, 1, 0, NULL, NULL));
    assert_null(unmade);
    assert_invalid(dax_thread_fini(NULL));
    assert_invalid(dax_version(context, NULL));
    assert_ok(dax_version(context, &version));
    assert_int_equal(version, 2);
    assert_invalid(dax_get_props(context, NULL));
    assert_invalid(dax_set_debug(context, 32));
    assert_invalid(dax_int_create(context, input, 0, &value));
    assert_invalid(dax_int_create(context, input, 17, &value));
    assert_invalid(dax_int_create(context, NULL, 1, &value));
    assert_invalid(dax_queue_create(context, 0, &queue));
    assert_invalid(dax_queue_create(context, 1, NULL));
    assert_invalid(dax_queue_destroy(NULL));
    assert_invalid(dax_poll(queue, NULL, 1, 0));
    assert_invalid(dax_poll(queue, &result, 0, 0));
    assert_invalid(dax_cancel(NULL, NULL));
    assert_refused(dax_copy(NULL, 0, input, output, 1));
    assert_invalid(dax_copy_post(NULL, 0, input, output, 1, NULL));
}

TEST(limits)
{
    static const dax_limits_t bad[] = {
        {32, 1, 1}, {96, 1, 1}, {1 << 29, 1, 1}, {64, 0, 1}, {64, (1 << 20) + 1, 1},
        {64, 1, 0}, {64, 1, 65}};
    dax_limits_t now;

    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_invalid(dax_set_limits(context, &bad[i]));
    assert_ok(dax_get_limits(context, &now));
    assert_memory_equal(&now, (&(dax_limits_t){8192, 32768, 4}), sizeof now);
}

TEST(sources)
{
    assert_refused(scan(0, NULL, TO_BITS));
    assert_refused(scan(0, BYTES(NULL, 100, 1), TO_BITS));
    assert_refused(scan(0, BYTES(input, UINT64_MAX, 1), TO_BITS));
    assert_refused(scan(0, BYTES(input, 100, 0), TO_BITS));
    assert_refused(scan(0, BYTES(input, 100, 17), TO_BITS));
    assert_refused(scan(0, BITS(input, 100, 25), TO_BITS));
    assert_refused(scan(0, &(dax_vec_t){DAX_BITS, 100, input, 1, 8}, TO_BITS));
    assert_refused(scan(0, &(dax_vec_t){DAX_BYTES, 100, input, 1, 1}, TO_BITS));
    reopen(1, 0);
    assert_refused(scan(0, BITS(input, 100, 17), TO_BITS));
    assert_invalid(dax_extract_post(queue, 0, NULL, TO_BYTES, NULL));
    /* What is refused fires no probe, and leaves nothing to poll. */
    assert_int_equal(heard.posts + heard.ends, 0);
    assert_int_equal(dax_poll(queue, &(dax_poll_t){0}, 1, 0), DAX_EQEMPTY);
}

TEST(other_formats)
{
    for (uint64_t format = DAX_VAR; format <= DAX_ADD_ONE; format *= 2) {
        dax_vec_t odd = {format | DAX_BITS, 100, other, 1};

        assert_fails(scan(0, &odd, TO_BITS), format == DAX_RLE ? DAX_EINVAL : DAX_EDATAFMT);
        assert_fails(scan(0, SOURCE, &odd), DAX_EDATAFMT);
        assert_fails(dax_select(context, 0, SOURCE, TO_BYTES, &odd), DAX_EDATAFMT);
        assert_fails(dax_select(context, 0, &odd, TO_BYTES, MASK), DAX_EDATAFMT);
        assert_fails(dax_translate(context, 0, SOURCE, TO_BITS, &odd, 6), DAX_EDATAFMT);
        assert_int_equal(dax_or_post(queue, 0, MASK, &odd, TO_BITS, NULL), DAX_EDATAFMT);
    }
}

TEST(destinations)
{
    assert_refused(scan(0, SOURCE, NULL));
    assert_refused(scan(0, SOURCE, BITS(output + 32, 100, 1)));
    assert_refused(scan(0, SOURCE, &(dax_vec_t){DAX_BITS, 100, output, 1, 1}));
    assert_refused(scan(0, SOURCE, BITS(output, 100, 2)));
    assert_refused(scan(0, SOURCE, TO_BYTES));
    assert_refused(scan(DAX_ONES_INDEX, SOURCE, TO_BITS));
    assert_refused(scan(DAX_ONES_INDEX, SOURCE, BYTES(output, 100, 8)));
    assert_refused(scan(DAX_ONES_INDEX, BYTES(input, 65537, 1), BYTES(output, 65537, 2)));
    assert_ok(scan(DAX_ONES_INDEX, BYTES(input, 65536, 1), BYTES(output, 65536, 2)).status);
    assert_refused(dax_extract(context, 0, SOURCE, BYTES(output, 100, 3)));
    assert_refused(dax_extract(context, 0, SOURCE, BYTES(output, 100, 32)));
    assert_refused(dax_extract(context, 0, SOURCE, BITS(output, 100, 8)));
}

TEST(overlaps)
{
    assert_refused(scan(0, SOURCE, BITS(input + 64, 100, 1)));
    assert_refused(dax_and(context, 0, BITS(input, 100, 1), MASK, MASK));
    assert_refused(dax_translate(context, 0, SOURCE, MASK, MASK, 6));
    assert_refused(dax_copy(context, 0, input, input + 9, 10));
    assert_refused(dax_copy(context, 0, input + 9, input, 10));
    assert_ok(dax_copy(context, 0, input, input + 10, 10).status);
}

TEST(flags)
{
    static const uint64_t bad[] = {DAX_PAD_RIGHT, DAX_INVERT_SRC, DAX_COND,
                                   DAX_SERIAL,    DAX_PIPE_SRC,   UINT64_C(1) << 40};

    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_refused(scan(bad[i], SOURCE, TO_BITS));
    assert_refused(dax_extract(context, DAX_INVERT, SOURCE, TO_BYTES));
    assert_refused(dax_copy(context, DAX_ONES_INDEX, input, output, 1));
}

TEST(operators_and_values)
{
    uint64_t for_values = 0, for_ranges = 0;

    for (int op = -1; op < 40; op++) {
        if (dax_scan_value(context, 0, SOURCE, TO_BITS, op, VALUE(0)).status != DAX_EINVAL)
            for_values |= UINT64_C(1) << (op & 63);
        if (dax_scan_range(context, 0, SOURCE, TO_BITS, op, VALUE(0), VALUE(0)).status !=
            DAX_EINVAL)
            for_ranges |= UINT64_C(1) << (op & 63);
    }
    assert_int_equal(for_values, 0xaf);
    assert_int_equal(for_ranges, 0xaaaf0000);
    assert_refused(dax_scan_value(context, 0, SOURCE, TO_BITS, DAX_EQ, NULL));
    assert_refused(dax_scan_value(context, 0, SOURCE, TO_BITS, DAX_EQ, &(dax_int_t){0, 8, {1}}));
    assert_refused(dax_scan_range(context, 0, SOURCE, TO_BITS, DAX_EQ_OR_EQ, VALUE(0), NULL));
}

TEST(each_commands_own)
{
    assert_refused(dax_translate(context, 0, SOURCE, TO_BITS, NULL, 6));
    assert_refused(dax_translate(context, 0, SOURCE, TO_BITS, BITS(other + 1, 100, 1), 6));
    assert_refused(dax_translate(context, 0, SOURCE, TO_BITS, MASK, 0));
    assert_refused(dax_translate(context, 0, SOURCE, TO_BITS, MASK, 9));
    assert_refused(dax_translate(context, 0, BYTES(input, 100, 4), TO_BITS, MASK, 6));
    assert_refused(dax_select(context, 0, SOURCE, TO_BYTES, BITS(other, 99, 1)));
    assert_refused(dax_select(context, 0, SOURCE, TO_BYTES, BYTES(other, 100, 1)));
    assert_refused(dax_and(context, 0, SOURCE, MASK, TO_BITS));
    assert_refused(dax_or(context, 0, BITS(input, 99, 1), MASK, TO_BITS));
    assert_refused(dax_xor(context, 0, MASK, NULL, TO_BITS));
    assert_refused(dax_copy(context, 0, NULL, output, 1));
    assert_refused(dax_copy(context, 0, input, NULL, 1));
    assert_refused(dax_copy(context, 0, input, output, SIZE_MAX));
    assert_refused(dax_fill(context, 0, 7, NULL, 1, 1));
    assert_refused(dax_fill(context, 0, 7, output, 1, 0));
    assert_refused(dax_fill(context, 0, 7, output, 1, 3));
    assert_refused(dax_fill(context, 0, 7, output, 1, 16));
}

TEST(what_only_the_data_shows)
{
    for (int is_emulated = 0; is_emulated < 2; is_emulated++) {
        reopen(2, is_emulated ? DAX_EMULATE : 0);
        set_limits(64, 30, 4);
        input[99] = 64;
        assert_fails(dax_translate(context, 0, SOURCE, TO_BITS, MASK, 6), DAX_EPARSE);
        assert_ok(dax_translate(context, 0, SOURCE, TO_BITS, MASK, 7).status);
        input[99] = 100;
        assert_fails(dax_translate(context, 0, SOURCE, TO_BITS, MASK, 7), DAX_EPARSE);
        assert_fails(scan(0, SOURCE, BITS(output, 99, 1)), DAX_EOVERFLOW);
        assert_int_equal(scan(DAX_ONES_INDEX, SOURCE, BYTES(output, 99, 2)).count, 99);
        /* These fill exactly three pages. */
        output[192] = 0xa5;
        assert_fails(scan(DAX_ONES_INDEX, SOURCE, BYTES(output, 96, 2)), DAX_EOVERFLOW);
        assert_int_equal(output[192], 0xa5);
        assert_int_equal(heard.last.result.status, DAX_EOVERFLOW);
    }
}

static void *count_refusals(void *refusals)
{
    const dax_status_t statuses[] = {
        dax_copy(context, 0, input, output, 1).status,
        dax_copy_post(queue, 0, input, output, 1, NULL),
        dax_poll(queue, &(dax_poll_t){0}, 1, 0),
        dax_cancel(queue, NULL),
        dax_cancel_all(queue),
        dax_queue_create(context, 1, &queue),
        dax_queue_destroy(queue),
        dax_set_debug(context, DAX_DEBUG_PERF),
        dax_set_limits(context, &(dax_limits_t){64, 1, 1}),
        dax_thread_fini(context),
    };

    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        *(int *)refusals += statuses[i] == DAX_ETHREAD;
    return NULL;
}

TEST(another_thread)
{
    pthread_t thread;
    int refusals = 0;

    assert_int_equal(pthread_create(&thread, NULL, count_refusals, &refusals), 0);
    pthread_join(thread, NULL);
    assert_int_equal(refusals, 10);
}

struct account {
    unsigned blocks_left;
    size_t bytes_lent;
};

static void *lend(size_t size, void *data)
{
    struct account *account = data;

    if (!account->blocks_left)
        return NULL;
    account->blocks_left--;
    account->bytes_lent += size;
    return malloc(size);
}

static void take_back(void *memory, size_t size, void *data)
{
    ((struct account *)data)->bytes_lent -= size;
    free(memory);
}

TEST(memory_that_runs_out)
{
    for (unsigned blocks = 0; blocks <= 4; blocks++) {
        struct account account = {blocks};
        dax_context_t *own = NULL;
        dax_queue_t *unused;

        assert_int_equal(dax_thread_init(2, 1, DAX_ALLOC,
                                         &(dax_init_options_t){lend, take_back, &account}, &own),
                         blocks < 2 ? DAX_ENOMEM : DAX_SUCCESS);
        if (own) {
            assert_int_equal(dax_queue_create(own, 5, &unused), blocks < 3 ? DAX_ENOMEM : 0);
            assert_int_equal(dax_set_limits(own, &(dax_limits_t){64, 9, 1}),
                             blocks < 4 ? DAX_ENOMEM : 0);
            assert_ok(dax_fill(own, 0, 7, output + 1, 5000, 8).status);
            assert_ok(dax_thread_fini(own));
        }
        assert_int_equal(account.bytes_lent, 0);
    }
}

RUN(DAX_TEST(contexts_and_queues), DAX_TEST(limits), DAX_TEST(sources), DAX_TEST(other_formats),
    DAX_TEST(destinations), DAX_TEST(overlaps), DAX_TEST(flags), DAX_TEST(operators_and_values),
    DAX_TEST(each_commands_own), DAX_TEST(what_only_the_data_shows), DAX_TEST(another_thread),
    DAX_TEST(memory_that_runs_out))
