// SPDX-License-Identifier: MIT
#include "tool/analysis/check/calls.h"

#include "shared/api/functions.h"
#include "shared/base/list.h"
#include "tool/reader/lookup.h"

#include <fnmatch.h>

static const char *const functions_that[] = {
    [MEANS_RETAINS_EVENT] = "clRetainEvent",
    [MEANS_RELEASES_EVENT] = "clReleaseEvent",
    [MEANS_MAKES_USER_EVENT] = "clCreateUserEvent",
    [MEANS_SETS_USER_EVENT] = "clSetUserEventStatus",
    [MEANS_ASKS_EVENT] = "clGetEventInfo",
    [MEANS_PROVES_EVENT] = "clGetEventProfilingInfo clSetEventCallback",
    [MEANS_RECORDS_MARK] = "cuEventRecord*",
    [MEANS_DESTROYS_MARK] = "cuEventDestroy",
    [MEANS_PROVES_MARKS] = "cuEventQuery cuEventElapsedTime",
    [MEANS_PROVES_STREAM] = "cuStreamQuery",
    [MEANS_GATE] =
        "cuStreamWaitValue* cuStreamBatchMemOp cuWaitExt* cl*WaitSemaphores* cl*HostPipe*",
    [MEANS_SIGNAL] = "cuLaunchHostFunc cuStreamAddCallback clEnqueueSignalSemaphores*",
    [MEANS_WRITING_SIGNAL] = "cuStreamWriteValue* clEnqueueNativeKernel",
    [MEANS_OPAQUE] = "cuMemcpy[23]D* cuLaunch* clEnqueueNDRange* clEnqueueTask clEnqueue*Mipmap*",
    [MEANS_DRAINS] = "cuMemFree cuMemFreeHost cuMemHostUnregister cuArrayDestroy",
    [MEANS_ENDS_CONTEXT] = "cuCtxDestroy cuCtxDetach cuDevicePrimaryCtxRe[ls]*",
    [MEANS_SHARES] = "cuIpcGetMemHandle",
    [MEANS_MAKES_CONTEXT] = "cuCtxCreate cuDevicePrimaryCtxRetain cuCtxFromGreenCtx",
    [MEANS_BUILDS] = "clBuildProgram clCompileProgram",
    [MEANS_LOADS] = "cuModuleLoad* cuLibraryLoad*",
};

static enum meaning meaning_of(const char *function)
{
    for (enum meaning meaning = 0; meaning < COUNT_OF(functions_that); meaning++)
        for (struct list list = {.rest = functions_that[meaning]}; list_next(&list, " ");)
            if (fnmatch(list.item, function, 0) == 0)
                return meaning;
    return function_class_of(function) == CLASS_ALLOCATION ? MEANS_ALLOCATES : MEANS_NOTHING;
}

enum meaning call_meaning(struct map *known, const struct operation *operation)
{
    const struct format *format = operation->entry ? operation->entry->format : NULL;
    uintptr_t meaning = format ? (uintptr_t)map_get(known, format->id) : MEANS_NOTHING;

    if (!meaning) {
        meaning = meaning_of(format->function);
        map_set(known, format->id, (void *)meaning);
    }
    return (enum meaning)meaning;
}

struct span call_bytes(const struct event *event, const char *field)
{
    return event ? named_bytes(event, field) : (struct span){0};
}

int64_t call_number(const struct event *event, const char *field)
{
    struct span bytes = call_bytes(event, field);

    return bytes.size ? load_signed(bytes.data, bytes.size) : OBJECT_NONE;
}

struct mention call_mention(const struct operation *operation)
{
    const struct event *first = &operation->parts->event;
    const struct event *call = operation->entry ? operation->entry : operation->exit;

    return (struct mention){.function = call ? call->format->function : "?",
                            .time = first->time,
                            .queue = OBJECT_NONE,
                            .pid = first->owner.pid};
}
