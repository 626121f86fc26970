// SPDX-License-Identifier: MIT
/* Finds the streams of a version 7 file whose table of streams is missing. */
#include "tracedat/structure.h"

#include "util/alloc.h"

#include <stdio.h>

static uint64_t number_at(const struct dat_file *file, uint64_t offset, size_t size)
{
    uint64_t bytes = 0;
    struct error ignored;

    return file_read(file, offset, &bytes, size, &ignored)
               ? load_ordered(&bytes, size, file->big_endian)
               : 0;
}

static uint64_t end_of_chunks(const struct dat_file *file, uint64_t offset, uint64_t end)
{
    uint64_t count = number_at(file, offset, 4);

    for (offset += 4; count && offset < end; count--)
        offset += sizeof(struct chunk_header) + number_at(file, offset, 4);
    return min_u64(offset, end);
}

/* The next CPU's pages begin where time goes back. */
static uint64_t end_of_pages(const struct dat_file *file, uint64_t offset, uint64_t end)
{
    for (uint64_t last = 0; offset < end; offset += file->page_size) {
        uint64_t time = number_at(file, offset, 8);

        if (time && time < last)
            break;
        last = max_u64(last, time);
    }
    return min_u64(offset, end);
}

void structure_guess_streams(struct dat_file *file, uint64_t offset)
{
    struct instance *top = &file->instances[0];
    struct section_header header;
    struct error ignored;

    if (!file_read_section_header(file, offset, &header, &ignored) || header.id != ID_BUFFER ||
        file->page_size < MIN_PAGE_SIZE)
        return;
    top->offset = offset;
    offset += sizeof header;

    /* The section's size is 0 if the writer stopped before filling it in. */
    uint64_t end =
        header.size && file_has(file, offset, header.size) ? offset + header.size : file->bytes;

    while (top->extent_count < MAX_STREAMS) {
        uint64_t start = (offset + file->page_size - 1) / file->page_size * file->page_size;

        if (start >= end)
            break;
        offset =
            (header.flags & SECTION_COMPRESSED ? end_of_chunks : end_of_pages)(file, start, end);

        struct cpu_extent extent = {(uint32_t)top->extent_count, start, offset - start};

        *APPEND(top->extents, top->extent_count) = extent;
    }
    file->stream_count = top->extent_count;

    size_t length = strlen(file->problem.message);

    if (top->extent_count && top->extent_count != file->cpu_count)
        snprintf(file->problem.message + length, sizeof file->problem.message - length,
                 ", which lists the CPUs, so their numbers are too low if one had no events");
}
