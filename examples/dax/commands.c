// SPDX-License-Identifier: MIT
/* Each command's two entry points put their arguments into the same request. */
#include "library.h"

/* A null pointer becomes a struct of zeros, which no check lets through. */
static dax_vec_t vec_at(const dax_vec_t *vec)
{
    return vec ? *vec : (dax_vec_t){0};
}

static dax_int_t int_at(const dax_int_t *value)
{
    return value ? *value : (dax_int_t){0};
}

static dax_request_t scan_value_request(uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                        dax_compare_t op, dax_int_t *val)
{
    return (dax_request_t){.cmd = DAX_CMD_SCAN_VALUE,
                           .flags = flags,
                           .src = vec_at(src),
                           .dst = vec_at(dst),
                           .arg.scan_value = {op, int_at(val)}};
}

dax_result_t dax_scan_value(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                            dax_compare_t op, dax_int_t *val)
{
    return execute(ctx, scan_value_request(flags, src, dst, op, val));
}

dax_status_t dax_scan_value_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                 dax_compare_t op, dax_int_t *val, void *udata)
{
    return post(queue, scan_value_request(flags, src, dst, op, val), udata);
}

static dax_request_t scan_range_request(uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                        dax_compare_t op, dax_int_t *lower, dax_int_t *upper)
{
    return (dax_request_t){.cmd = DAX_CMD_SCAN_RANGE,
                           .flags = flags,
                           .src = vec_at(src),
                           .dst = vec_at(dst),
                           .arg.scan_range = {op, int_at(lower), int_at(upper)}};
}

dax_result_t dax_scan_range(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                            dax_compare_t op, dax_int_t *lower, dax_int_t *upper)
{
    return execute(ctx, scan_range_request(flags, src, dst, op, lower, upper));
}

dax_status_t dax_scan_range_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                 dax_compare_t op, dax_int_t *lower, dax_int_t *upper, void *udata)
{
    return post(queue, scan_range_request(flags, src, dst, op, lower, upper), udata);
}

static dax_request_t translate_request(uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                       dax_vec_t *bitmap, unsigned val_width)
{
    return (dax_request_t){.cmd = DAX_CMD_TRANSLATE,
                           .flags = flags,
                           .src = vec_at(src),
                           .dst = vec_at(dst),
                           .arg.translate = {vec_at(bitmap), val_width}};
}

dax_result_t dax_translate(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                           dax_vec_t *bitmap, unsigned val_width)
{
    return execute(ctx, translate_request(flags, src, dst, bitmap, val_width));
}

dax_status_t dax_translate_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                dax_vec_t *bitmap, unsigned val_width, void *udata)
{
    return post(queue, translate_request(flags, src, dst, bitmap, val_width), udata);
}

static dax_request_t select_request(uint64_t flags, dax_vec_t *src, dax_vec_t *dst, dax_vec_t *mask)
{
    return (dax_request_t){.cmd = DAX_CMD_SELECT,
                           .flags = flags,
                           .src = vec_at(src),
                           .dst = vec_at(dst),
                           .arg.select = {vec_at(mask)}};
}

dax_result_t dax_select(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                        dax_vec_t *mask)
{
    return execute(ctx, select_request(flags, src, dst, mask));
}

dax_status_t dax_select_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                             dax_vec_t *mask, void *udata)
{
    return post(queue, select_request(flags, src, dst, mask), udata);
}

static dax_request_t extract_request(uint64_t flags, dax_vec_t *src, dax_vec_t *dst)
{
    return (dax_request_t){
        .cmd = DAX_CMD_EXTRACT, .flags = flags, .src = vec_at(src), .dst = vec_at(dst)};
}

dax_result_t dax_extract(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst)
{
    return execute(ctx, extract_request(flags, src, dst));
}

dax_status_t dax_extract_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                              void *udata)
{
    return post(queue, extract_request(flags, src, dst), udata);
}

static dax_request_t copy_request(uint64_t flags, void *src, void *dst, size_t count)
{
    return (dax_request_t){.cmd = DAX_CMD_COPY, .flags = flags, .arg.copy = {src, dst, count}};
}

dax_result_t dax_copy(dax_context_t *ctx, uint64_t flags, void *src, void *dst, size_t count)
{
    return execute(ctx, copy_request(flags, src, dst, count));
}

dax_status_t dax_copy_post(dax_queue_t *queue, uint64_t flags, void *src, void *dst, size_t count,
                           void *udata)
{
    return post(queue, copy_request(flags, src, dst, count), udata);
}

static dax_request_t fill_request(uint64_t flags, uint64_t val, void *dst, uint64_t count,
                                  unsigned val_width)
{
    return (dax_request_t){
        .cmd = DAX_CMD_FILL, .flags = flags, .arg.fill = {val, dst, count, val_width}};
}

dax_result_t dax_fill(dax_context_t *ctx, uint64_t flags, uint64_t val, void *dst, uint64_t count,
                      unsigned val_width)
{
    return execute(ctx, fill_request(flags, val, dst, count, val_width));
}

dax_status_t dax_fill_post(dax_queue_t *queue, uint64_t flags, uint64_t val, void *dst,
                           uint64_t count, unsigned val_width, void *udata)
{
    return post(queue, fill_request(flags, val, dst, count, val_width), udata);
}

static dax_request_t logic_request(dax_cmd_t cmd, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                                   dax_vec_t *dst)
{
    return (dax_request_t){
        .cmd = cmd, .flags = flags, .src = vec_at(src1), .src2 = vec_at(src2), .dst = vec_at(dst)};
}

dax_result_t dax_and(dax_context_t *ctx, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                     dax_vec_t *dst)
{
    return execute(ctx, logic_request(DAX_CMD_AND, flags, src1, src2, dst));
}

dax_status_t dax_and_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                          dax_vec_t *dst, void *udata)
{
    return post(queue, logic_request(DAX_CMD_AND, flags, src1, src2, dst), udata);
}

dax_result_t dax_or(dax_context_t *ctx, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                    dax_vec_t *dst)
{
    return execute(ctx, logic_request(DAX_CMD_OR, flags, src1, src2, dst));
}

dax_status_t dax_or_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                         dax_vec_t *dst, void *udata)
{
    return post(queue, logic_request(DAX_CMD_OR, flags, src1, src2, dst), udata);
}

dax_result_t dax_xor(dax_context_t *ctx, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                     dax_vec_t *dst)
{
    return execute(ctx, logic_request(DAX_CMD_XOR, flags, src1, src2, dst));
}

dax_status_t dax_xor_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                          dax_vec_t *dst, void *udata)
{
    return post(queue, logic_request(DAX_CMD_XOR, flags, src1, src2, dst), udata);
}
