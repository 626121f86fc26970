// SPDX-License-Identifier: MIT
/* Buffered output to a descriptor, with colour if it is wanted. */
#pragma once

#include "util/text.h"

enum colour {
    COLOUR_KERNEL,
    COLOUR_ERROR,
    COLOUR_WARNING,
    COLOUR_QUIET,
    COLOUR_HEADING,
    COLOUR_NONE,
};

/* Start it as {.fd = ..., .colour = ...}, and write to `text`. */
struct printer {
    int fd;
    bool colour;
    int problem; /* the errno of a write that failed; what comes after it is discarded */
    struct text text;
    bool is_closed;                                  /* likewise, though nothing has failed */
    void (*on_write)(void *context, uint64_t bytes); /* optional */
    void *context;
};

void printer_add_colour(struct printer *printer, enum colour colour);

/* Holds until the next call; end with COLOUR_NONE. */
static inline void printer_colour(struct printer *printer, enum colour colour)
{
    if (printer->colour)
        printer_add_colour(printer, colour);
}

/* Call it between whole records: it writes them out once there are enough. */
void printer_pause(struct printer *printer);

void printer_flush(struct printer *printer);
