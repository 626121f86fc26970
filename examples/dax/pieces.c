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
    bool was_unmapped = fault_in(&piece->source, piece->next, length);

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

/* Both methods take a piece that has the job's whole output, and advance it to its end. */
typedef dax_status_t method(struct job *job, struct piece *all);

static dax_status_t cut_and_compute(struct job *job, struct piece *all)
{
    const dax_limits_t *limits = &job->request.ctx->limits;
    const struct vector *output = &all->output;
    dax_status_t status = DAX_SUCCESS;

    while (all->next < all->end && !status) {
        const uint64_t next = all->next, written = all->written;
        const uint64_t split = next - next % limits->max_elements + limits->max_elements;
        /* The buffer of an expanded source counts as one page. */
        const uint64_t cross =
            job->counted.unzip ? UINT64_MAX
                               : smaller(next_page(&all->source, next, limits->page_size),
                                         next_page(&job->operands.second, next, limits->page_size));
        const uint64_t full =
            smaller(output->elements, next_page(output, written, limits->page_size));
        struct piece piece = {.source = all->source,
                              .first = all->first,
                              .next = next,
                              .end = smaller(all->end, smaller(split, cross)),
                              .output = slice(output, written, full - written)};

        if (next % limits->max_elements != 0)
            job->counted.cross++;
        else if (all->first + next > 0)
            job->counted.split++;
        status = run_aligned(job, &piece);
        /* What it filled was a page, and the destination has another. */
        if (status == DAX_EOVERFLOW && full < output->elements)
            status = DAX_SUCCESS;
        all->next = piece.next;
        all->written += piece.written;
        all->count += piece.count;
    }
    return status;
}

static dax_status_t compute_whole(struct job *job, struct piece *all)
{
    return compute(job, all);
}

static dax_status_t run_expanded(struct job *job, method *run, struct piece *all)
{
    struct unzipper unzipper = {.operands = &job->operands};
    dax_status_t status;

    job->counted.unzip = true;
    while (!(status = unzip_next(&unzipper, &all->source)) && all->source.elements) {
        all->next = 0;
        all->end = all->source.elements;
        /* Only now is it known whether each position fits an element of the output. */
        if (job->request.flags & DAX_ONES_INDEX && (all->first + all->end - 1) >> all->output.width)
            return DAX_EOVERFLOW;
        if ((status = run(job, all)))
            break;
        all->first += all->end;
    }
    return status;
}

static void run_by(struct job *job, method *run)
{
    const struct operands *operands = &job->operands;
    struct piece all = {
        .source = operands->source, .end = operands->source.elements, .output = operands->output};
    const dax_status_t status =
        operands->run_lengths.data ? run_expanded(job, run, &all) : run(job, &all);

    job->result = (dax_result_t){status, .count = status ? 0 : all.count};
}

void run_in_pieces(struct job *job)
{
    run_by(job, cut_and_compute);
}

void run_whole(struct job *job)
{
    job->counted.emulate = true;
    run_by(job, compute_whole);
}
