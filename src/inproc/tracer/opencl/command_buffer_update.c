// SPDX-License-Identifier: MIT
/* Updates of the launches in a command buffer, and copies of a command buffer for other queues. */
#include "inproc/tracer/opencl/command_buffer.h"
#include "inproc/tracer/opencl/kernels.h"

#include <stdlib.h>

/* The structs of cl_khr_command_buffer_mutable_dispatch. System headers have only one revision. */

struct change {
    cl_uint which; /* an argument's index, or the name of a piece of execution info */
    size_t size;
    const void *value;
};

struct update {
    void *command;
    cl_uint argument_count, pointer_count, info_count, dimensions;
    const struct change *arguments, *pointers, *infos;
    const size_t *sizes[SIZES_KINDS];
};

struct linked_update {
    cl_uint type;
    const void *next;
    struct update update;
};

struct linked_updates {
    cl_uint type;
    const void *next;
    cl_uint count;
    const struct linked_update *list;
};

#define DISPATCH_CONFIG_TYPE 0 /* in the revised form */

static bool is_revised(const struct call *call)
{
    return call->function == &functions[FN_clUpdateMutableCommandsKHR_revised];
}

/* NULL in the revised form. */
static const struct linked_updates *linked_updates_of(const struct call *call)
{
    return is_revised(call) ? NULL : ARGS(call, clUpdateMutableCommandsKHR)->mutable_config;
}

static size_t update_count(const struct call *call)
{
    const struct linked_updates *linked = linked_updates_of(call);

    if (is_revised(call))
        return ARGS(call, clUpdateMutableCommandsKHR_revised)->num_configs;
    return linked ? linked->count : 0;
}

/* NULL if the update is missing, or of a type that flyrec does not know. */
static const struct update *update_at(const struct call *call, size_t index)
{
    const struct clUpdateMutableCommandsKHR_revised_args *args = call->args;
    const struct linked_updates *linked = linked_updates_of(call);

    if (linked)
        return linked->list ? &linked->list[index].update : NULL;
    return args->config_types && args->configs && args->config_types[index] == DISPATCH_CONFIG_TYPE
               ? args->configs[index]
               : NULL;
}

static struct cmdbuf_launch *launch_with_handle(const struct cmdbuf_contents *contents,
                                                const void *handle)
{
    for (size_t i = 0; handle && i < contents->launch_count; i++)
        if (contents->launches[i].handle == handle)
            return &contents->launches[i];
    return NULL;
}

/* Applies the call's updates to the shadow. CL_INVALID_VALUE if they cannot be translated. */
static cl_int update_shadow(const struct call *call, const struct cmdbuf_contents *contents)
{
    size_t count = update_count(call), done = 0;
    struct linked_update *list = calloc(count + 1, sizeof *list);
    const void **configs = calloc(count + 1, sizeof *configs);
    const struct linked_updates *linked = linked_updates_of(call);
    cl_int status = CL_INVALID_VALUE;

    for (; list && configs && done < count; done++) {
        const struct update *update = update_at(call, done);
        const struct cmdbuf_launch *launch =
            update ? launch_with_handle(contents, update->command) : NULL;

        if (!launch || !launch->shadow_handle)
            break;
        list[done] = linked ? linked->list[done] : (struct linked_update){.update = *update};
        list[done].update.command = launch->shadow_handle;
        configs[done] = &list[done].update;
    }
    if (done == count && is_revised(call))
        status = ((clUpdateMutableCommandsKHR_revised_real *)call->real)(
            contents->shadow->handle, (cl_uint)count,
            ARGS(call, clUpdateMutableCommandsKHR_revised)->config_types, configs);
    else if (done == count && linked && !linked->next)
        status = ((clUpdateMutableCommandsKHR_real *)call->real)(
            contents->shadow->handle,
            &(struct linked_updates){.type = linked->type, .count = linked->count, .list = list});
    free(list);
    free(configs);
    return status;
}

/* The bytes of one argument among a launch's encoded ones. Empty if it has no such argument. */
static struct span encoded_argument(struct span all, size_t index)
{
    struct argument header;

    for (size_t at = 0; at + sizeof header <= all.size; at += sizeof header + header.size) {
        memcpy(&header, (const char *)all.data + at, sizeof header);
        if (index-- == 0)
            return (struct span){(const char *)all.data + at, sizeof header + header.size};
    }
    return (struct span){0};
}

/*
 * Encodes one argument again, and returns whether the launch now uses other memory. The other
 * arguments are kept, since a command buffer holds buffers that the program may have released.
 */
static bool encode_again(struct cmdbuf_launch *launch, size_t index)
{
    struct span all = kernel_encode_arguments(&launch->kernel);
    struct span now = encoded_argument(all, index),
                old = encoded_argument(launch->arguments, index);
    const char *start = launch->arguments.data;
    char *joined =
        now.size && old.size ? malloc(launch->arguments.size - old.size + now.size) : NULL;
    bool moved = true;

    if (joined) {
        size_t before = (size_t)((const char *)old.data - start);
        size_t after = launch->arguments.size - before - old.size;

        moved = (*(const uint8_t *)old.data == ARGUMENT_MEMORY ||
                 *(const uint8_t *)now.data == ARGUMENT_MEMORY) &&
                (old.size != now.size || memcmp(old.data, now.data, now.size) != 0);
        memcpy(joined, start, before);
        memcpy(joined + before, now.data, now.size);
        memcpy(joined + before + now.size, start + before + old.size, after);
        free((void *)start);
        launch->arguments = (struct span){joined, before + now.size + after};
    }
    free((void *)all.data);
    return moved;
}

/* Returns whether the launch now uses other memory. */
static bool update_launch(struct cmdbuf_launch *launch, const struct update *update)
{
    bool moved = update->info_count && session_inspects;

    cmdbuf_launch_set_sizes(launch, update->dimensions, update->sizes);
    if (!launch->kernel.signature)
        return true;
    for (size_t i = 0; i < update->argument_count; i++) {
        const struct change *each = &update->arguments[i];

        kernel_note_argument(&launch->kernel, each->which, each->size, each->value);
        moved |= encode_again(launch, each->which);
    }
    for (size_t i = 0; i < update->pointer_count; i++) {
        kernel_note_pointer(&launch->kernel, update->pointers[i].which, update->pointers[i].value);
        moved |= encode_again(launch, update->pointers[i].which);
    }
    for (size_t i = 0; i < update->info_count; i++)
        kernel_note_execution_info(&launch->kernel, update->infos[i].which, update->infos[i].size,
                                   update->infos[i].value);
    launch->shares_with_host |= session_reads_back && kernel_shares_with_host(&launch->kernel);
    if (moved && launch->footprint) {
        free(launch->footprint);
        launch->footprint = footprint_of(&launch->kernel);
    }
    if (moved && launch->is_staged) {
        free(launch->values);
        launch->values = staging_list_values(&launch->kernel);
    }
    return moved;
}

static void follow_updates(const struct call *call, struct cmdbuf *cmdbuf)
{
    for (size_t i = 0; i < update_count(call); i++) {
        const struct update *update = update_at(call, i);
        struct cmdbuf_launch *launch =
            update ? launch_with_handle(&cmdbuf->contents, update->command) : NULL;

        if (!launch)
            session_warn(OBJECT_NONE,
                         "%s has changed a command that flyrec does not know, so the launches of "
                         "that command buffer may be shown as they were",
                         call->function->name);
        /* A recorded copy cannot be changed, and would go on reading the old memory. */
        else if (update_launch(launch, update) && launch->is_staged)
            cmdbuf_drop_shadow(cmdbuf);
    }
}

/*
 * The shadow is updated first, since only it can be pending. If it refuses for that reason, the
 * program's own command buffer would have refused too, and must stay unchanged.
 */
void on_update_batch(struct call *call)
{
    struct cmdbuf *cmdbuf = cmdbuf_lock(*(cl_command_buffer_khr *)call->args);
    bool has_shadow = cmdbuf && cmdbuf->contents.shadow;
    cl_int status = has_shadow ? update_shadow(call, &cmdbuf->contents) : CL_SUCCESS;

    if (status == CL_INVALID_OPERATION) {
        call_refuse(call, status);
    } else {
        call_forward(call);
        /* A call that fails may have made a part of its updates. */
        if (has_shadow && (status != CL_SUCCESS || call->status != CL_SUCCESS))
            cmdbuf_drop_shadow(cmdbuf);
        if (cmdbuf && call->status == CL_SUCCESS)
            follow_updates(call, cmdbuf);
    }
    cmdbuf_unlock(cmdbuf);
}

/* NULL if `block` is NULL, or without memory. */
static void *duplicate(const void *block, size_t size)
{
    void *copy = block && size ? malloc(size) : NULL;

    return copy ? memcpy(copy, block, size) : NULL;
}

/* The copy can be updated only through a handle that the call has returned. */
static struct cmdbuf_launch copy_launch(const struct cmdbuf_launch *from,
                                        const struct clRemapCommandBufferKHR_args *args)
{
    struct cmdbuf_launch to = *from;

    to.arguments.data = duplicate(from->arguments.data, from->arguments.size);
    to.arguments.size = to.arguments.data ? from->arguments.size : 0;
    if (from->footprint)
        to.footprint =
            duplicate(from->footprint, sizeof *to.footprint + from->footprint->count *
                                                                  sizeof(struct footprint_region));
    if (from->values)
        to.values = duplicate(from->values, sizeof *to.values +
                                                from->values->count * sizeof(struct staged_value));
    signature_hold(to.signature);
    definition_hold(to.site);
    to.handle = NULL;
    to.kernel = (struct kernel){0};
    for (size_t i = 0; from->handle && args->handles && args->handles_ret && i < args->num_handles;
         i++)
        if (args->handles[i] == from->handle)
            to.handle = args->handles_ret[i];
    if (to.handle)
        kernel_copy(&to.kernel, &from->kernel);
    else
        to.shadow_handle = NULL;
    return to;
}

/* Remaps the shadow, and changes each `shadow_handle` in `to` from the old shadow to the new. */
static struct shadow *remap_shadow(const struct call *call, const struct shadow *from,
                                   const struct cmdbuf_contents *to)
{
    void **handles = calloc(2 * to->launch_count + 1, sizeof *handles);
    cl_uint count = 0;

    if (!handles)
        return NULL;
    for (size_t i = 0; i < to->launch_count; i++)
        if (to->launches[i].shadow_handle)
            handles[count++] = to->launches[i].shadow_handle;

    struct shadow *shadow = shadow_remap(from, call, count, handles, handles + count);

    for (size_t i = 0, next = count; i < to->launch_count; i++)
        if (to->launches[i].shadow_handle)
            to->launches[i].shadow_handle = handles[next++];
    free(handles);
    return shadow;
}

static struct cmdbuf_contents copy_contents(const struct call *call,
                                            const struct cmdbuf_contents *from)
{
    struct cmdbuf_contents to = {
        .launches = calloc(from->launch_count + 1, sizeof *to.launches),
        .writes = duplicate(from->writes, from->write_count * sizeof *to.writes),
        .value_count = from->value_count,
    };

    to.write_count = to.writes ? from->write_count : 0;
    for (; to.launches && to.launch_count < from->launch_count; to.launch_count++)
        to.launches[to.launch_count] = copy_launch(&from->launches[to.launch_count], call->args);
    if (from->shadow && to.launches)
        to.shadow = remap_shadow(call, from->shadow, &to);
    return to;
}

void on_remap_batch(struct call *call)
{
    const struct clRemapCommandBufferKHR_args *args = call->args;
    struct cmdbuf *cmdbuf = cmdbuf_lock(args->command_buffer);
    struct cmdbuf_contents contents = {0};

    call_forward(call);

    bool is_made = call->created != NULL;

    if (cmdbuf && is_made)
        contents = copy_contents(call, &cmdbuf->contents);
    cmdbuf_unlock(cmdbuf);
    if (is_made) {
        contents.queue = args->queues[0];
        cmdbuf_start(call, &contents);
    }
}
