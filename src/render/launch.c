// SPDX-License-Identifier: MIT
#include "render/launch.h"

#include "render/values.h"

#include <inttypes.h>

void render_launch_name(struct text *out, const struct launch_event *launch)
{
    text_add_unsigned(out, launch->number);
    text_add_char(out, '@');
    text_add_name(out, span_string(launch->kernel));
}

static void render_tuple(struct text *out, const char *open, const uint64_t *numbers, size_t count,
                         const char *close)
{
    text_add(out, open);
    for (size_t i = 0; i < count; i++) {
        text_add(out, i ? "," : "");
        text_add_unsigned(out, numbers[i]);
    }
    text_add(out, close);
}

void render_grid(struct text *out, const struct grid *grid)
{
    const uint64_t *global = grid->global, *local = grid->local, *offset = grid->offset;
    size_t dimensions = grid->dimensions;
    bool has_groups = local[0] != 0;
    uint64_t groups[3] = {0};

    for (size_t i = 0; i < dimensions; i++) {
        has_groups &= local[i] != 0;
        if (local[i])
            groups[i] = global[i] / local[i] + (global[i] % local[i] != 0);
    }
    if (has_groups) {
        render_tuple(out, "<", local, dimensions, ">");
        render_tuple(out, "<", groups, dimensions, ">");
    } else {
        render_tuple(out, "<auto><", global, dimensions, " items>");
    }
    if (offset[0] || offset[1] || offset[2])
        render_tuple(out, "<from ", offset, dimensions, ">");
}

void render_memory(struct text *out, enum memory_kind kind, int64_t number, uint64_t offset,
                   bool part)
{
    text_add(out, kind == MEMORY_IMAGE ? "image " : kind == MEMORY_PIPE ? "pipe " : "buffer ");
    if (number < 0) {
        text_add(out, number == OBJECT_NONE ? "NULL" : "unknown");
        return;
    }
    text_add_char(out, '#');
    text_add_signed(out, number);
    if (offset || part) {
        text_add_char(out, '+');
        text_add_unsigned(out, offset);
    }
}

void render_snapshot(struct text *out, const struct display *display, struct element element,
                     const struct values_event *values)
{
    if (values->result == SNAPSHOT_OVER_BUDGET)
        text_add(out, "(values skipped: too many copies in flight)");
    else if (values->result != SNAPSHOT_TAKEN)
        text_add(out, "(values could not be read)");
    else
        render_elements(out, element, values->data, values->total, display_limit(display));
}

static void render_object(struct text *out, const struct display *display,
                          const struct launch_argument *argument, const struct values_event *values)
{
    const struct object_argument *object = &argument->object;

    if (argument->kind == ARGUMENT_SAMPLER)
        text_printf(out, "sampler #%" PRId64, object->object);
    else
        render_memory(out, object->kind, object->object, object->offset, object->is_part);
    text_add(out, argument->kind == ARGUMENT_RELEASED ? " released"
                  : argument->data.size               ? " "
                                                      : "");
    text_add_name(out, span_string(argument->data));
    if (values) {
        text_add_char(out, ' ');
        render_snapshot(out, display, argument->parameter.element, values);
    }
}

void render_argument(struct text *out, const struct display *display,
                     const struct launch_argument *argument, const struct values_event *values)
{
    struct element element = argument->parameter.element;
    uint64_t number = load_unsigned(argument->data.data, argument->data.size);

    switch (argument->kind) {
    case ARGUMENT_UNSET:
        text_add(out, "unset");
        break;
    case ARGUMENT_BYTES:
        if (argument->data.size % element_size(element) != 0)
            element = element_named("", 0);
        render_elements(out, element, argument->data, argument->data.size, UINT64_MAX);
        break;
    case ARGUMENT_NULL:
        text_add(out, "NULL");
        break;
    case ARGUMENT_LOCAL:
        text_printf(out, "local %" PRIu64 " bytes", number);
        break;
    case ARGUMENT_POINTER:
        text_printf(out, "0x%" PRIx64, number);
        break;
    case ARGUMENT_MEMORY:
    case ARGUMENT_RELEASED:
    case ARGUMENT_SAMPLER:
        render_object(out, display, argument, values);
        break;
    default:
        text_add_char(out, '?');
    }
}
