// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/stack_definition.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/sites/key.h"
#include "inproc/tracer/sites/native_module.h"
#include "inproc/tracer/sites/python.h"
#include "shared/events/events.h"

#include <stdlib.h>
#include <sys/stat.h>

#define MAX_FRAMES (NATIVE_MAX_FRAMES + PYTHON_MAX_FRAMES)

/* What a stack is put together in. It is large, and the thread may have a small stack. */
struct stack_builder {
    size_t *bytes;
    struct definition *natives[NATIVE_MAX_FRAMES];
    struct python_frame python[PYTHON_MAX_FRAMES];
    struct definition *frames[MAX_FRAMES];
    uint32_t numbers[MAX_FRAMES];
    size_t count;
    char path[PATH_MAX], function[256];
};

uint32_t stack_site_number(const struct definition *definition)
{
    return definition && definition->type ? ((const struct site_event *)definition->event)->site
                                          : 0;
}

/* `wanted` may have `state` and `forget`. */
static struct definition *define(struct stack_builder *work, enum definition_kind kind,
                                 uint64_t key, struct site_event *site, struct definition wanted)
{
    site->site = (uint32_t)recorder_next(COUNTER_DEFINITION);
    *work->bytes += sizeof wanted + sizeof *site + site->module.size + site->build_id.size +
                    site->function.size + site->file.size + site->frames.size;
    wanted.type = &site_schema;
    wanted.event = site;
    return definition_add(kind, key, wanted);
}

/* Without a build id, a library may be built again and loaded under the same name. */
static uint64_t key_of_module(const struct native_module *module)
{
    /* Relaxed: see dlclose(). */
    uint64_t closes = __atomic_load_n(&native_module_closes, __ATOMIC_RELAXED);
    uint64_t key = hash_string(HASH_START, module->name);

    return module->build_id.size ? hash_bytes(key, module->build_id.data, module->build_id.size)
           : *module->name       ? key_with(key, closes)
                                 : key;
}

/* A frame of the interpreter gets a definition without an event: Python's frames stand for it. */
static struct definition *define_native(struct stack_builder *work, const void *address)
{
    struct native_module module = {.name = ""};
    bool is_in_module = native_module_at(address, &module);
    uint64_t key = key_with(key_of_module(&module), (uintptr_t)address);
    struct definition *known = definition_find(DEFINED_FRAME, key);
    struct stat status;

    if (known)
        return known;
    python_look_in(module.name);

    const char *path = is_in_module ? native_module_path(&module, work->path) : "";
    struct site_event site = {.address = (uintptr_t)address - module.bias,
                              .module = string_span(path),
                              .build_id = module.build_id};

    if (python_is_interpreter(path))
        return definition_add(DEFINED_FRAME, key, (struct definition){0});
    if (!module.build_id.size && stat(path, &status) == 0)
        site.modified_ns = ns_of(status.st_mtim);
    return define(work, DEFINED_FRAME, key, &site, (struct definition){0});
}

static struct definition *define_python(struct stack_builder *work,
                                        const struct python_frame *frame)
{
    struct definition *known = definition_find(DEFINED_FRAME, frame->key);

    if (known)
        return known;
    python_copy_string(frame->function, work->function, sizeof work->function);
    python_copy_string(frame->file, work->path, sizeof work->path);
    return define(work, DEFINED_FRAME, frame->key,
                  &(struct site_event){.line = frame->line,
                                       .function = string_span(work->function),
                                       .file = string_span(work->path)},
                  (struct definition){0});
}

/* Takes over the hold on `frame`. */
static void append(struct stack_builder *work, struct definition *frame)
{
    if (!stack_site_number(frame)) {
        definition_release(frame);
        return;
    }
    work->numbers[work->count] = stack_site_number(frame);
    work->frames[work->count++] = frame;
}

/* A Python frame belongs just inside the native frame of the interpreter that runs it. */
static void define_frames(struct stack_builder *work, const struct native_stack *native)
{
    size_t count = max_u64(native->count - native->own_count, 1), next = 1;
    const struct native_frame *frames = native->frames + native->own_count;

    /* Native frames come first, since their modules lead to the interpreter. */
    for (size_t i = 0; i < count; i++)
        work->natives[i] = define_native(work, i ? frames[i].address : native->return_address);
    append(work, work->natives[0]);

    size_t python_count = python_list_frames(work->python);

    for (size_t i = 0; i < python_count; i++) {
        while (next < count && frames[next].bottom <= work->python[i].native_place)
            append(work, work->natives[next++]);
        append(work, define_python(work, &work->python[i]));
    }
    while (next < count)
        append(work, work->natives[next++]);
}

/* `frames` ends with NULL. */
static void release_frames(void *frames)
{
    for (struct definition **frame = frames; *frame; frame++)
        definition_release(*frame);
    free(frames);
}

static struct definition *define_list(struct stack_builder *work)
{
    uint64_t key = HASH_START;

    for (size_t i = 0; i < work->count; i++)
        key = key_with(key, work->numbers[i]);

    struct definition *known = definition_find(DEFINED_STACK, key);
    struct definition **held = known ? NULL : calloc(work->count + 1, sizeof *held);

    if (!held) {
        for (size_t i = 0; i < work->count; i++)
            definition_release(work->frames[i]);
        return known;
    }
    memcpy(held, work->frames, work->count * sizeof *held);
    *work->bytes += work->count * sizeof *held;
    return define(
        work, DEFINED_STACK, key,
        &(struct site_event){.frames = {work->numbers, work->count * sizeof *work->numbers}},
        (struct definition){.state = held, .forget = release_frames});
}

struct definition *stack_define(const struct native_stack *native, size_t *bytes)
{
    struct stack_builder *work = malloc(sizeof *work);

    if (!work)
        return NULL;
    work->bytes = bytes;
    work->count = 0;
    python_look_in(""); /* the native stack may end before it reaches the interpreter */
    define_frames(work, native);

    struct definition *definition = define_list(work);

    free(work);
    return definition;
}
