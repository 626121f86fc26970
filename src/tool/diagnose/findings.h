// SPDX-License-Identifier: MIT
/* The layers that flyrec doctor checks, in order, and what it has found in each. */
#pragma once
#include "util/text.h"

enum layer {
    LAYER_INSTALL,
    LAYER_DEVICE_BINDING,
    LAYER_INSTRUMENTATION,
    LAYER_WINDOW,
    LAYER_DECODE,
    LAYER_OVERHEAD,
    LAYER_VERSION,
    LAYER_BELOW_THE_RUNTIME,
    LAYERS,
};

struct finding {
    struct text detail; /* empty if the layer was not looked at */
    const char *remedy; /* NULL unless the layer is at fault */
};

/* All zero is empty. */
struct findings {
    struct finding layers[LAYERS];
};

const char *layer_name(enum layer layer);

/* Appends to a layer's detail, unless the layer is at fault. */
void findings_note(struct findings *findings, enum layer layer, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Marks a layer as at fault, unless it already is. `remedy` is not copied. */
void findings_blame(struct findings *findings, enum layer layer, const char *remedy,
                    const char *format, ...) PRINTF_LIKE(4, 5);

/* LAYERS if no layer is at fault. */
enum layer findings_first_fault(const struct findings *findings);

void findings_free(struct findings *findings);
