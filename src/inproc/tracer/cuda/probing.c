// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/probing.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/transfer.h"

/* The frequency is cached, since the driver's query is slow. */
static uint64_t frequency_of(struct context *context)
{
    uint64_t megahertz = PEEK(context->megahertz);
    int kilohertz = 0;

    if (!megahertz) {
        cu.cuDeviceGetAttribute(&kilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, context->ordinal);
        megahertz = kilohertz >= 1000 ? (uint64_t)kilohertz / 1000 : FLYREC_ABSENT;
        POKE(context->megahertz, megahertz);
    }
    return megahertz;
}

struct probed *cuda_probing_begin(struct call *call, const struct cuda_stream *stream)
{
    struct probed *probed = probed_new(call, FLYREC_API_CUDA);

    if (probed && stream) {
        probed->request.context = (uintptr_t)stream->context->handle;
        probed->request.queue = (uintptr_t)stream->handle;
        probed->frequency = frequency_of(stream->context);
    }
    return probed;
}

/* 0 for an address that the driver does not know. */
static CUmemorytype memory_type_of(const void *address)
{
    CUmemorytype type = 0;

    if ((uintptr_t)address > UINT32_MAX)
        cu.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)address);
    return type;
}

void cuda_probing_describe_launch(struct probed *probed, const struct launch_params *kernel)
{
    const struct cuda_layout *layout = kernel->layout;
    uint64_t threads = 1;

    for (size_t axis = 0; axis < 3; axis++)
        threads *= (uint64_t)kernel->shape.grid[axis] * kernel->shape.block[axis];
    probed_describe_launch(probed, layout ? layout->signature->name : "", threads);
    if (!layout || layout->is_unknown) {
        probed->request.buffer_count = FLYREC_ABSENT_32;
        return;
    }

    struct internal_calls calls = internal_calls_begin(NULL);

    for (size_t i = 0; i < layout->signature->count; i++) {
        enum slot_use use = layout->slots[i].use;
        const void *bytes = use == SLOT_POINTER || use == SLOT_UNTYPED_WORD
                                ? argument_bytes(&kernel->arguments, layout, i)
                                : NULL;
        const void *word = bytes ? (const void *)load_unsigned(bytes, sizeof(CUdeviceptr)) : NULL;

        if (use == SLOT_POINTER || memory_type_of(word))
            probed_add_buffer(probed, word);
    }
    internal_calls_end(&calls);
}

void cuda_probing_locate(struct transfer_request *transfer)
{
    struct internal_calls calls = internal_calls_begin(NULL);
    struct transfer_side *sides[] = {&transfer->source, &transfer->target};

    for (size_t i = 0; i < COUNT_OF(sides); i++)
        sides[i]->on_device =
            sides[i]->on_device || memory_type_of(sides[i]->address) == CU_MEMORYTYPE_DEVICE;
    internal_calls_end(&calls);
}

enum handler_mode cuda_idle_handler_mode(const struct function *function)
{
    if (function->handler == cuda_on_forward || function->handler == cuda_on_elapsed_time)
        return HANDLER_NEVER;
    return (function->class & (CLASS_KERNEL | CLASS_TRANSFER | CLASS_SYNC)) ||
                   function->handler == cuda_on_ask_for_end
               ? HANDLER_IF_WANTED
               : HANDLER_AFTER_POLL;
}
