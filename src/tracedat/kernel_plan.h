// SPDX-License-Identifier: MIT
/*
 * Compiles a simple `print fmt` into steps that print it without printf. The text is the same as
 * libtraceevent's, byte for byte.
 */
#pragma once

#include "util/text.h"

struct tep_event;

/* NULL if the format is not simple, or a plugin prints it. `event` must outlive the plan. */
struct kernel_plan *kernel_plan_make(struct tep_event *event);
void kernel_plan_free(struct kernel_plan *plan);

/* False, with nothing written, if a field is not inside the record. */
bool kernel_plan_write(const struct kernel_plan *plan, struct text *out, struct span record);
