// SPDX-License-Identifier: MIT
/*
 * The warning and the trigger for a launch that writes a NaN, an infinity or a large value. They
 * judge one launch by itself; the command follows values from launch to launch.
 */
#pragma once

#include "inproc/tracer/objects/kernel.h"
#include "shared/events/tallies.h"

/* What the scans of one launch have found. All zero is nothing. */
struct alarm {
    unsigned given;     /* a bit for each value_class in the memory that the launch may read */
    struct tally worst; /* of its new values; `count` is 0 if there are none */
    /* What the message names: in the argument of `worst`, the first new value that is not finite.
     */
    struct tally named;
    struct value_place place;
    const char *argument;
    uint64_t time;
};

/* Give it each pass's tallies in their order. `parameter` must outlive the alarm. */
void alarm_note(struct alarm *alarm, const struct tally *tally, const struct parameter *parameter,
                enum moment when);

/* Whether the launch had an input from which its new value could have spread. */
bool alarm_may_have_passed_on(const struct alarm *alarm);

struct alarm_launch {
    const char *kernel;
    uint64_t number, command;
    uint32_t site;
};

/* Warns of the first value of each severity in the process, and fires --on nan. */
void alarm_raise(const struct alarm *alarm, const struct alarm_launch *launch);
