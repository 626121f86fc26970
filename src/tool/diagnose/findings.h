// SPDX-License-Identifier: MIT
/* What is found in each of the layers between a kernel and its reader, in the order to look. */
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
    const char *remedy; /* NULL unless it is at fault */
};

/* All zero is empty. */
struct findings {
    struct finding layers[LAYERS];
};

const char *layer_name(enum layer layer);

/* Adds to what is said of a layer, unless it is at fault. */
void findings_note(struct findings *findings, enum layer layer, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Replaces that, unless it is at fault already. `remedy` must last. */
void findings_blame(struct findings *findings, enum layer layer, const char *remedy,
                    const char *format, ...) PRINTF_LIKE(4, 5);

/* LAYERS if none is. */
enum layer findings_first_fault(const struct findings *findings);

void findings_free(struct findings *findings);
