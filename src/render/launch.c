// SPDX-License-Identifier: MIT
#include "render/launch.h"

#include "render/values.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_LANES 16

const struct settings *display_settings(const struct display *display, enum setting setting)
{
    return display->asked->text[setting] ? display->asked : &display->catalog->recorded;
}

uint64_t display_limit(const struct display *display)
{
    const struct settings *settings = display_settings(display, SETTING_VALUES);

    return settings->text[SETTING_VALUES] ? settings->values : DEFAULT_VALUES;
}

static void find_parameter(const struct display *display, const struct launch_event *launch,
                           struct launch_argument *argument)
{
    const struct kernel_signature *signature =
        catalog_signature(display->catalog, launch->signature);
    const struct settings *layers[] = {&display->catalog->recorded, display->asked};
    struct parameter *parameter = &argument->parameter;

    if (signature && argument->index < signature->count) {
        *parameter = signature->parameters[argument->index];
    } else {
        snprintf(argument->fallback_name, sizeof argument->fallback_name, "arg%zu",
                 argument->index);
        *parameter =
            (struct parameter){ROLE_UNKNOWN, "", argument->fallback_name, element_named("", 0)};
    }

    const struct object_argument *object = &argument->object;

    if (object->kind == MEMORY_IMAGE && object->element < SCALAR_TYPES && object->channels >= 1 &&
        object->channels <= MAX_LANES)
        parameter->element = (struct element){object->element, object->channels, object->channels};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        parameter->element = settings_element(layers[i], span_string(launch->kernel),
                                              parameter->name, argument->index, parameter->element);
}

bool launch_next_argument(const struct display *display, const struct launch_event *launch,
                          struct launch_argument *argument)
{
    size_t left = launch->arguments.size - argument->next;
    struct argument header;

    if (left < sizeof header)
        return false;

    const uint8_t *at = (const uint8_t *)launch->arguments.data + argument->next;

    memcpy(&header, at, sizeof header);
    if (header.size > left - sizeof header)
        return false;
    argument->index += argument->next != 0;
    argument->next += sizeof header + header.size;
    argument->kind = header.kind;
    argument->data = (struct span){at + sizeof header, header.size};
    argument->object = (struct object_argument){0};
    if (header.kind >= ARGUMENT_MEMORY && header.size >= sizeof argument->object) {
        memcpy(&argument->object, argument->data.data, sizeof argument->object);
        argument->data = (struct span){at + sizeof header + sizeof argument->object,
                                       header.size - sizeof argument->object};
    }
    if (header.kind == ARGUMENT_MEMORY &&
        settings_is_null_buffer(display->asked, argument->object.object))
        argument->kind = ARGUMENT_NULL;
    find_parameter(display, launch, argument);
    return true;
}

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

/* Returns how many there are; the rest become 0. */
static size_t load_sizes(uint64_t sizes[static 3], struct span span)
{
    size_t count = min_u64(span.size / sizeof *sizes, 3);

    for (size_t i = 0; i < 3; i++)
        sizes[i] = i < count ? load_unsigned((const char *)span.data + i * sizeof *sizes, 8) : 0;
    return count;
}

void render_launch_geometry(struct text *out, const struct launch_event *launch)
{
    uint64_t global[3], local[3], offset[3], groups[3] = {0};
    size_t dimensions = load_sizes(global, launch->global);
    bool has_groups = load_sizes(local, launch->local) > 0;

    load_sizes(offset, launch->offset);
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
