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

/* Write to `text`. */
struct printer {
    /* Set by the caller: */
    int fd;
    bool colour;
    size_t width;   /* of the terminal behind a pager; 0 to go by `fd` */
    bool is_closed; /* discard all further output */
    void (*on_write)(void *context, uint64_t bytes); /* optional */
    void *context;

    int problem; /* the errno of a write that failed; later output is discarded */
    struct text text;
    /* For printer_set_rank(): */
    uint64_t rank_plus_one;
    size_t tagged; /* how much of `text` has its tags already */
    bool is_in_line;
};

void printer_add_colour(struct printer *printer, enum colour colour);

/* The colour lasts until the next call; end with COLOUR_NONE. */
static inline void printer_colour(struct printer *printer, enum colour colour)
{
    if (printer->colour)
        printer_add_colour(printer, colour);
}

/* The columns that a table may take: the terminal's, or else 120. A lower $COLUMNS prevails. */
size_t printer_width(const struct printer *printer);

/* Breaks the lines of `text` from `start` on at spaces, so that they fit printer_width(). */
void printer_wrap(struct printer *printer, size_t start);

/*
 * Each line that is written from now on begins with "[rank N] "; or, if `rank` is negative, with
 * nothing. Call it only between records.
 */
void printer_set_rank(struct printer *printer, int64_t rank);

static inline int64_t printer_rank(const struct printer *printer)
{
    return (int64_t)printer->rank_plus_one - 1;
}

/* Flushes if the buffer is full enough. Call it only between records, so that none is split. */
void printer_pause(struct printer *printer);

void printer_flush(struct printer *printer);
