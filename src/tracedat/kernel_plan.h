// SPDX-License-Identifier: MIT
/*
 * A kernel's simple `print fmt`, as steps that print it without printf. The text is to the byte
 * what libtraceevent would give.
 */
#pragma once

#include "util/text.h"

struct tep_event;

/* NULL if the format is not simple, or a plugin prints it. `event` must outlive the plan. */
struct kernel_plan *kernel_plan_make(struct tep_event *event);
void kernel_plan_free(struct kernel_plan *plan);

/* False, with nothing written, if a field is not inside the record. */
bool kernel_plan_write(const struct kernel_plan *plan, struct text *out, struct span record);
