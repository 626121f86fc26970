// SPDX-License-Identifier: MIT
#include "tool/analysis/info/layout.h"

#include "tool/output/json.h"
#include "tool/output/width.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FOLDED_INDENT 26 /* past the offset and the size */

/* Where a part is. Inside a compressed chunk, `offset` is the chunk's, and `within` is in its data.
 */
struct file_position {
    uint64_t offset;
    bool is_inside;
    uint64_t within;
};

static void begin(const struct layout_printer *layout, struct file_position position, uint64_t size,
                  unsigned depth, const char *kind)
{
    struct text *out = &layout->printer->text;
    char number[24];

    if (layout->as_json) {
        json_open(out, NULL, '{');
        json_string(out, "kind", kind);
        json_unsigned(out, "offset", position.offset);
        if (position.is_inside)
            json_unsigned(out, "within", position.within);
        json_unsigned(out, "bytes", size);
        return;
    }
    snprintf(number, sizeof number, "%s%" PRIu64, position.is_inside ? "+" : "",
             position.is_inside ? position.within : position.offset);
    text_printf(out, "%10s %9" PRIu64 "  %*s%s", number, size, 2 * (int)depth, "", kind);
}

static void add_number(const struct layout_printer *layout, const char *key, uint64_t number)
{
    if (layout->as_json)
        json_unsigned(&layout->printer->text, key, number);
    else
        text_printf(&layout->printer->text, " %s=%" PRIu64, key, number);
}

/* Nothing for NULL or "". */
static void add_word(const struct layout_printer *layout, const char *key, const char *word)
{
    if (word && *word && layout->as_json) {
        json_string(&layout->printer->text, key, word);
    } else if (word && *word) {
        text_printf(&layout->printer->text, " %s=", key);
        text_add_name(&layout->printer->text, word);
    }
}

static void end(const struct layout_printer *layout)
{
    struct text *out = &layout->printer->text;
    const char *before = layout->as_json ? NULL : memrchr(out->data, '\n', out->length);

    if (!layout->as_json)
        width_fold(out, before ? (size_t)(before + 1 - out->data) : 0,
                   printer_width(layout->printer), FOLDED_INDENT);
    text_add(out, layout->as_json ? "}\n" : "\n");
    printer_pause(layout->printer);
}

static int by_offset(const void *first, const void *second)
{
    const struct file_part *a = *(void *const *)first, *b = *(void *const *)second;

    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : (a > b) - (a < b);
}

static void print_part(const struct layout_printer *layout, const struct dat_file *file,
                       const struct file_part *part)
{
    static const char *const kinds[] = {"header", "section", "option"};
    bool is_option = part->kind == PART_OPTION;

    begin(layout, (struct file_position){.offset = part->offset}, part->size,
          is_option && file->version >= 7, kinds[part->kind]);
    if (part->kind == PART_HEADER) {
        add_number(layout, "version", file->version);
        add_word(layout, "byte_order", file->big_endian ? "big" : "little");
        add_number(layout, "long_size", file->long_size);
        add_number(layout, "page_size", file->page_size);
    } else {
        add_number(layout, "id", part->id);
        add_word(layout, "name",
                 is_option && part->id == ID_OPTIONS ? "done" : tracedat_id_name(part->id));
    }
    if (part->kind == PART_HEADER || part->compressed)
        add_word(layout, "compression", compression_names[file->compression]);
    end(layout);
}

void layout_print_parts(const struct layout_printer *layout, const struct dat_file *file)
{
    const struct file_part **sorted = xzalloc(file->part_count * sizeof *sorted);

    for (size_t i = 0; i < file->part_count; i++)
        sorted[i] = &file->parts[i];
    qsort(sorted, file->part_count, sizeof *sorted, by_offset);
    if (!layout->as_json && file->part_count)
        text_printf(&layout->printer->text, "%10s %9s\n", "offset", "bytes");
    for (size_t i = 0; i < file->part_count; i++)
        print_part(layout, file, sorted[i]);
    free(sorted);
}

void layout_print_stream(const struct layout_printer *layout, const struct page_stream *stream)
{
    begin(layout, (struct file_position){.offset = stream->extent.offset}, stream->extent.size, 0,
          "stream");
    add_word(layout, "instance", stream->instance->name);
    add_number(layout, "cpu", stream->extent.cpu);
    add_word(layout, "clock", stream->instance->clock);
    if (stream->instance->compressed)
        add_number(layout, "chunks", stream->left);
    end(layout);
}

static struct file_position position_of(const struct page_stream *stream, uint32_t in_page)
{
    uint64_t within = stream->page_start + in_page;

    return stream->instance->compressed
               ? (struct file_position){stream->loaded_from, true, within}
               : (struct file_position){.offset = stream->loaded_from + within};
}

void layout_print_page(const struct layout_printer *layout, const struct page_stream *stream,
                       const struct walk *walk)
{
    bool compressed = stream->instance->compressed;

    if (compressed && !stream->page_start) {
        begin(layout, (struct file_position){.offset = stream->loaded_from},
              sizeof stream->chunk + stream->chunk.packed, 1, "chunk");
        add_number(layout, "unpacked", stream->chunk.raw);
        end(layout);
    }
    begin(layout, position_of(stream, 0), stream->page_bytes, 1 + compressed, "page");
    add_number(layout, "time", walk->time);
    add_number(layout, "data", walk->end - walk->offset);
    if (walk->has_loss)
        add_number(layout, "lost", walk->lost);
    if (stream->instance->recorded) {
        const struct page_trailer *trailer = &((const struct page *)walk->page)->trailer;

        add_number(layout, "ring", trailer->ring);
        add_number(layout, "sequence", trailer->sequence);
        add_number(layout, "pid", (uint32_t)trailer->owner.pid);
    }
    end(layout);
}

void layout_print_record(const struct layout_printer *layout, const struct page_stream *stream,
                         const struct walk *walk, const struct walk_record *record,
                         const struct format *format)
{
    static const char *const kinds[] = {"padding", "time_extend", "time_stamp"};

    begin(layout, position_of(stream, record->offset), walk->offset - record->offset,
          2 + stream->instance->compressed,
          record->payload ? "event" : kinds[record->type - RECORD_PADDING]);
    add_number(layout, "time", walk->time);
    if (record->payload)
        add_number(layout, "id", load_ordered(record->payload, 2, walk->big_endian));
    add_word(layout, "name", format ? format->name : NULL);
    end(layout);
}
