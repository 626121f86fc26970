// SPDX-License-Identifier: MIT
/* Times as people write them, read exactly: no nanosecond is lost to floating point. */
#pragma once

#include "shared/base/basics.h"

/* The nanoseconds in "ns", "us", "ms", "s", "min", "h" and their longer names; 0 if it is none. */
uint64_t time_unit_named(const char *name);

struct amount_of_time {
    uint64_t ns;
    bool is_negative;
    bool has_unit, has_fraction, has_exponent;
};

/*
 * "1500", "1.5 us", "-2e-3s". Without a unit of its own it is in `unit`; and if that is 0, a whole
 * number is in nanoseconds, and any other in seconds. False if it is no such thing, or too large.
 */
bool parse_amount_of_time(const char *text, uint64_t unit, struct amount_of_time *amount);
