// SPDX-License-Identifier: MIT
/* info --layout: the parts of a file with their offsets, as text or as JSON lines. */
#pragma once

#include "tool/output/printer.h"
#include "tracedat/reader.h"

struct layout_printer {
    struct printer *printer;
    bool as_json;
};

/* The header, sections and options: as many as were found, even if the file failed to open. */
void layout_print_parts(const struct layout_printer *layout, const struct dat_file *file);

void layout_print_stream(const struct layout_printer *layout, const struct page_stream *stream);

/* The first page of a compressed chunk also prints the chunk. */
void layout_print_page(const struct layout_printer *layout, const struct page_stream *stream,
                       const struct walk *walk);

/* `format` is NULL unless the record is a valid event. */
void layout_print_record(const struct layout_printer *layout, const struct page_stream *stream,
                         const struct walk *walk, const struct walk_record *record,
                         const struct format *format);
