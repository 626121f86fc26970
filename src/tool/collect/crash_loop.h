// SPDX-License-Identifier: MIT
/*
 * Decides whether the trace that a recording replaces should become NAME.old. When a program is
 * restarted and fails again and again, the last trace in which it did any work must survive.
 */
#pragma once

#include "util/output_file.h"

enum trace_worth {
    WORTH_NOTHING, /* no file, or no events */
    WORTH_LITTLE,  /* the program failed before it queued or logged anything */
    WORTH_KEEPING, /* anything else, including a file that is not a whole recording */
};

enum trace_worth trace_worth(const char *path);

/*
 * Whether the finished draft and the trace that it replaces, whose worth is `older`, are both
 * failed starts, while NAME.old is worth keeping.
 */
bool is_crash_loop(const struct output *output, enum trace_worth older);
