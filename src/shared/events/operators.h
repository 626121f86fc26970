// SPDX-License-Identifier: MIT
/*
 * The meanings of the fields in operators.def. These numbers are stored, and
 * inproc/python/_flyrec/tracer.py repeats them: add to them, never change them.
 */
#pragma once

#include "shared/events/elements.h"
#include "shared/events/events.h"

/* Each operator is also a span of this channel, which makes it a range for its launches. */
#define OPERATOR_CHANNEL "operators"

enum operator_traits {
    OPERATOR_COVERS = 1 << 0,     /* its tensors are examined in place of its launches' buffers */
    OPERATOR_SELECTS = 1 << 1,    /* it replaces chosen elements, as `where` does */
    OPERATOR_KEEPS_SIGN = 1 << 2, /* it cannot turn an infinity into one of the other sign */
    OPERATOR_DRAWS = 1 << 3,      /* its results depend on a generator of random numbers */
    OPERATOR_GIVES_HOST = 1 << 4, /* it hands its input's values to the host's code */
    OPERATOR_DECIDES = 1 << 5,    /* a result that is not floating-point is a choice, as argmax's */
    OPERATOR_CATCHES = 1 << 6,    /* a loss scaler's test, which skips a step that has overflowed */
};

enum tensor_flags {
    TENSOR_READ = 1 << 0, /* the operator may read its values, and not only its shape */
    TENSOR_WRITTEN = 1 << 1,
    TENSOR_NEW = 1 << 2,       /* it is a result in a storage of its own */
    TENSOR_UNDEFINED = 1 << 3, /* some of its elements may never have been written */
    TENSOR_BY_VALUE = 1 << 4,  /* it is no tensor, but the numbers in `value` */
    TENSOR_REAL = 1 << 5,      /* its type is floating-point or complex */
    TENSOR_HASHED = 1 << 6,    /* `digest` is valid */
    TENSOR_TALLIED = 1 << 7,   /* `tallies` is valid */
    TENSOR_UNSEEN = 1 << 8, /* undefined, but no operator wrote any of it, so other code may have */
};

/* Whether `value` is a string, such as "tanh", padded with at least one zero. */
static inline bool tensor_is_text(const struct tensor_event *tensor)
{
    return (tensor->flags & TENSOR_BY_VALUE) && tensor->scalar == SCALAR_I8;
}

#define TENSOR_TEXT_BYTES 128

/* Like "float32[4,16]", cut to fit. `shape` may be unaligned. Returns `text`. */
const char *tensor_text(const char *type, struct span shape, char text[static TENSOR_TEXT_BYTES]);
