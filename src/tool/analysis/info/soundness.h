// SPDX-License-Identifier: MIT
/* Goes through a file's chunks, pages and records as they lie, and finds their faults. */
#pragma once

#include "tracedat/reader.h"

/* Each is optional. A chunk is shown with the first of its pages. */
struct layout_visitor {
    void (*stream)(void *context, const struct page_stream *stream);
    void (*page)(void *context, const struct page_stream *stream, const struct walk *walk);
    /* `format` is NULL unless the record is a sound event. Returns whether to go on. */
    bool (*record)(void *context, const struct page_stream *stream, const struct walk *walk,
                   const struct walk_record *record, const struct format *format);
    void *context;
};

struct soundness {
    uint64_t pages, events;
    bool has_checksums;
    /* The first thing that flyrec reads, but another reader would not; "" if there is none. */
    struct error flaw;
};

/* Damage becomes the trace's `problem`. */
void soundness_examine(struct soundness *soundness, struct trace *trace,
                       const struct layout_visitor *visitor);
