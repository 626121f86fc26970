// SPDX-License-Identifier: MIT
/* The rules of a kernel's arguments, and of a launch's geometry and local memory. */
#include "inproc/tracer/opencl/refusal.h"

#include "inproc/tracer/objects/kernel.h"
#include "inproc/tracer/opencl/queue.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_AXES 16    /* that a device may report */
#define SIZES_BYTES 64 /* for three numbers as text */
#define SUBJECT_BYTES 300

struct refused_launch {
    const struct call *call;
    const struct device *device;
    cl_kernel handle;
    const struct kernel *kernel;
    const char *name;
    size_t axes;
    size_t global[3], local[3]; /* 1 on the axes that the launch lacks */
};

static bool ask_kernel(const struct refused_launch *launch, cl_kernel_work_group_info name,
                       size_t size, void *answer)
{
    return REAL(launch->call->route, clGetKernelWorkGroupInfo)(
               launch->handle, launch->device->handle, name, size, answer, NULL) == CL_SUCCESS;
}

/* "64", or "8x8". Returns `text`. */
static const char *sizes_text(const size_t sizes[3], size_t axes, char text[static SIZES_BYTES])
{
    for (size_t i = 0, length = 0; i < axes; i++)
        length +=
            (size_t)snprintf(text + length, SIZES_BYTES - length, "%s%zu", i ? "x" : "", sizes[i]);
    return text;
}

/* Each of these returns whether the launch breaks its rule, and has then said so. */

static bool breaks_required_size(const struct refused_launch *launch, bool has_groups)
{
    size_t required[3] = {0};
    char wanted[SIZES_BYTES], given[SIZES_BYTES];

    if (!ask_kernel(launch, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required) ||
        !required[0] || (has_groups && memcmp(required, launch->local, sizeof required) == 0))
        return false;
    BLAME(launch->call, "%s needs work-groups of %s (reqd_work_group_size), and was given %s",
          launch->name,
          sizes_text(required, max_u64(launch->axes, required[2] > 1 ? 3 : 1 + (required[1] > 1)),
                     wanted),
          has_groups ? sizes_text(launch->local, launch->axes, given) : "no size");
    return true;
}

static bool breaks_group_limit(const struct refused_launch *launch)
{
    uint64_t of_device =
        device_limit(launch->call, launch->device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t));
    size_t of_kernel = 0, items = 1;
    char given[SIZES_BYTES];

    for (size_t i = 0; i < launch->axes; i++)
        if (__builtin_mul_overflow(items, launch->local[i], &items))
            items = SIZE_MAX;
    ask_kernel(launch, CL_KERNEL_WORK_GROUP_SIZE, sizeof of_kernel, &of_kernel);

    bool is_kernels = of_kernel && (!of_device || of_kernel < of_device);
    uint64_t most = is_kernels ? of_kernel : of_device;

    if (!most || items <= most)
        return false;
    BLAME(launch->call, "a work-group of %s items is over the %s limit of %" PRIu64 " (%s)",
          sizes_text(launch->local, launch->axes, given), is_kernels ? "kernel's" : "device's",
          most, is_kernels ? "CL_KERNEL_WORK_GROUP_SIZE" : "CL_DEVICE_MAX_WORK_GROUP_SIZE");
    return true;
}

static bool breaks_axis_limit(const struct refused_launch *launch)
{
    size_t most[MAX_AXES] = {0};

    (void)REAL(launch->call->route, clGetDeviceInfo)(
        launch->device->handle, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof most, most, NULL);
    for (size_t i = 0; i < launch->axes; i++) {
        if (most[i] && launch->local[i] > most[i]) {
            BLAME(launch->call,
                  "a work-group of %zu items on axis %zu is over the device's limit of %zu "
                  "(CL_DEVICE_MAX_WORK_ITEM_SIZES)",
                  launch->local[i], i, most[i]);
            return true;
        }
    }
    return false;
}

/* Some devices allow a partial last group, so this rule is tested after the others. */
static void explain_division(const struct refused_launch *launch)
{
    for (size_t i = 0; i < launch->axes; i++) {
        size_t items = launch->global[i], group = launch->local[i];
        char axis[SIZES_BYTES] = "";

        if (launch->axes > 1)
            snprintf(axis, sizeof axis, " on axis %zu", i);
        if (!group)
            BLAME(launch->call, "a work-group cannot have 0 items%s", axis);
        else if (items % group)
            BLAME(launch->call,
                  "%zu items in groups of %zu%s leave %zu over: the global size must be a multiple "
                  "of the local size",
                  items, group, axis, items % group);
    }
}

static void explain_local_memory(const struct refused_launch *launch)
{
    uint64_t most =
        device_limit(launch->call, launch->device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong));
    cl_ulong used = 0, in_arguments = 0;

    for (size_t i = 0; i < launch->kernel->signature->count; i++) {
        const struct argument_value *value = &launch->kernel->values[i];

        if (value->kind == ARGUMENT_LOCAL)
            in_arguments += load_unsigned(value->bytes, value->size);
    }
    ask_kernel(launch, CL_KERNEL_LOCAL_MEM_SIZE, sizeof used, &used);
    /* The answer should include the arguments, but not every runtime's does. */
    used += used < in_arguments ? in_arguments : 0;
    if (most && used > most)
        BLAME(launch->call,
              "%s needs %" PRIu64 " bytes of local memory, %" PRIu64
              " of them for its arguments, and the device has %" PRIu64
              " (CL_DEVICE_LOCAL_MEM_SIZE)",
              launch->name, (uint64_t)used, (uint64_t)in_arguments, most);
}

static void explain_geometry(struct refused_launch *launch)
{
    const struct call *call = launch->call;
    const size_t *global = (const size_t *)argument_named(call, "global_work_size"),
                 *local = (const size_t *)argument_named(call, "local_work_size");
    bool is_task = call->function == &functions[FN_clEnqueueTask];

    for (size_t i = 0; i < 3; i++) {
        launch->global[i] = global && i < launch->axes ? global[i] : 1;
        launch->local[i] = local && i < launch->axes ? local[i] : 1;
    }
    if (call->status == CL_INVALID_GLOBAL_WORK_SIZE) {
        if (!global || !launch->global[0] || !launch->global[1] || !launch->global[2])
            BLAME(call,
                  "the global size is %s, and this runtime needs at least 1 item on each axis",
                  global ? "0" : "NULL");
    } else if (call->status == CL_OUT_OF_RESOURCES) {
        /* A driver may give this status for a group that needs too many registers. */
        if (!local || !breaks_group_limit(launch))
            explain_local_memory(launch);
    } else if (!breaks_required_size(launch, local || is_task) && local &&
               !breaks_group_limit(launch) && !breaks_axis_limit(launch)) {
        explain_division(launch);
    }
}

void refusal_explain_launch(const struct call *call)
{
    const struct queue *queue = object_live_state(KIND_QUEUE, call_queue(call));
    struct refused_launch launch = {.call = call,
                                    .device = queue ? queue->device : NULL,
                                    .handle = (cl_kernel)argument_named(call, "kernel"),
                                    .axes = call->function == &functions[FN_clEnqueueTask]
                                                ? 1
                                                : argument_named(call, "work_dim")};

    launch.kernel = object_live_state(KIND_KERNEL, launch.handle);
    if (!launch.device || !launch.kernel || !launch.kernel->signature)
        return;
    launch.name = launch.kernel->signature->name;
    switch (call->status) {
    case CL_INVALID_KERNEL_ARGS:
        /* The handler has checked the arguments of a launch that it recorded. */
        if (call->recorded_late)
            kernel_check_arguments(launch.kernel, call->command, call->caller);
        break;
    case CL_INVALID_WORK_DIMENSION:
        BLAME(
            call, "work_dim is %zu, and the device takes 1 to %" PRIu64, launch.axes,
            device_limit(call, launch.device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, sizeof(cl_uint)));
        break;
    case CL_INVALID_GLOBAL_WORK_SIZE:
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
    case CL_OUT_OF_RESOURCES:
        if (launch.axes >= 1 && launch.axes <= 3)
            explain_geometry(&launch);
        break;
    default:
        break;
    }
}

/* The `arg_size` that the parameter takes, or 0 if that is not known. */
static size_t size_needed(const struct parameter *parameter)
{
    /* --type may have replaced the element that the declaration has. */
    struct element element = parameter->typing == TYPING_GIVEN
                                 ? element_named(parameter->type, strlen(parameter->type))
                                 : parameter->element;

    if (parameter->role == ROLE_INPUT || parameter->role == ROLE_OUTPUT)
        return sizeof(cl_mem);
    if (strcmp(parameter->type, "sampler_t") == 0)
        return sizeof(cl_sampler);
    if (parameter->role == ROLE_VALUE && parameter->layout.size)
        return parameter->layout.size;
    return parameter->role == ROLE_VALUE && element.scalar != SCALAR_UNKNOWN ? element_size(element)
                                                                             : 0;
}

static void explain_value(const struct call *call, const struct parameter *parameter,
                          const char *subject)
{
    const struct clSetKernelArg_args *args = call->args;
    bool is_memory = parameter->role == ROLE_INPUT || parameter->role == ROLE_OUTPUT;
    size_t needed = size_needed(parameter);

    if (parameter->role == ROLE_LOCAL && (args->arg_value || !args->arg_size))
        BLAME(call, "%s is local memory, which takes a size above 0 and a NULL value", subject);
    else if (needed && needed != args->arg_size)
        BLAME(call, "%s needs %zu bytes%s, and was given %zu", subject, needed,
              is_memory ? " (a cl_mem)" : "", args->arg_size);
    else if (call->status == CL_INVALID_ARG_SIZE)
        BLAME(call, "%s does not have the %zu bytes that it was given", subject, args->arg_size);
    else if (parameter->role == ROLE_VALUE && !args->arg_value)
        BLAME(call, "%s needs a value, and was given NULL", subject);
    else if (is_memory && call->status == CL_INVALID_MEM_OBJECT)
        BLAME(call, "%s needs the address of a cl_mem that exists", subject);
    else
        BLAME(call, "the value is for %s", subject);
}

void refusal_explain_argument(const struct call *call)
{
    const struct clSetKernelArg_args *args = call->args;
    const struct kernel *kernel = object_live_state(KIND_KERNEL, args->kernel);
    const struct signature *signature = kernel ? kernel->signature : NULL;
    char subject[SUBJECT_BYTES];

    if (!signature)
        return;
    if (args->arg_index >= signature->count) {
        BLAME(call, "%s has no argument %u: it has %zu, numbered from 0", signature->name,
              args->arg_index, signature->count);
        return;
    }

    const struct parameter *parameter = &signature->parameters[args->arg_index];
    const char *type = parameter->type;

    snprintf(subject, sizeof subject, "argument %u (%s%s%s) of %s", args->arg_index, type,
             *type && type[strlen(type) - 1] != '*' ? " " : "", parameter->name, signature->name);
    explain_value(call, parameter, subject);
}
