"""Command buffers: the values of their launches, their updates, and their copies.

A test with `driver` runs on the real runtimes that have what it needs, and on a stand-in.
"""
import pytest

import extensions
from captures import capture, results
from extensions import VENDOR, launches_in, shown_unharmed
from support import assert_trace_cmd_agrees, fields_of, flyrec, live, program, record, report, run

driver = extensions.driver

BATCHES = program("batches")
UNREAD = "(values could not be read)"


def add(number, items, buffer, before, amount, after):
    return (f"{number}@add<1><{items}>( int *x=<buffer #{buffer} {before}> int n=<{amount}> ---- "
            f"int *x=<buffer #{buffer} {after}>")


def four_from(first):
    return ", ".join(str(first + i) for i in range(4))


def add_to_all(number, buffer, first, amount):
    return add(number, 4, buffer, four_from(first), amount, four_from(first + amount))


CHAIN = [add_to_all(1, 0, 1, 10), add_to_all(2, 1, 11, 100),
         add_to_all(3, 0, 11, 10), add_to_all(4, 1, 21, 100)]


def test_each_launch_has_the_values_of_its_own_moment(driver):
    assert shown_unharmed(*driver, BATCHES, "chain") == CHAIN


def test_a_buffer_that_only_the_command_buffer_holds():
    assert shown_unharmed(BATCHES, "chain", 1) == CHAIN


def test_values_are_recorded_only_if_asked_for():
    record(BATCHES, "chain")
    assert not fields_of("values")
    record("--values", "--when", "after", "--launch", 3, BATCHES, "chain")
    launch, = fields_of("launch")
    assert [values["launch"] for values in fields_of("values") if values["launch"]] == [
        launch["command"]]
    assert "int *x=<buffer #0 21, 22, 23, 24>" in report()
    assert_trace_cmd_agrees()


def test_values_stay_with_their_launches_in_a_merged_trace():
    for name in "first", "second":
        record("--values", "-o", name, BATCHES, "chain")
    flyrec("merge", "-o", "both", "first", "second")
    assert report("-e", "kernel", "both").count("#1 121, 122, 123, 124>") == 2
    assert sum(values["launch"] != 0 for values in fields_of("values", "both")) == 2 * 8


def test_each_launch_is_captured_with_what_a_recorded_copy_wrote(driver):
    capture(*driver, BATCHES, "chain")
    assert results() == ["pass"] * 4


def test_a_sub_buffer_and_an_image(runtime):
    launch, = shown_unharmed(BATCHES, "parts")
    assert "#0+2048 512, 513, 514, 515>" in launch and "#0+2048 517, 518, 519, 520>" in launch
    assert "(1, 2, 3, 4), (5, 6, 7, 8)>" in launch


def test_memory_that_is_hidden_from_the_host_or_is_a_view(runtime):
    launch, = shown_unharmed(BATCHES, "awkward")
    assert launch.count(" 1, 2, 3, 4>") == 4 and launch.endswith(" 2, 4, 6, 8>")


def test_shared_virtual_memory(driver):
    assert shown_unharmed(*driver, BATCHES, "svm") == [add_to_all(1, 0, 1, 10)]


def test_shared_memory_that_was_freed_is_not_read():
    launch, = shown_unharmed(*VENDOR, BATCHES, "freed_svm")
    assert launch.count(UNREAD) == 2


def test_shared_memory_outlasts_the_copies_of_it():
    launch, = shown_unharmed(*VENDOR, BATCHES, "freed_svm", 1)
    assert launch.count("#0 0, 0, 0,") == 2


@pytest.mark.parametrize("while_pending", [0, 1])
def test_host_memory_that_may_be_gone_is_not_read(driver, while_pending):
    launch, = shown_unharmed(*driver, BATCHES, "unmapped_host_memory", while_pending)
    assert launch.count(UNREAD) == 2


def test_a_refused_launch_leaves_no_copy_behind():
    assert shown_unharmed(*VENDOR, BATCHES, "refused") == [add_to_all(1, 1, 1, 10)]


def test_the_program_sees_its_command_buffer_pending(runtime):
    assert add_to_all(1, 0, 1, 10) in shown_unharmed(BATCHES, "pending")


def test_a_release_while_it_is_pending(driver):
    words = *driver, BATCHES, "released_while_pending"
    assert shown_unharmed(*words) == [add_to_all(1, 0, 1, 10)]
    assert record("--values", "--launch", 2, *words).stdout == run(*words).stdout


def test_launches_past_the_limit_have_no_values():
    shown, output = live("-e", "kernel", BATCHES, "many_launches", 2001)
    assert output == "2002 2003 2004 2005\n"
    assert "only the first 2000 launches of a command buffer have values" in shown
    assert launches_in(shown)[-2:] == [
        add_to_all(2000, 0, 2000, 1), "2001@add<1><4>( int *x=<buffer #0> int n=<1>"]


BEFORE_AND_AFTER_UPDATE = [add(1, 2, 0, "1, 2, 3, 4", 10, "11, 12, 3, 4"),
                           add(2, 4, 0, "11, 12, 3, 4", 10, "21, 22, 13, 14")]


def test_an_update_of_the_size(driver):
    assert shown_unharmed(*driver, BATCHES, "new_size") == BEFORE_AND_AFTER_UPDATE


def test_an_update_while_it_is_pending_is_taken_or_refused_as_untraced(runtime):
    first, second = shown_unharmed(BATCHES, "updated_while_pending")
    was_taken = run(BATCHES, "updated_while_pending").stdout.startswith("0\n")
    assert [first, second] == (BEFORE_AND_AFTER_UPDATE if was_taken else [
        BEFORE_AND_AFTER_UPDATE[0], add(2, 2, 0, "11, 12, 3, 4", 10, "21, 22, 3, 4")])


def test_an_update_of_arguments(driver):
    assert shown_unharmed(*driver, BATCHES, "new_arguments") == [
        add(1, 2, 0, "1, 2, 3, 4", 20, "21, 22, 3, 4"), add(2, 2, 1, UNREAD, 20, UNREAD)]


def test_a_copy_for_another_queue_has_the_launches(driver):
    assert shown_unharmed(*driver, BATCHES, "remapped") == [add_to_all(1, 0, 1, 10)]


def test_an_update_of_a_copy_leaves_the_original_alone():
    assert shown_unharmed(*VENDOR, BATCHES, "remapped_and_updated") == BEFORE_AND_AFTER_UPDATE


def test_a_command_that_flyrec_does_not_know_still_runs():
    assert run(*VENDOR, BATCHES, "unknown_command").stdout.endswith("0 0 13 14\n")
    assert shown_unharmed(*VENDOR, BATCHES, "unknown_command") == [add(1, 4, 0, UNREAD, 10, UNREAD)]
