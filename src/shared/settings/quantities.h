// SPDX-License-Identifier: MIT
/*
 * Sizes, times, counts and ranges as users write them. They are read exactly, without floating
 * point, and the same in every locale. The caller adds the option's name to an error.
 */
#pragma once
#include "shared/base/basics.h"

/* Like 64K, 8 MiB or 1.5G. A size that does not fit 64 bits gives UINT64_MAX. */
bool parse_size(const char *text, uint64_t *bytes, struct error *error);

/* Like parse_size(), but any number may have a fraction or an exponent, as in 0.5 or 1e6. */
bool parse_fractional_size(const char *text, uint64_t *bytes);

/* A length of time, like 10, 500ms or 2.5s. Without a unit it is in seconds. */
bool parse_time(const char *text, bool may_be_zero, uint64_t *ns, struct error *error);

/* Decimal digits and nothing else, with a value of at least `least`. */
bool parse_whole_number(const char *text, uint64_t least, uint64_t *number, struct error *error);

/* The nanoseconds in "ns", "us", "ms", "s", "min", "h" or their longer names; 0 for other text. */
uint64_t time_unit_named(const char *name);

struct amount_of_time {
    uint64_t ns; /* without the sign */
    bool is_negative;
    bool has_unit, has_fraction, has_exponent;
};

/*
 * A timestamp or an offset, like "1500", "1.5 us" or "-2e-3s". A number without a unit is
 * multiplied by `unit`. If `unit` is 0, an integer is in nanoseconds and any other number in
 * seconds. Returns false if the text is not a time, or the time does not fit 64 bits.
 */
bool parse_amount_of_time(const char *text, uint64_t unit, struct amount_of_time *amount);

/* N, N-M or N-. */
bool parse_range(const char *text, uint64_t *first, uint64_t *last);

/* Whether `number` is in one of the comma-separated ranges. */
bool ranges_have(const char *ranges, uint64_t number);

/* Work-items: N, N-M, N- or * for each of up to three axes, with an x between the axes. */
bool parse_items(const char *text, uint32_t first[static 3], uint32_t last[static 3],
                 struct error *error);

/* Finds the index of `text` among the choices, ignoring letter case. */
bool choose_word(const char *text, const char *const *choices, size_t count, size_t *choice);
