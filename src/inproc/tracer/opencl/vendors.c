// SPDX-License-Identifier: MIT
/* Extensions' functions that need a little more than the handler of their core counterpart. */
#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/events.h"

#include <stdlib.h>

/* False for the import of a file descriptor or an Android buffer. */
static bool imports_host_memory(const intptr_t *properties)
{
    for (; properties && properties[0]; properties += 2)
        if (properties[0] == CL_IMPORT_TYPE_ARM)
            return properties[1] == CL_IMPORT_TYPE_HOST_ARM;
    return true;
}

/* The memory has contents already, and its owner can write to it at any time. */
void on_import_memory(struct call *call)
{
    const struct clImportMemoryARM_args *args = call->args;

    on_create_memory(call);

    struct memory *memory =
        call->result ? object_live_state(KIND_MEMORY, (void *)call->result) : NULL;

    if (!memory)
        return;
    memory->in_host_memory = true;
    if (imports_host_memory(args->properties))
        memory->host_storage = (struct span){args->memory, memory->bytes};
    if (session_inspects)
        memory_assume_written(memory);
}

void on_generate_mipmap(struct call *call)
{
    const struct memory *image =
        object_live_state(KIND_MEMORY, ARGS(call, clEnqueueGenerateMipmapIMG)->dst_image);

    on_enqueue(call);
    if (image && session_inspects && call->status == CL_SUCCESS)
        memory_assume_written(image);
}

/* The program may hold the event of flyrec's last read in place of its command's; see events.h. */
void on_cancel(struct call *call)
{
    struct clCancelCommandsIMG_args *args = call->args;
    const cl_event *programs = args->event_list;
    cl_event *own = programs ? calloc(args->num_events_in_list, sizeof(cl_event)) : NULL;

    for (size_t i = 0; own && i < args->num_events_in_list; i++) {
        const struct event_origin *origin = event_origin(programs[i]);

        own[i] = origin && origin->command_event ? origin->command_event : programs[i];
    }
    args->event_list = own ? own : programs;
    call_forward(call);
    args->event_list = programs;
    free(own);
}
