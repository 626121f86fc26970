// SPDX-License-Identifier: MIT
/* Posting, polling and cancelling; and that each post has exactly one poll probe. */
#include "fixture.h"

static dax_poll_t results[QUEUE_LENGTH];

/* Whether it has run shows in output[number]. */
static dax_status_t post_mark(uint64_t flags, unsigned number)
{
    return dax_fill_post(queue, flags, 1, output + number, 1, 1, UDATA(number));
}

static dax_status_t post_overflow(uint64_t flags, unsigned number)
{
    return dax_extract_post(queue, flags, BYTES(input, 2, 1), BYTES(other, 1, 1), UDATA(number));
}

/* The posts had udata 0, 1, 2 and so on. */
static void assert_heard(unsigned count, const dax_status_t statuses[])
{
    assert_int_equal(heard.posts, count);
    assert_int_equal(heard.ends, count);
    for (unsigned i = 0; i < count; i++) {
        assert_ptr_equal(heard.post[i].udata, UDATA(i));
        assert_ptr_equal(heard.end[i].udata, UDATA(i));
        assert_true(heard.end[i].was_posted);
        assert_int_equal(heard.end[i].result.status, statuses[i]);
    }
}

static void assert_polled(unsigned count, const dax_status_t statuses[])
{
    assert_int_equal(dax_poll(queue, results, QUEUE_LENGTH, -1), count);
    for (unsigned i = 0; i < count; i++) {
        assert_ptr_equal(results[i].udata, UDATA(i));
        assert_int_equal(results[i].status, statuses[i]);
    }
    assert_heard(count, statuses);
}

TEST(a_queue_holds_its_length_and_keeps_order)
{
    assert_int_equal(dax_poll(queue, results, 1, -1), DAX_EQEMPTY);
    for (unsigned i = 0; i < QUEUE_LENGTH; i++)
        assert_ok(post_mark(0, i));
    assert_int_equal(post_mark(0, 99), DAX_EQFULL);
    assert_int_equal(heard.ends, 0);
    assert_int_equal(dax_poll(queue, results, 3, -1), 3);
    for (unsigned i = QUEUE_LENGTH; i < QUEUE_LENGTH + 3; i++)
        assert_ok(post_mark(0, i));
    assert_int_equal(dax_poll(queue, results, QUEUE_LENGTH, INT64_MAX), QUEUE_LENGTH);
    assert_int_equal(dax_poll(queue, results, 1, 0), DAX_EQEMPTY);
    assert_heard(QUEUE_LENGTH + 3, (dax_status_t[QUEUE_LENGTH + 3]){DAX_SUCCESS});
    assert_ptr_equal(heard.post[0].context, context);
    assert_ptr_equal(heard.post[0].queue, queue);
}

TEST(a_synchronous_call_is_not_a_post)
{
    assert_ok(dax_fill(context, 0, 1, output, 1, 1).status);
    assert_int_equal(heard.posts, 0);
    assert_int_equal(heard.ends, 1);
    assert_false(heard.last.was_posted);
    assert_int_equal(heard.last.filter, 0x02010006);
}

TEST(a_poll_waits_no_longer_than_it_is_told)
{
    hold_engine(UDATA(0));
    assert_int_equal(dax_poll(queue, results, 1, 0), 0);

    const uint64_t before = flyrec_now_();

    assert_int_equal(dax_poll(queue, results, 1, 2000000), 0);
    assert_true(flyrec_since(before) >= 2000000);
    let_engine_go();
    assert_polled(1, (dax_status_t[]){DAX_SUCCESS});
}

TEST(debug_sync_ends_a_post_at_once)
{
    assert_ok(dax_set_debug(context, DAX_DEBUG_SYNC));
    assert_ok(dax_fill_post(queue, 0, 1, output, 100000, 1, NULL));
    assert_int_equal(output[99999], 1);
    assert_int_equal(dax_poll(queue, results, 1, 0), 1);
}

TEST(nowait_is_refused_by_a_full_engine)
{
    for (unsigned i = 0; i < 4; i++)
        assert_ok(post_mark(DAX_NOWAIT, i));
    assert_int_equal(post_mark(DAX_NOWAIT, 4), DAX_EBUSY);
    assert_int_equal(dax_fill(context, DAX_NOWAIT, 1, other, 1, 1).status, DAX_EBUSY);
    assert_polled(4, (dax_status_t[4]){DAX_SUCCESS});
    assert_ok(post_mark(DAX_NOWAIT, 4));
}

static void check_conditions(void)
{
    assert_ok(post_overflow(0, 0));
    assert_ok(post_mark(DAX_COND, 1));
    assert_ok(post_overflow(DAX_SERIAL, 2));
    assert_ok(post_mark(0, 3));
    assert_ok(post_mark(DAX_SERIAL | DAX_COND, 4));
    assert_ok(post_mark(DAX_COND, 5));
    assert_ok(post_mark(DAX_SERIAL, 6));
    assert_ok(post_mark(DAX_COND, 7));
    assert_polled(
        8, (dax_status_t[]){DAX_EOVERFLOW, 0, DAX_EOVERFLOW, 0, DAX_ESERIAL, DAX_ESERIAL, 0, 0});
    assert_memory_equal(output, "\0\1\0\1\0\0\1\1", 8);
}

TEST(a_condition_depends_on_the_last_serial_command)
{
    check_conditions();
}

TEST(so_it_does_when_emulated)
{
    reopen(2, DAX_EMULATE);
    check_conditions();
}

TEST(an_emulated_command_follows_those_in_the_engine)
{
    const uint64_t bits = 100000 * 8;

    reopen(1, 0);
    assert_ok(dax_fill_post(queue, DAX_SERIAL, 0xff, input, bits / 8, 1, UDATA(0)));
    assert_ok(dax_xor_post(queue, DAX_COND, BITS(input + bits / 8 - 1, 8, 1), BITS(other, 8, 1),
                           BITS(output, 8, 1), UDATA(1)));
    assert_polled(2, (dax_status_t[2]){DAX_SUCCESS});
    assert_int_equal(results[1].count, 8);
}

TEST(only_what_has_not_begun_is_cancelled)
{
    hold_engine(UDATA(0));
    assert_ok(post_mark(DAX_SERIAL, 1));
    assert_ok(post_mark(DAX_COND, 2));
    assert_ok(post_mark(0, 3));
    assert_ok(dax_cancel(queue, UDATA(0)));
    assert_ok(dax_cancel(queue, UDATA(1)));
    assert_int_equal(dax_cancel(queue, UDATA(9)), DAX_ENOMATCH);
    let_engine_go();
    assert_polled(4, (dax_status_t[]){0, DAX_ECANCEL, DAX_ESERIAL, 0});
    assert_memory_equal(output, "\0\0\0\1", 4);
    assert_int_equal(heard.end[1].events.device_ns, FLYREC_ABSENT);
    assert_int_not_equal(heard.end[1].events.latency_ns, FLYREC_ABSENT);
    assert_int_equal(dax_cancel(queue, UDATA(3)), DAX_ENOMATCH);
}

TEST(all_can_be_cancelled)
{
    hold_engine(UDATA(0));
    assert_ok(post_mark(0, 1));
    assert_ok(post_mark(0, 2));
    assert_ok(dax_cancel_all(queue));
    assert_ok(post_mark(0, 3));
    let_engine_go();
    assert_polled(4, (dax_status_t[]){0, DAX_ECANCEL, DAX_ECANCEL, 0});
}

/* The engine races with the end of the queue, so each mark may be made or cancelled. */
static void assert_marks_ended(unsigned count)
{
    dax_status_t statuses[QUEUE_LENGTH];

    for (unsigned i = 0; i < count; i++)
        statuses[i] = output[i] ? DAX_SUCCESS : DAX_ECANCEL;
    assert_heard(count, statuses);
}

TEST(destroying_a_queue_ends_its_commands)
{
    for (unsigned i = 0; i < 6; i++)
        assert_ok(post_mark(0, i));
    assert_ok(dax_queue_destroy(queue));
    assert_marks_ended(6);
}

TEST(so_does_the_end_of_its_context)
{
    assert_ok(post_mark(0, 0));
    assert_ok(dax_queue_create(context, 1, &queue));
    assert_ok(dax_queue_destroy((dax_queue_t *)heard.post[0].queue));
    assert_ok(post_mark(0, 1));
    reopen(2, 0);
    assert_marks_ended(2);
}

RUN(DAX_TEST(a_queue_holds_its_length_and_keeps_order), DAX_TEST(a_synchronous_call_is_not_a_post),
    DAX_TEST(a_poll_waits_no_longer_than_it_is_told), DAX_TEST(debug_sync_ends_a_post_at_once),
    DAX_TEST(nowait_is_refused_by_a_full_engine),
    DAX_TEST(a_condition_depends_on_the_last_serial_command), DAX_TEST(so_it_does_when_emulated),
    DAX_TEST(an_emulated_command_follows_those_in_the_engine),
    DAX_TEST(only_what_has_not_begun_is_cancelled), DAX_TEST(all_can_be_cancelled),
    DAX_TEST(destroying_a_queue_ends_its_commands), DAX_TEST(so_does_the_end_of_its_context))
