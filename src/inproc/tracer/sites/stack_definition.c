// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/stack_definition.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/loader/segments.h"
#include "inproc/tracer/sites/key.h"
#include "inproc/tracer/sites/python.h"
#include "shared/events/events.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_FRAMES (NATIVE_MAX_FRAMES + PYTHON_MAX_FRAMES)

/* What a stack is put together in. It is large, and the thread may have a small stack. */
struct stack_builder {
    size_t *bytes;
    uint64_t unloads; /* after dlclose(), another module may lie at an address */
    struct definition *natives[NATIVE_MAX_FRAMES];
    struct python_frame python[PYTHON_MAX_FRAMES];
    struct definition *frames[MAX_FRAMES];
    uint32_t numbers[MAX_FRAMES];
    size_t count;
    char path[PATH_MAX], function[256];
};

static struct span build_id_in(const char *notes, size_t size, size_t alignment)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t name = at + sizeof *note;
        size_t id = (name + note->n_namesz + alignment - 1) & ~(alignment - 1);

        if (id + note->n_descsz > size)
            break;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0)
            return (struct span){notes + id, note->n_descsz};
        at = (id + note->n_descsz + alignment - 1) & ~(alignment - 1);
    }
    return (struct span){NULL, 0};
}

static int describe_if_inside(struct dl_phdr_info *module, size_t size, void *data)
{
    struct site_event *site = data;

    (void)size;
    if (!site->address || !segment_of(module, PT_LOAD, site->address))
        return 0;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++)
        if (part->p_type == PT_NOTE && !site->build_id.size)
            site->build_id = build_id_in((const char *)(module->dlpi_addr + part->p_vaddr),
                                         part->p_memsz, part->p_align == 8 ? 8 : 4);
    site->address -= module->dlpi_addr;
    site->module = string_span(module->dlpi_name);
    return 1;
}

static int count_unloads(struct dl_phdr_info *module, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = module->dlpi_subs;
    return 1;
}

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

/* A frame of the interpreter gets a definition without an event: Python's frames stand for it. */
static struct definition *define_native(struct stack_builder *work, const void *address)
{
    uint64_t key = key_with(key_with(0, (uintptr_t)address), work->unloads);
    struct definition *known = definition_find(DEFINED_FRAME, key);
    struct site_event site = {.address = (uintptr_t)address, .module = string_span("")};

    if (known)
        return known;
    if (!dl_iterate_phdr(describe_if_inside, &site))
        return define(work, DEFINED_FRAME, key, &site, (struct definition){0});
    python_look_in(span_string(site.module));

    /* The program itself is the module without a name. */
    ssize_t length =
        site.module.size <= 1 ? readlink("/proc/self/exe", work->path, PATH_MAX - 1) : 0;

    if (length > 0) {
        work->path[length] = '\0';
        site.module = string_span(work->path);
    }
    if (python_is_interpreter(span_string(site.module)))
        return definition_add(DEFINED_FRAME, key, (struct definition){0});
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
    dl_iterate_phdr(count_unloads, &work->unloads);
    python_look_in(""); /* the native stack may end before it reaches the interpreter */
    define_frames(work, native);

    struct definition *definition = define_list(work);

    free(work);
    return definition;
}
