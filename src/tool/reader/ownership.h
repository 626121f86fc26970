// SPDX-License-Identifier: MIT
/*
 * Tells the user's own code from installed packages, the standard libraries, system headers,
 * bindings and runtimes. docs/call-sites.md has the rules. `own` is the text of --own, or NULL.
 */
#pragma once

#include "tool/reader/frame.h"

/* How surely a frame is the user's. A stack's site is the innermost of its surest frames. */
enum frame_owner {
    OWNED_BY_OTHERS,
    OWNED_BY_PACKAGE,   /* a line of installed Python, which still says more than an address */
    OWNED_WITHOUT_LINE, /* in a program or a library that is not installed */
    OWNED_WITH_LINE,
    OWNED_BY_OPTION_WITHOUT_LINE, /* --own names it */
    OWNED_BY_OPTION,
};

/* Whether a module could have a frame of the user's, so that its symbols are worth reading. */
bool module_may_be_own(const char *module, const char *own);

/* Judges a frame by its names alone. */
enum frame_owner ownership_of(const struct frame *frame, const char *own);

/* Corrects the judgements that depend on a frame's neighbours. The innermost frame is first. */
void ownership_review_stack(const struct frame *const *frames, enum frame_owner *judged,
                            size_t count);
