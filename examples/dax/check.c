// SPDX-License-Identifier: MIT
/* The rules for a command's arguments. Nothing after this checks them again. */
#include "library.h"

#define BIT_FLAGS (DAX_ONES_INDEX | DAX_INVERT)

static const uint64_t flags_of[] = {
    [DAX_CMD_SCAN_VALUE] = BIT_FLAGS,
    [DAX_CMD_SCAN_RANGE] = BIT_FLAGS,
    [DAX_CMD_TRANSLATE] = BIT_FLAGS,
    [DAX_CMD_SELECT] = DAX_PAD_RIGHT,
    [DAX_CMD_EXTRACT] = DAX_PAD_RIGHT,
    [DAX_CMD_COPY] = 0,
    [DAX_CMD_FILL] = 0,
    [DAX_CMD_AND] = BIT_FLAGS | DAX_INVERT_SRC,
    [DAX_CMD_OR] = BIT_FLAGS | DAX_INVERT_SRC,
    [DAX_CMD_XOR] = BIT_FLAGS | DAX_INVERT_SRC,
};

static bool are_flags_valid(const dax_request_t *request)
{
    const uint64_t of_posts = request->queue ? DAX_COND | DAX_SERIAL : 0;

    return !(request->flags & ~(flags_of[request->cmd] | of_posts | DAX_CACHE_DST | DAX_NOWAIT));
}

static bool is_vector(const dax_request_t *request, const dax_vec_t *vec)
{
    if (!vec->data || vec->elements > MAX_LENGTH)
        return false;
    if (vec->format & DAX_BITS)
        return is_within(vec->elem_width, 1, max_element_bits(request->ctx)) && vec->offset < 8;
    return is_within(vec->elem_width, 1, MAX_ELEMENT_BYTES) && vec->offset == 0;
}

static bool is_of_bits(const dax_vec_t *vec)
{
    return vec->format == DAX_BITS && vec->elem_width == 1;
}

static bool is_aligned(const dax_vec_t *vec)
{
    return (uintptr_t)vec->data % OUTPUT_ALIGNMENT == 0 && vec->offset == 0;
}

static bool is_value(const dax_int_t *value)
{
    return value->format <= DAX_BITS && value->elem_width > 0 && value->dword[0] == 0;
}

static bool is_value_test(dax_compare_t op)
{
    return op <= DAX_LT || op == DAX_LE || op == DAX_GT;
}

/* After the first four, only the odd numbers are in use. */
static bool is_range_test(dax_compare_t op)
{
    return is_within(op, DAX_EQ_OR_EQ, DAX_LE_OR_GE) && (op <= DAX_LT_OR_GT || op % 2 == 1);
}

static bool are_apart(struct vector input, struct vector output)
{
    const uintptr_t in = (uintptr_t)input.data, out = (uintptr_t)output.data;

    return !input.data || in + size_of(&input) <= out || out + size_of(&output) <= in;
}

/* The vector that a command has besides src and dst; all zeros if there is none. */
static const dax_vec_t *third_vector(const dax_request_t *request)
{
    if (request->cmd == DAX_CMD_TRANSLATE)
        return &request->arg.translate.bitmap;
    return request->cmd == DAX_CMD_SELECT ? &request->arg.select.mask : &request->src2;
}

static bool is_destination_valid(const dax_request_t *request)
{
    const dax_vec_t *dst = &request->dst;

    if (!is_vector(request, dst) || !is_aligned(dst))
        return false;
    if (request->cmd == DAX_CMD_SELECT || request->cmd == DAX_CMD_EXTRACT)
        return dst->format == DAX_BYTES && is_power_of_two(dst->elem_width);
    if (request->flags & DAX_ONES_INDEX)
        return dst->format == DAX_BYTES && (dst->elem_width == 2 || dst->elem_width == 4) &&
               request->src.elements <= UINT64_C(1) << 8 * dst->elem_width;
    return is_of_bits(dst);
}

static bool are_inputs_valid(const dax_request_t *request)
{
    const dax_vec_t *src = &request->src, *third = third_vector(request);
    const bool has_bits = is_vector(request, third) && is_of_bits(third);

    if (!is_vector(request, src))
        return false;
    switch (request->cmd) {
    case DAX_CMD_SCAN_VALUE:
        return is_value_test(request->arg.scan_value.op) && is_value(&request->arg.scan_value.val);
    case DAX_CMD_SCAN_RANGE:
        return is_range_test(request->arg.scan_range.op) &&
               is_value(&request->arg.scan_range.lower) && is_value(&request->arg.scan_range.upper);
    case DAX_CMD_TRANSLATE:
        return has_bits && is_aligned(third) && third->elements <= 1 << MAX_LOOKUP_BITS &&
               vector_of(src).width <= MAX_LOOKUP_BITS &&
               is_within(request->arg.translate.val_width, 1, vector_of(src).width) &&
               are_apart(vector_of(third), vector_of(&request->dst));
    case DAX_CMD_SELECT:
        return has_bits && third->elements >= src->elements;
    case DAX_CMD_EXTRACT:
        return true;
    default:
        return has_bits && is_of_bits(src) && third->elements == src->elements;
    }
}

static bool takes_runs(dax_cmd_t command)
{
    return command <= DAX_CMD_TRANSLATE || command == DAX_CMD_EXTRACT;
}

static dax_status_t check_runs(const dax_vec_t *src, struct operands *operands)
{
    if (!src->aux_data || !is_power_of_two(src->aux_width) ||
        src->aux_width > MAX_RUN_LENGTH_BITS || src->aux_offset > 7)
        return DAX_EINVAL;
    operands->run_lengths =
        (struct vector){src->aux_data, src->elements, src->aux_width, src->aux_offset};
    operands->adds_one = src->format & DAX_ADD_ONE;
    return are_apart(operands->run_lengths, operands->output) ? DAX_SUCCESS : DAX_EINVAL;
}

static dax_status_t check_vectors(const dax_request_t *request, struct operands *operands)
{
    const dax_vec_t *third = third_vector(request);
    const bool has_runs = request->src.format & DAX_RLE && takes_runs(request->cmd);
    const uint64_t format = request->src.format & ~(has_runs ? DAX_RLE | DAX_ADD_ONE : 0);

    if ((format | third->format | request->dst.format) & ~DAX_BITS)
        return DAX_EDATAFMT;
    if (!is_destination_valid(request) || !are_inputs_valid(request))
        return DAX_EINVAL;
    *operands = (struct operands){vector_of(&request->src), .output = vector_of(&request->dst)};
    if (request->cmd != DAX_CMD_TRANSLATE)
        operands->second = vector_of(third);
    return has_runs ? check_runs(&request->src, operands) : DAX_SUCCESS;
}

static dax_status_t check_copy(const dax_request_t *request, struct operands *operands)
{
    const uint64_t count = request->arg.copy.count;

    if (!request->arg.copy.src || !request->arg.copy.dst || count > MAX_LENGTH)
        return DAX_EINVAL;
    *operands = (struct operands){.source = {request->arg.copy.src, count, 8},
                                  .output = {request->arg.copy.dst, count, 8}};
    return DAX_SUCCESS;
}

static dax_status_t check_fill(const dax_request_t *request, struct operands *operands)
{
    const uint64_t count = request->arg.fill.count;
    const unsigned bytes = request->arg.fill.val_width;

    if (!request->arg.fill.dst || count > MAX_LENGTH || !is_power_of_two(bytes) || bytes > 8)
        return DAX_EINVAL;
    *operands = (struct operands){.source = {NULL, count, bytes * 8},
                                  .output = {request->arg.fill.dst, count, bytes * 8}};
    return DAX_SUCCESS;
}

dax_status_t check_request(const dax_request_t *request, struct operands *operands)
{
    if (!are_flags_valid(request))
        return DAX_EINVAL;

    const dax_status_t status = request->cmd == DAX_CMD_COPY   ? check_copy(request, operands)
                                : request->cmd == DAX_CMD_FILL ? check_fill(request, operands)
                                                               : check_vectors(request, operands);

    if (status)
        return status;
    if (!are_apart(operands->source, operands->output) ||
        !are_apart(operands->second, operands->output))
        return DAX_EINVAL;
    return DAX_SUCCESS;
}
