// SPDX-License-Identifier: MIT
/* Finds the first launch that wrote a NaN or an infinity into a buffer that had none. */
#pragma once
#include "tool/format/caveats.h"
#include "tool/reader/reader.h"

/* The names are the catalog's. */
struct nan_sighting {
    const char *kernel; /* NULL if there has been none */
    const char *argument;
    size_t index; /* of the argument */
    uint64_t launch, time;
    int32_t pid;
    struct element element;
    uint64_t first, bits, count; /* as in the digest */
};

/* All zero is empty. */
struct nan_watch {
    struct nan_sighting first;
    struct nan_sighting input;    /* one that the same launch was given */
    struct nan_sighting existing; /* the first that was in a buffer before a launch */
    uint64_t launches, checked;   /* the second counts buffers */
    struct caveats unchecked;
};

/* It does nothing, and prints nothing, for a trace that was recorded without --nan. */
extern const struct analysis nan_analysis;

/* Its `print` and its `json`. */
void nan_print(void *watch, struct reader *reader, struct printer *printer);
void nan_add_json(void *watch, struct reader *reader, struct text *out);
