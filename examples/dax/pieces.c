// SPDX-License-Identifier: MIT
/*
 * Fits a command to an engine that, like hardware, takes only so many elements, stays within one
 * page of each vector, needs its memory resident, and begins its output on an aligned address.
 * Most of the counters count what that costs.
 */
#include "library.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first element that begins in a later page than the given one does. */
static uint64_t next_page(const struct vector *vector, uint64_t index, uint64_t page_size)
{
    if (!vector->data)
        return UINT64_MAX;

    const struct vector rest = slice(vector, index, 0);
    const uint64_t bits_left = (page_size - (uintptr_t)rest.data % page_size) * 8 - rest.offset;

    return index + (bits_left + vector->width - 1) / vector->width;
}

/* Touches those pages under the elements that are not resident. Returns whether there were any. */
static bool fault_in(const struct vector *vector, uint64_t first, uint64_t elements)
{
    if (!vector->data || !elements)
        return false;

    const struct vector part = slice(vector, first, elements);
    const uintptr_t start = (uintptr_t)part.data, end = start + size_of(&part);
    const uintptr_t page = getpagesize();
    bool has_touched = false;

    for (uintptr_t at = start - start % page; at < end;) {
        unsigned char is_resident[64];
        const size_t pages = smaller((end - at + page - 1) / page, sizeof is_resident);

        if (mincore((void *)at, pages * page, is_resident) != 0)
            break;
        for (size_t i = 0; i < pages; i++, at += page) {
            if (!(is_resident[i] & 1)) {
                (void)*(volatile uint8_t *)(at < start ? start : at);
                has_touched = true;
            }
        }
    }
    return has_touched;
}

static dax_status_t run_resident(struct job *job, struct piece *piece)
{
    const uint64_t length = piece->end - piece->next;
    bool was_unmapped = fault_in(&job->operands.source, piece->next, length);

    was_unmapped |= fault_in(&job->operands.second, piece->next, length);
    was_unmapped |= fault_in(&piece->output, 0, smaller(length, piece->output.elements));
    job->counted.nomap += was_unmapped;
    return compute(job, piece);
}

static dax_status_t run_aligned(struct job *job, struct piece *piece)
{
    const struct vector target = piece->output;
    uint8_t *bounce = job->request.ctx->bounce;

    if ((uintptr_t)target.data % OUTPUT_ALIGNMENT == 0 && target.offset == 0)
        return run_resident(job, piece);
    job->counted.copy = true;
    piece->output.data = bounce + -(uintptr_t)bounce % OUTPUT_ALIGNMENT;
    piece->output.offset = 0;

    const dax_status_t status = run_resident(job, piece);

    if (target.width == 1)
        for (uint64_t i = 0; i < piece->written; i++)
            store(&target, i, load(&piece->output, i));
    else if (target.data)
        memcpy(target.data, piece->output.data, piece->written * target.width / 8);
    return status;
}

static dax_result_t result_of(dax_status_t status, uint64_t count)
{
    return (dax_result_t){status, .count = status ? 0 : count};
}

void run_in_pieces(struct job *job)
{
    const dax_limits_t *limits = &job->request.ctx->limits;
    const struct vector *source = &job->operands.source, *output = &job->operands.output;
    uint64_t next = 0, written = 0, count = 0;
    dax_status_t status = DAX_SUCCESS;

    while (next < source->elements && !status) {
        const uint64_t split = next - next % limits->max_elements + limits->max_elements;
        const uint64_t cross = smaller(next_page(source, next, limits->page_size),
                                       next_page(&job->operands.second, next, limits->page_size));
        const uint64_t full =
            smaller(output->elements, next_page(output, written, limits->page_size));
        struct piece piece = {.next = next,
                              .end = smaller(source->elements, smaller(split, cross)),
                              .output = slice(output, written, full - written)};

        if (next % limits->max_elements != 0)
            job->counted.cross++;
        else if (next > 0)
            job->counted.split++;
        status = run_aligned(job, &piece);
        /* What it filled was a page, and the destination has another. */
        if (status == DAX_EOVERFLOW && full < output->elements)
            status = DAX_SUCCESS;
        next = piece.next;
        written += piece.written;
        count += piece.count;
    }
    job->result = result_of(status, count);
}

void run_whole(struct job *job)
{
    struct piece piece = {.end = job->operands.source.elements, .output = job->operands.output};
    const dax_status_t status = compute(job, &piece);

    job->counted.emulate = true;
    job->result = result_of(status, piece.count);
}
