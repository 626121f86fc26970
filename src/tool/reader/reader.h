// SPDX-License-Identifier: MIT
/*
 * The one way from events to answers. The reader decodes each event, keeps the catalog, the call
 * sites and the ranges, applies the scope and the selection, joins events into operations, and
 * hands all that to its analyses (analysis.h).
 *
 *   reader_init(), reader_add() for each analysis, reader_start(),
 *   reader_read() for a file, or reader_feed() for each live event and then reader_finish(),
 *   reader_print(), reader_free().
 */
#pragma once

#include "tool/reader/analysis.h"
#include "tool/reader/device_decoder.h"
#include "tool/reader/elf_formats.h"
#include "tool/reader/filter.h"
#include "tool/reader/lacks.h"
#include "tool/reader/ranges.h"
#include "tool/reader/scope.h"
#include "tool/reader/sites.h"
#include "tool/reader/variants.h"

#define READER_MAX_ANALYSES 8

/* A reader has pointers into itself, so it must not move. */
struct reader {
    /* The caller may set these between reader_init() and reader_start(): */
    struct scope scope;              /* at first, everything */
    const struct elf_formats *image; /* has the formats of a freestanding device; or NULL */
    bool keeps_no_history; /* for an endless run: no catalog; operations end with their calls */
    /* Optional: returns true for an event that the reader is to skip. */
    bool (*ignores)(struct reader *reader, const struct event *event);
    void *context; /* for `ignores` */

    /* For the analyses: */
    struct trace *trace;     /* NULL for live events */
    struct printer *printer; /* for an analysis that prints as it goes; may be NULL */
    struct catalog catalog;  /* the definitions and the totals so far */
    struct sites sites;
    struct variants variants;
    struct filter filter; /* the user's selection */
    const char *range;    /* labels the current operation's launches (ranges.h), or NULL */
    uint64_t position;    /* of the current standalone event, counted like part.index */
    unsigned lacks;       /* a set of enum lack; the caller may add to it before the end */
    bool should_stop;     /* set it to end reader_read() early */
    struct joiner joiner;
    struct device_decoder decoder;

    struct ranges_of_threads ranges;
    bool joins, needs_ranges, needs_history, is_scoped;
    struct attached_analysis {
        const struct analysis *analysis;
        void *state;
    } analyses[READER_MAX_ANALYSES];
    size_t count;
    unsigned take_events, take_operations, take_standalones; /* a bit for each of `analyses` */
};

/*
 * `trace` stays the caller's, and must outlive the reader. For live events it is NULL, and the
 * caller sets decoder.stored to their formats. `selection` may be NULL for everything.
 */
void reader_init(struct reader *reader, struct trace *trace, const struct settings *selection);

/* Returns the analysis's state. Analyses are called in the order in which they were added. */
void *reader_add(struct reader *reader, const struct analysis *analysis);

void reader_start(struct reader *reader, struct printer *printer);

/* Feeds the reader its trace, and finishes. It stops early if the printer has failed. */
void reader_read(struct reader *reader);

void reader_feed(struct reader *reader, const struct event *event);

/* No more events will come. Their formats must still be there. */
void reader_finish(struct reader *reader);

/* Prints the answers, as text or as one JSON object, and flushes the printer. */
void reader_print(struct reader *reader, bool as_json);

/* The number that tells a kernel from others of its name (variants.h). */
static inline uint32_t reader_variant(struct reader *reader, uint32_t signature)
{
    return variant_of(&reader->variants, &reader->catalog, signature);
}

void reader_free(struct reader *reader);
