// SPDX-License-Identifier: MIT
/* The traces of --kernel-trace, for the commands that put them into a file. */
#pragma once

#include "tool/recover/writing.h"

/* All zero is a tap of nothing, for which these do nothing. */
struct kernel_tap {
    struct kernel_folder folder;
    struct kernel_streams streams;
    struct changed_level *changes;
    size_t change_count;
};

/* Opens the traces that `names` lists, unless that is NULL. The tap must not move afterwards. */
bool kernel_tap_open(struct kernel_tap *tap, const char *names, struct error *error);

/* Puts their events on the timeline of a program; `from_now`, or with what the rings hold. */
void kernel_tap_join(struct kernel_tap *tap, struct writing *writing, bool from_now);

/* Whether a rule of --level is for one of them. */
bool kernel_tap_is_covered(const struct kernel_tap *tap, const char *rule);

/* Until it is closed. It says so if a level cannot be set. */
void kernel_tap_set_levels(struct kernel_tap *tap, const char *rules);

void kernel_tap_close(struct kernel_tap *tap);
