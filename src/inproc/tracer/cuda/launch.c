// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/launch.h"

#include "inproc/tracer/cuda/graph_sites.h"
#include "inproc/tracer/cuda/launch_event.h"
#include "inproc/tracer/cuda/launch_limits.h"
#include "inproc/tracer/cuda/marks.h"
#include "inproc/tracer/cuda/overlap.h"
#include "inproc/tracer/cuda/points.h"
#include "inproc/tracer/cuda/probing.h"
#include "inproc/tracer/cuda/reach.h"
#include "inproc/tracer/cuda/waiting.h"

#include <stdlib.h>

static bool await_hidden_dependencies(const void *stream)
{
    return stream_drain((struct cuda_stream *)stream, WAIT_LONG);
}

static struct inspection_plan plan_for(const struct stream_command *command, uint64_t launch,
                                       uint64_t number)
{
    return (struct inspection_plan){.command = command->id,
                                    .launch = launch,
                                    .number = number,
                                    .site = command->call->recorded ? command->site : 0,
                                    .device = command->stream->context->device,
                                    .may_wait = stream_may_wait(command->stream),
                                    .await_hidden_dependencies = await_hidden_dependencies,
                                    .context = command->stream};
}

/* Without a plan, it only notes what the launch may write. */
static void inspect(struct stream_command *command, struct bound_kernel *bound,
                    const struct cuda_module *module, const struct inspection_plan *plan)
{
    struct footprint *footprint = reach_of(bound, module, command->queue_number);
    struct inspection *inspection =
        footprint && plan ? inspection_start(footprint, plan, &command->digests) : NULL;

    if (footprint && (!plan || plan->refusal))
        footprint_assume_written(footprint);
    if (inspection) {
        inspection->next = command->inspection;
        command->inspection = inspection;
    }
    footprint_free(footprint);
}

static void plan_copies(struct stream_command *command, struct bound_kernel *bound,
                        const struct cuda_module *module, uint64_t number)
{
    struct inspection_plan plan = plan_for(command, command->id, number);

    plan.refusal = bound->layout->is_unknown ? SNAPSHOT_NO_LAYOUT : SNAPSHOT_TAKEN;
    command->before = snapshot_of_launch(&bound->kernel, command->id, MOMENT_BEFORE);
    command->after = snapshot_of_launch(&bound->kernel, command->id, MOMENT_AFTER);
    if (session_inspects)
        inspect(command, bound, module, &plan);
}

/* The slow path, for a launch whose buffers are read or whose arguments may need a warning. */
static __attribute__((noinline)) void bind(struct stream_command *command,
                                           const struct launch_params *kernel,
                                           const struct cuda_module *module, uint64_t number)
{
    const struct call *call = command->call;
    struct bound_kernel bound;

    if (!bound_kernel_init(&bound, kernel)) {
        stream_command_record(command, COMMAND_OTHER);
        return;
    }
    if (call->recorded && kernel_check_arguments(&bound.kernel, command->id, call->caller) &&
        session_reads_back && command->stream)
        plan_copies(command, &bound, module, number);
    else if (session_inspects && number)
        inspect(command, &bound, module, NULL);
    if (call->recorded)
        launch_event_record(command, &bound, &kernel->shape,
                            (struct launch_ids){command->id, number});
    bound_kernel_free(&bound);
}

/* For a launch that is not selected. Its arguments are not recorded, but it may write to them. */
static __attribute__((noinline)) void skip_launch(struct stream_command *command,
                                                  const struct launch_params *kernel,
                                                  const struct cuda_module *module, uint64_t number)
{
    struct bound_kernel bound;

    stream_command_record(command, COMMAND_OTHER);
    if (!session_inspects || !number || !bound_kernel_init(&bound, kernel))
        return;
    inspect(command, &bound, module, NULL);
    bound_kernel_free(&bound);
}

static bool is_selected(const struct signature *signature, uint64_t number)
{
    return !signature || !selection_limits_launches(&session_settings) ||
           (selection_has_launch(&session_settings, signature->name, number) &&
            (number || !session_settings.text[SETTING_LAUNCH]));
}

/* A launch that is captured into a graph has no number. It gets one each time the graph runs. */
static void launch(struct call *call, CUfunction function, CUstream stream,
                   struct launch_params *kernel)
{
    const struct cuda_module *module;
    struct stream_command command;

    kernel->layout = layout_of(function, &module);
    stream_command_find(&command, call, stream);

    const struct signature *signature = kernel->layout ? kernel->layout->signature : NULL;
    uint64_t number =
        signature && !(command.flags & COMMAND_INTO_GRAPH) ? signature_count_launch(signature) : 0;

    bool has_points = UNLIKELY(signature && kernel->layout->has_points);

    kernel->function = function;

    bool selected = is_selected(signature, number);

    /* The search for hangs must also see unselected launches, though not their arguments. */
    if (selected || settings_watch_for_hangs(&session_settings))
        cuda_enter(call);
    stream_command_arrange(&command, WATCHED | LAUNCHING | (has_points ? HAS_POINTS : 0) |
                                         overlap_traits(command.stream, signature, number,
                                                        kernel->shape.is_dependent));
    if (command.stream)
        POKE(command.stream->last_kernel, signature);
    if (UNLIKELY(command.probed))
        cuda_probing_describe_launch(command.probed, kernel);

    struct points_launch *points =
        has_points ? cuda_points_prepare(&command, kernel, 1, number) : NULL;

    if (command.watch) {
        command.watch->subject.signature = signature;
        command.watch->subject.number = number;
    }
    if (!signature)
        stream_command_record(&command, COMMAND_OTHER);
    else if (UNLIKELY(!selected))
        skip_launch(&command, kernel, module, number);
    else if (call->recorded ? session_reads_back ||
                                  !launch_event_record_directly(
                                      &command, kernel, (struct launch_ids){command.id, number})
                            : session_inspects)
        bind(&command, kernel, module, number);
    if (points ? cuda_points_run(&command, points) : stream_command_run(&command)) {
        if (UNLIKELY(command.flags & COMMAND_INTO_GRAPH))
            graph_sites_note_captured(call, stream);
        return;
    }
    if (number)
        signature_uncount_launch(signature, number);
    if (signature)
        launch_explain_refusal(call, command.stream ? command.stream->context->handle : NULL,
                               kernel);
}

void cuda_on_launch(struct call *call)
{
    const struct cuLaunchKernel_args *args = call->args;

    struct launch_params kernel;

    kernel.shape = SHAPE_OF(args);
    kernel.arguments = arguments_given(args->kernelParams, args->extra);
    launch(call, args->f, args->hStream, &kernel);
}

void cuda_on_launch_cooperative(struct call *call)
{
    const struct cuLaunchCooperativeKernel_args *args = call->args;
    struct launch_shape shape = SHAPE_OF(args);

    shape.cooperative = true;
    launch(call, args->f, args->hStream,
           &(struct launch_params){.shape = shape, .arguments = {.each = args->kernelParams}});
}

/* The event that the attribute records, or NULL. */
static CUevent event_of(const CUlaunchAttribute *given)
{
    return given->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
               ? given->value.programmaticEvent.event
           : given->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT
               ? given->value.launchCompletionEvent.event
               : NULL;
}

/* Puts the attribute into the shape, or else into `kept`, which the shape's `attributes` describe.
 */
static void take_attribute(struct launch_shape *shape, struct launch_attribute *kept,
                           const CUlaunchAttribute *given)
{
    struct launch_attribute attribute = {0};
    size_t at = 0, count = shape->attributes.size / sizeof attribute;

    if (given->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
        shape->cooperative = given->value.cooperative;
    } else if (given->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        shape->cluster[0] = given->value.clusterDim.x;
        shape->cluster[1] = given->value.clusterDim.y;
        shape->cluster[2] = given->value.clusterDim.z;
    } else if (given->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
        shape->is_dependent = given->value.programmaticStreamSerializationAllowed;
        attribute =
            (struct launch_attribute){.kind = ATTRIBUTE_DEPENDENT, .value = shape->is_dependent};
    } else if (given->id == CU_LAUNCH_ATTRIBUTE_PRIORITY) {
        attribute =
            (struct launch_attribute){.kind = ATTRIBUTE_PRIORITY, .value = given->value.priority};
    } else if (given->id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN) {
        attribute = (struct launch_attribute){.kind = ATTRIBUTE_SYNC_DOMAIN,
                                              .value = given->value.memSyncDomain};
    } else if (given->id == CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
        attribute = (struct launch_attribute){.kind = ATTRIBUTE_CARVEOUT,
                                              .value = given->value.sharedMemCarveout};
    } else if (event_of(given)) {
        attribute = (struct launch_attribute){
            .kind = given->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ? ATTRIBUTE_READY_MARK
                                                                        : ATTRIBUTE_START_MARK,
            .value = object_number(KIND_MARK, event_of(given))};
    }
    /* Libraries pass the default values too. */
    if (!attribute.value && !event_of(given))
        return;
    while (at < count && kept[at].kind != attribute.kind)
        at++;
    kept[at] = attribute;
    shape->attributes = (struct span){kept, max_u64(count, at + 1) * sizeof attribute};
}

void cuda_on_launch_configured(struct call *call)
{
    static const CUlaunchConfig none;
    const struct cuLaunchKernelEx_args *args = call->args;
    const CUlaunchConfig *config = args->config ? args->config : &none;
    struct launch_params kernel = {.shape = SHAPE_OF(config),
                                   .arguments = arguments_given(args->kernelParams, args->extra)};
    struct launch_attribute kept[ATTRIBUTE_KINDS];
    size_t count = config->attrs ? config->numAttrs : 0;

    for (size_t i = 0; i < count; i++)
        take_attribute(&kernel.shape, kept, &config->attrs[i]);
    launch(call, args->f, config->hStream, &kernel);
    for (size_t i = 0; call->status == CUDA_SUCCESS && i < count; i++)
        if (event_of(&config->attrs[i]))
            mark_set_without_stream(event_of(&config->attrs[i]), call->command);
}

void cuda_on_launch_prepared(struct call *call)
{
    static const struct preparation none;
    const struct cuLaunchGrid_args *args = call->args;
    const struct preparation *found = preparation_of(*(CUfunction *)call->args),
                             *prepared = found ? found : &none;
    bool has_grid = !call_is(call, CU_cuLaunch);
    struct launch_shape shape = {
        .grid = {has_grid ? (unsigned)args->grid_width : 1,
                 has_grid ? (unsigned)args->grid_height : 1, 1},
        .block = {prepared->block[0], prepared->block[1], prepared->block[2]},
        .shared_bytes = prepared->shared_bytes};

    launch(call, *(CUfunction *)call->args, call_queue(call),
           &(struct launch_params){
               .shape = shape,
               .arguments = {.packed = {prepared->parameters, sizeof prepared->parameters}}});
}

static struct launch_ids plan_nested(struct stream_command *command,
                                     const struct launch_params *held)
{
    struct launch_ids ids = count_nested_launch(command->call, held->layout->signature);
    struct bound_kernel bound;

    if (session_inspects && command->stream && bound_kernel_init(&bound, held)) {
        struct inspection_plan plan = plan_for(command, ids.id, ids.number);

        plan.refusal = SNAPSHOT_IN_GRAPH;
        plan.site = nested_site(held->site, plan.site);
        inspect(command, &bound, NULL, ids.id ? &plan : NULL);
        bound_kernel_free(&bound);
    }
    return ids;
}

static void record_nested(const struct stream_command *command, const struct launch_params *held,
                          struct launch_ids ids)
{
    struct stream_command nested = *command;
    struct bound_kernel bound;

    nested.site = nested_site(held->site, command->site);
    if (launch_event_record_directly(&nested, held, ids) || !bound_kernel_init(&bound, held))
        return;
    kernel_check_arguments(&bound.kernel, ids.id, command->call->caller);
    launch_event_record(&nested, &bound, &held->shape, ids);
    bound_kernel_free(&bound);
}

struct nested_launches {
    const struct launch_params *kernels;
    const struct launch_ids *turns;
    size_t count;
};

static void record_all_nested(const struct stream_command *command, void *context)
{
    const struct nested_launches *nested = context;

    for (size_t i = 0; i < nested->count; i++)
        if (nested->turns[i].id)
            record_nested(command, &nested->kernels[i], nested->turns[i]);
}

/*
 * A large graph's kernels take long to record, and the device need not wait for that. But they must
 * be in the trace before flyrec itself waits, or records anything about them.
 */
static bool run_together(struct stream_command *command, struct points_launch *points,
                         struct nested_launches *nested)
{
    if (!points && !session_inspects && !session_settings.sync && !session_scoreboard)
        return stream_command_run_and(command, record_all_nested, nested);
    record_all_nested(command, nested);
    return points ? cuda_points_run(command, points) : stream_command_run(command);
}

void launch_together(struct call *call, CUstream stream, const struct launch_params *kernels,
                     size_t count)
{
    struct launch_ids *turns = calloc(count + 1, sizeof *turns);
    unsigned traits = WATCHED | LAUNCHING;
    struct stream_command command;

    for (size_t i = 0; i < count; i++)
        traits |= kernels[i].layout && kernels[i].layout->has_points ? HAS_POINTS : 0;
    cuda_enter(call);
    stream_command_begin(&command, call, stream, traits);
    count = turns && !(command.flags & COMMAND_INTO_GRAPH) ? count : 0;
    if (command.watch)
        command.watch->subject.is_graph = true;
    for (size_t i = 0; i < count; i++)
        if (kernels[i].layout && !kernels[i].disabled)
            turns[i] = plan_nested(&command, &kernels[i]);
    struct points_launch *points =
        traits & HAS_POINTS ? cuda_points_prepare(&command, kernels, count, 0) : NULL;

    stream_command_record(&command, COMMAND_BATCH);
    if (!run_together(
            &command, points,
            &(struct nested_launches){.kernels = kernels, .turns = turns, .count = count}))
        for (size_t i = count; i-- > 0;)
            if (turns[i].number)
                signature_uncount_launch(kernels[i].layout->signature, turns[i].number);
    free(turns);
}

void cuda_on_launch_on_devices(struct call *call)
{
    const struct cuLaunchCooperativeKernelMultiDevice_args *args = call->args;
    const CUDA_LAUNCH_PARAMS *list = args->launchParamsList;
    struct launch_params *kernels = list ? calloc(args->numDevices + 1ul, sizeof *kernels) : NULL;
    size_t count = kernels ? args->numDevices : 0;
    const struct cuda_module *module;

    for (size_t i = 0; i < count; i++) {
        kernels[i] = (struct launch_params){.layout = layout_of(list[i].function, &module),
                                            .shape = SHAPE_OF(&list[i]),
                                            .arguments = {.each = list[i].kernelParams}};
        kernels[i].shape.cooperative = true;
        kernels[i].function = list[i].function;
    }
    launch_together(call, count ? list[0].hStream : NULL, kernels, count);
    free(kernels);
}
