// SPDX-License-Identifier: MIT
/* What the ten commands compute, an element at a time. */
#include "library.h"

#include <string.h>

static element_t value_of(const dax_int_t *value)
{
    return (element_t)value->dword[1] << 64 | value->dword[2];
}

static bool passes(element_t element, dax_compare_t op, element_t first, element_t second)
{
    // clang-format off
    switch (op) {
    case DAX_EQ:        return element == first;
    case DAX_NE:        return element != first;
    case DAX_LT:        return element < first;
    case DAX_LE:        return element <= first;
    case DAX_GT:        return element > first;
    case DAX_GE:        return element >= first;
    case DAX_EQ_OR_EQ:  return element == first || element == second;
    case DAX_NE_AND_NE: return element != first && element != second;
    case DAX_GE_AND_LE: return element >= first && element <= second;
    case DAX_GE_AND_LT: return element >= first && element < second;
    case DAX_GT_AND_LE: return element > first && element <= second;
    case DAX_GT_AND_LT: return element > first && element < second;
    case DAX_LT_OR_GT:  return element < first || element > second;
    case DAX_LT_OR_GE:  return element < first || element >= second;
    case DAX_LE_OR_GT:  return element <= first || element > second;
    case DAX_LE_OR_GE:  return element <= first || element >= second;
    }
    // clang-format on
    return false;
}

static int look_up(const dax_request_t *request, element_t element)
{
    const struct vector bitmap = vector_of(&request->arg.translate.bitmap);

    if (element >= bitmap.elements || element >> request->arg.translate.val_width)
        return DAX_EPARSE;
    return (int)load(&bitmap, element);
}

static bool second_bit(const struct job *job, uint64_t index)
{
    return load(&job->operands.second, index) != !!(job->request.flags & DAX_INVERT_SRC);
}

/* 0, 1, or a negative status. */
static int bit_for(const struct job *job, const struct piece *piece)
{
    const dax_request_t *request = &job->request;
    const uint64_t index = piece->next;
    const element_t element = load(&piece->source, index);

    switch (request->cmd) {
    case DAX_CMD_SCAN_VALUE:
        return passes(element, request->arg.scan_value.op, value_of(&request->arg.scan_value.val),
                      0);
    case DAX_CMD_SCAN_RANGE:
        return passes(element, request->arg.scan_range.op, value_of(&request->arg.scan_range.lower),
                      value_of(&request->arg.scan_range.upper));
    case DAX_CMD_AND:
        return element && second_bit(job, index);
    case DAX_CMD_OR:
        return element || second_bit(job, index);
    case DAX_CMD_XOR:
        return element != second_bit(job, index);
    default:
        return look_up(request, element);
    }
}

static bool append(struct piece *piece, element_t value)
{
    if (piece->written == piece->output.elements)
        return false;
    store(&piece->output, piece->written++, value);
    return true;
}

static dax_status_t make_bits(const struct job *job, struct piece *piece)
{
    const bool inverts = job->request.flags & DAX_INVERT;
    const bool lists_ones = job->request.flags & DAX_ONES_INDEX;

    for (; piece->next < piece->end; piece->next++) {
        const int outcome = bit_for(job, piece);

        if (outcome < 0)
            return outcome;

        const bool bit = outcome != inverts;

        if (lists_ones && !bit)
            continue;
        if (!append(piece, lists_ones ? piece->first + piece->next : bit))
            return DAX_EOVERFLOW;
        piece->count += bit;
    }
    return DAX_SUCCESS;
}

static dax_status_t resize(const struct job *job, struct piece *piece)
{
    const struct vector *source = &piece->source, *mask = &job->operands.second;
    const unsigned from = bytes_for(source->width) * 8, to = piece->output.width;
    const unsigned dropped = from > to ? from - to : 0;
    const unsigned added = from < to && job->request.flags & DAX_PAD_RIGHT ? to - from : 0;

    for (; piece->next < piece->end; piece->next++) {
        if (mask->data && !load(mask, piece->next))
            continue;
        if (!append(piece, load(source, piece->next) >> dropped << added))
            return DAX_EOVERFLOW;
        piece->count++;
    }
    return DAX_SUCCESS;
}

static dax_status_t copy(struct piece *piece)
{
    piece->written = smaller(piece->end - piece->next, piece->output.elements);
    memcpy(piece->output.data, piece->source.data + piece->next, piece->written);
    piece->next += piece->written;
    return piece->next < piece->end ? DAX_EOVERFLOW : DAX_SUCCESS;
}

static dax_status_t fill(const struct job *job, struct piece *piece)
{
    for (; piece->next < piece->end; piece->next++)
        if (!append(piece, job->request.arg.fill.val))
            return DAX_EOVERFLOW;
    return DAX_SUCCESS;
}

dax_status_t compute(const struct job *job, struct piece *piece)
{
    switch (job->request.cmd) {
    case DAX_CMD_SELECT:
    case DAX_CMD_EXTRACT:
        return resize(job, piece);
    case DAX_CMD_COPY:
        return copy(piece);
    case DAX_CMD_FILL:
        return fill(job, piece);
    default:
        return make_bits(job, piece);
    }
}
