// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/device_addresses.h"

#include "inproc/tracer/objects/memory.h"
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/gather.h"

/* A range outlives its buffer, so `offset` holds the buffer's number, to detect a reused entry. */
static struct ranges addresses;

bool device_addresses_find(const void *address, struct range *found)
{
    return ranges_find(&addresses, address, found) &&
           found->memory->object->number == (int64_t)found->offset &&
           !object_is_released(found->memory->object);
}

/* Ranges may not overlap, so a sub-buffer is entered as its parent while the parent is alive. */
static void remember(struct memory *buffer, const char *address)
{
    struct range replaced;

    if (buffer->whole->object->number == buffer->root &&
        !object_is_released(buffer->whole->object)) {
        address -= buffer->root_offset;
        buffer = buffer->whole;
    }
    if (device_addresses_find(address, &replaced) && replaced.memory == buffer)
        return;
    while (ranges_remove_overlap(&addresses, address, buffer->bytes, &replaced))
        continue;
    ranges_add(&addresses, (struct range){.start = address,
                                          .bytes = buffer->bytes,
                                          .memory = buffer,
                                          .offset = (uint64_t)buffer->object->number});
}

void on_memory_info(struct call *call)
{
    const struct clGetMemObjectInfo_args *args = call->args;

    on_reference_query(call);
    if (args->param_name != CL_MEM_DEVICE_ADDRESS_EXT || call->status != CL_SUCCESS ||
        !args->param_value)
        return;

    struct memory *buffer = object_live_state(KIND_MEMORY, args->memobj);
    const char *const *each = args->param_value; /* one for each device of the context */

    gather_forbid_joining();
    for (size_t i = 0;
         buffer && i < min_u64(call->result_count, args->param_value_size) / sizeof *each; i++)
        remember(buffer, each[i]);
}
