// SPDX-License-Identifier: MIT
#include "tool/reader/arguments.h"

#include <stdio.h>

#define MAX_LANES 16

static const struct settings *recorded_settings(const struct display *display)
{
    return display->recorded ? display->recorded : &display->catalog->recorded;
}

const struct settings *display_settings(const struct display *display, enum setting setting)
{
    return display->asked->text[setting] ? display->asked : recorded_settings(display);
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
    const struct settings *layers[] = {recorded_settings(display), display->asked};
    struct parameter *parameter = &argument->parameter;

    if (signature && argument->index < signature->count) {
        *parameter = signature->parameters[argument->index];
    } else {
        snprintf(argument->fallback_name, sizeof argument->fallback_name, "arg%zu",
                 argument->index);
        *parameter = (struct parameter){.role = ROLE_UNKNOWN,
                                        .type = "",
                                        .name = argument->fallback_name,
                                        .element = element_named("", 0)};
    }

    const struct object_argument *object = &argument->object;

    if (object->element < SCALAR_TYPES && object->channels >= 1 && object->channels <= MAX_LANES) {
        struct element own = {object->element, object->channels, object->channels};

        /* A vector of three is padded to four in a buffer, but not in an image. */
        own.stride += object->kind != MEMORY_IMAGE && own.lanes == 3;
        if (object->kind == MEMORY_IMAGE ||
            (own.scalar != SCALAR_UNKNOWN && parameter->element.scalar <= SCALAR_U8))
            parameter_give_element(parameter, own);
    }
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (layers[i]->text[SETTING_TYPE])
            parameter_give_element(
                parameter, settings_element(layers[i], span_string(launch->kernel), parameter->name,
                                            argument->index, (struct element){0}));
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

static size_t load_sizes(uint64_t sizes[static 3], struct span span)
{
    size_t count = min_u64(span.size / sizeof *sizes, 3);

    for (size_t i = 0; i < 3; i++)
        sizes[i] = i < count ? load_unsigned((const char *)span.data + i * sizeof *sizes, 8) : 0;
    return count;
}

struct grid launch_grid(const struct launch_event *launch)
{
    struct grid grid;

    grid.dimensions = load_sizes(grid.global, launch->global);
    load_sizes(grid.local, launch->local);
    load_sizes(grid.offset, launch->offset);
    load_sizes(grid.cluster, launch->cluster);
    grid.shared_bytes = launch->shared_bytes;
    grid.cooperative = (launch->flags & COMMAND_COOPERATIVE) != 0;
    return grid;
}

bool launch_attribute(const struct launch_event *launch, enum launch_attribute_kind kind,
                      struct launch_attribute *found)
{
    for (size_t at = 0; at + sizeof *found <= launch->attributes.size; at += sizeof *found) {
        memcpy(found, (const char *)launch->attributes.data + at, sizeof *found);
        if (found->kind == kind)
            return true;
    }
    return false;
}

uint64_t launch_missing_bytes(const struct launch_event *launch, size_t argument)
{
    struct launch_attribute missing;

    return launch_attribute(launch, ATTRIBUTE_MISSING_BYTES, &missing) &&
                   missing.argument == argument
               ? min_u64((uint64_t)missing.value, ARGUMENT_MAX_BYTES)
               : 0;
}

const char *unread_reason(enum snapshot_result result)
{
    if (result == SNAPSHOT_TOO_LARGE)
        return TOO_LARGE_REASON;
    return result == SNAPSHOT_OVER_BUDGET
               ? "it is too large to keep while the launch waits for the program"
           : result == SNAPSHOT_NO_LAYOUT
               ? "the driver does not say what the kernel's parameters are"
           : result == SNAPSHOT_REDACTED ? "the trace is redacted"
           : result == SNAPSHOT_UNSAFE   ? "it is memory that is not safe to read"
           : result == SNAPSHOT_IN_GRAPH ? IN_GRAPH_REASON
           : result == SNAPSHOT_COMPILED
               ? "compiled code has no operators; record with TORCH_COMPILE_DISABLE=1"
           : result == SNAPSHOT_SKIPPED ? "reading it could have blocked the program"
                                        : "it could not be read";
}
