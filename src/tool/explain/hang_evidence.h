// SPDX-License-Identifier: MIT
/* Tells a launch that has hung from one that is only slow. Its running time alone never does. */
#pragma once

#include "tool/explain/replays.h"

/* Short of a proof, a launch gets at least this long to refute the evidence by ending. */
#define HANG_GRACE_NS (30 * NS_PER_SECOND)

/* An unattended run must end too, so a launch that shows no progress gets only this long. */
#define HANG_PATIENCE_MINUTES 10

enum hang_sign {
    SIGN_NONE,
    SIGN_ENDLESS, /* the checker's proof */
    SIGN_REPEATS,
    SIGN_MISSES,
    SIGN_WAITS,
    SIGN_FAULT,      /* a divergent barrier, or an invalid access */
    SIGN_OUTRUN,     /* the checker, though far slower than a device, has run all of it */
    SIGN_WAS_QUICK,  /* the same launch ended far sooner before */
    SIGN_GAVE_UP,    /* no evidence either way, so the verdict is unknown */
    SIGN_PAST_LIMIT, /* that the user has set */
};

struct hang_facts {
    json_object *checked; /* the checker's answer; NULL if the launch has no case */
    uint64_t running_ns;
    bool has_run_before; /* with the same sizes and numbers, and then took at most `earlier_ns` */
    uint64_t earlier_ns;
    bool has_rival;       /* another launch may have had the device meanwhile */
    bool is_host_blocked; /* so it is not about to write what the kernel waits for */
};

/* SIGN_NONE unless there is reason enough to end the program now. */
enum hang_sign hang_sign_of(const struct hang_facts *facts);

/* Whether the checker saw the launch get on. */
bool hang_check_saw_progress(json_object *checked);

/* Whether to end the program although there is no sign. */
bool hang_exhausts_patience(const struct hang_facts *facts);

/* Whether the checker ran out of time, so that it may find more in a longer try. */
bool hang_check_was_short(json_object *checked);

/* What follows "it had not ended after TIME, and ". NULL for the first two and the last two. */
const char *hang_sign_words(enum hang_sign sign);
