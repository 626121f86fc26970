// SPDX-License-Identifier: MIT
/* Passes flyrec_block_declare() and _release() on to the tracer, if it is in the process. */
#pragma once

#include "shared/base/basics.h"

struct block_call {
    const void *buffer;
    uint64_t offset;
    uint64_t bytes;          /* 0 for a release */
    const char *name, *type; /* neither is NULL */
    const void *caller;
};

/* Defined by the tracer, and NULL in libflyrec.so. */
void tracer_take_block(const struct block_call *call) __attribute__((weak, visibility("hidden")));
