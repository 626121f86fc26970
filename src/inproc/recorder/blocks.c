// SPDX-License-Identifier: MIT
#include "inproc/recorder/blocks.h"

#include <flyrec/flyrec.h>

void flyrec_block_declare(const void *buffer, size_t offset, size_t bytes, const char *name,
                          const char *type)
{
    if (tracer_take_block && bytes)
        tracer_take_block(&(struct block_call){.buffer = buffer,
                                               .offset = offset,
                                               .bytes = bytes,
                                               .name = name ? name : "",
                                               .type = type ? type : "",
                                               .caller = __builtin_return_address(0)});
}

void flyrec_block_release(const void *buffer, size_t offset)
{
    if (tracer_take_block)
        tracer_take_block(&(struct block_call){.buffer = buffer,
                                               .offset = offset,
                                               .bytes = 0,
                                               .name = "",
                                               .type = "",
                                               .caller = __builtin_return_address(0)});
}
