// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/call.h"

#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/opencl/idle.h"
#include "inproc/tracer/opencl/queue.h"
#include "inproc/tracer/opencl/refusal.h"
#include "inproc/tracer/opencl/wrap.h"
#include "shared/base/list.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define STATUS_UNTOUCHED INT32_MIN

struct function_state function_states[FUNCTION_COUNT];

static void say_missing(const struct function *function, bool has_library)
{
    static struct table said;
    const char *reason =
        has_library ? "the OpenCL library lacks it" : "no OpenCL library is loaded";

    if (!table_is_first(&said, (uintptr_t)function))
        return;
    dprintf(STDERR_FILENO,
            "flyrec: undefined symbol: %s: %s, so the call fails; without flyrec, it could not "
            "have been made\n",
            function->name, reason);
    if (session_is_recording())
        session_warn(OBJECT_NONE, "%s has failed, since %s", function->name, reason);
}

/*
 * The program was bound to a wrapper for which there is no real function. flyrec never ends a
 * program, so it says what the dynamic linker would have said, and the call fails.
 */
static uintptr_t answer_for_missing(const struct function *function, void *args)
{
    bool has_library = find_next_definition("clGetPlatformIDs") != NULL;
    cl_int refusal = has_library ? CL_INVALID_OPERATION : CL_PLATFORM_NOT_FOUND_KHR;

    say_missing(function, has_library);
    for (size_t i = 0; i < function->parameter_count; i++) {
        const struct parameter_description *parameter = &function->parameters[i];
        cl_int **status = (void *)((char *)args + parameter->offset);

        if (parameter->kind == RESULT_STATUS && *status)
            **status = refusal;
    }
    return function->result == RETURNS_STATUS ? (uintptr_t)refusal : 0;
}

static bool is_for_wanted_device(const struct call *call)
{
    const struct queue *queue = object_state(KIND_QUEUE, call_queue(call));

    return !queue || !queue->device || queue->device->choice.is_wanted;
}

bool call_prepare(struct call *call, unsigned route)
{
    enum function_index index = (enum function_index)(call->function - functions);

    if (!call->real)
        call->real = route == ROUTE_LINKED ? route_link(index) : NULL;
    if (!call->real)
        call->result = answer_for_missing(call->function, call->args);
    errno = call->saved_errno;
    if (!call->real)
        return false;
    return call_admit(call, (struct api_traits){.descriptor = &opencl_api,
                                                .is_for_wanted_device = is_for_wanted_device,
                                                .handler_mode_of = idle_handler_mode,
                                                .explain_failure = refusal_explain});
}

uintptr_t call_wrapped(enum function_index index, unsigned route, void *args, const void *caller)
{
    return call_wrapped_inline(index, route, args, caller);
}

/* The program may not want the status, but the trace does. */
static void invoke_for_status(struct call *call, cl_int **slot)
{
    cl_int *programs = *slot;
    cl_int status = STATUS_UNTOUCHED;

    *slot = &status;
    call_invoke(call);
    *slot = programs;
    call->status = status == STATUS_UNTOUCHED ? CL_SUCCESS : status;
    if (programs && status != STATUS_UNTOUCHED)
        *programs = status;
}

/* The trace needs the number of results too, to know how much of the array is filled. */
static void invoke_for_count(struct call *call, const struct parameter_description *count)
{
    void **slot = (void *)((char *)call->args + count->offset);
    void *programs = *slot;
    void *results = *(void **)(void *)((char *)call->args + count[-1].offset);
    uint64_t own = 0;

    if (!programs && results)
        *slot = &own;
    call_invoke(call);
    if ((cl_int)call->result == CL_SUCCESS && *slot)
        call->result_count = load_unsigned(*slot, count->element_size);
    if (call->result_count == sizeof(void *) && results && count[-1].element_size == 1)
        object_mark_borrowed((const void *)load_unsigned(results, sizeof(void *)));
    *slot = programs;
}

static struct object *create(const struct call *call, enum object_kind kind, const void *handle)
{
    struct object *object = object_create(kind, handle);

    if (object && call->recorded && kind != KIND_MEMORY && call->function->class != CLASS_QUERY)
        object_record_creation(kind, object->number, call->caller);
    return object;
}

/* Queries return the same platforms and root devices again and again; number each only once. */
static void number_results(const struct call *call)
{
    const struct parameter_description *results = call->state->first_of[OUT_OBJECTS];
    void *const *handles = *(void ***)call_argument(call, OUT_OBJECTS);
    bool mentioned = call->function->class == CLASS_QUERY;

    for (size_t i = 0, count = encode_result_count(call, results); i < count; i++)
        if (!mentioned || !object_find(results->object, handles[i]))
            create(call, results->object, handles[i]);
}

void call_forward(struct call *call)
{
    const struct function *function = call->function;
    const struct parameter_description *count = call->state->first_of[RESULT_COUNT];
    cl_int **status = call_argument(call, RESULT_STATUS);

    if (status)
        invoke_for_status(call, status);
    else if (count)
        invoke_for_count(call, count);
    else
        call_invoke(call);

    if (function->result == RETURNS_STATUS)
        call->status = (cl_int)call->result;
    if (function->result == RETURNS_NEW && call->result && function->result_object != KIND_EVENT)
        call->created = create(call, function->result_object, (void *)call->result);
    if (call->state->first_of[OUT_OBJECTS] && call->status == CL_SUCCESS)
        number_results(call);
}

void on_retain(struct call *call)
{
    call_forward(call);
    if (call->status == CL_SUCCESS)
        object_add_references(call_subject(call), 1);
}

/* Count before the call: after it, another thread's new object may have the same handle. */
bool call_release(struct call *call, struct object *object)
{
    bool last = object_add_references(object, -1) == 0;

    call_forward(call);
    if (call->status != CL_SUCCESS)
        object_add_references(object, 1);
    return last && call->status == CL_SUCCESS;
}

void on_release(struct call *call)
{
    call_release(call, call_subject(call));
}

uint64_t argument_named(const struct call *call, const char *names)
{
    for (struct list list = {.rest = names}; list_next(&list, " ");) {
        for (size_t i = 0; i < call->function->parameter_count; i++) {
            const struct parameter_description *parameter = &call->function->parameters[i];

            if (strcmp(parameter->name, list.item) == 0)
                return load_unsigned((const char *)call->args + parameter->offset, parameter->size);
        }
    }
    return 0;
}

cl_int give_answer(struct span answer, size_t capacity, void *value, size_t *size)
{
    if (value && capacity < answer.size)
        return CL_INVALID_VALUE;
    if (value && answer.size)
        memcpy(value, answer.data, answer.size);
    if (size)
        *size = answer.size;
    return CL_SUCCESS;
}

void call_answer(struct call *call, struct span answer)
{
    const char *args = call->args;
    size_t capacity =
        *(const size_t *)(const void *)(args + call->state->first_of[OUT_RESULTS]->count_offset);

    call->result_count = answer.size;
    call_refuse(call, give_answer(answer, capacity, *(void **)call_argument(call, OUT_RESULTS),
                                  *(size_t **)call_argument(call, RESULT_COUNT)));
}

void call_refuse(struct call *call, cl_int status)
{
    call->status = status;
    call->result = (uintptr_t)status;
}
