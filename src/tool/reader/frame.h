// SPDX-License-Identifier: MIT
#pragma once

#include "util/text.h"

/* One function call on a stack, native or of Python. What is not known is NULL or 0. */
struct frame {
    char *function, *file;
    int line;
    char *text; /* "main (app.c:42)", or as much of that as is known, or "app+0x1234" */

    /* Of a native frame. Calls that were inlined into one function share its address. */
    const char *module; /* NULL for a frame of Python */
    uint64_t address;
    const struct text *build_id;
    const char *symbol; /* as the linker spells it; NULL for an inlined call */
};

/* Sets `text` from the other members. */
void frame_describe(struct frame *frame);

/* Equal for frames that read the same, such as the copies of a call in an unrolled loop. */
uint64_t frame_key(const struct frame *frame);

void frame_free(struct frame *frame);
