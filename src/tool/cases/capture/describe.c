// SPDX-License-Identifier: MIT
#include "tool/cases/capture/describe.h"

#include "util/alloc.h"

#include <stdio.h>
#include <stdlib.h>

void mark_unsupported(struct test_case *test, const char *name, const char *reason)
{
    if (!test->unsupported)
        test->unsupported = xasprintf("%s: %s", name, reason);
}

static bool has_allocation(const struct test_case *test, uint64_t address)
{
    for (size_t i = 0; i < test->count; i++)
        if (test->arguments[i].address &&
            address - test->arguments[i].address < max_u64(test->arguments[i].bytes, 1))
            return true;
    return false;
}

/* The word may be plain data, so this is only a doubt, which counts if the replay fails. */
void describe_strays(struct test_case *test, const struct addresses *live, const char *name,
                     struct span input)
{
    for (size_t at = 0; live->count && !test->doubt && at + sizeof(uint64_t) <= input.size;
         at += sizeof(uint64_t)) {
        const struct allocation *target =
            addresses_find(live, load_unsigned((const char *)input.data + at, sizeof(uint64_t)));

        if (target && !has_allocation(test, target->address))
            test->doubt = xasprintf("%s seems to point into %s, and so was not captured", name,
                                    test->api->advice.uncaptured_allocation);
    }
}

void describe_region(struct test_case *test, const struct region_event *region, uint32_t **indices)
{
    struct case_argument *argument = APPEND(test->arguments, test->count);
    struct extent extent;

    *indices = xrealloc(*indices, test->count * sizeof **indices);
    (*indices)[test->count - 1] = region->argument;
    *argument = (struct case_argument){
        .kind = region->address ? CASE_SHARED
                : region->shape ? CASE_IMAGE
                                : CASE_BUFFER,
        .variable = region->variable.size ? xstrdup(span_string(region->variable)) : NULL,
        .element = element_named("", 0),
        .writable = true,
        .bytes = region->bytes,
        .memory = (uint64_t)region->memory,
        .address = region->address,
        .constants = {region->shape, region->order, region->channel},
    };
    memcpy(argument->pixels, region->pixels.data,
           min_u64(region->pixels.size, sizeof argument->pixels));
    for (size_t at = 0; at + sizeof extent <= region->written.size; at += sizeof extent) {
        memcpy(&extent, (const char *)region->written.data + at, sizeof extent);
        extents_set(&argument->written, extent, true);
    }
}

/* The description is three words: "normalized" or not, the addressing mode and the filter mode. */
static bool describe_sampler(struct case_argument *to, const char *description)
{
    char words[3][64];
    int64_t addressing, filter;

    if (sscanf(description, "%63s %63s %63s", words[0], words[1], words[2]) != 3 ||
        !value_of_name(constant_names(), words[1], &addressing) ||
        !value_of_name(constant_names(), words[2], &filter))
        return false;
    to->constants[SAMPLER_NORMALIZED] = strcmp(words[0], "normalized") == 0;
    to->constants[SAMPLER_ADDRESSING] = (uint32_t)addressing;
    to->constants[SAMPLER_FILTER] = (uint32_t)filter;
    return true;
}

/* Returns why it cannot be replayed, or NULL. `to` has its region, if there is one. */
static const char *describe_kind(struct case_argument *to, const struct launch_event *launch,
                                 const struct launch_argument *argument)
{
    switch (argument->kind) {
    case ARGUMENT_BYTES:
        text_add_bytes(&to->value, argument->data.data, argument->data.size);
        for (uint64_t missing = launch_missing_bytes(launch, argument->index); missing; missing--)
            text_add_char(&to->value, '\0');
        return strcmp(to->type, "queue_t") == 0 ? "a device queue cannot be captured" : NULL;
    case ARGUMENT_NULL:
        to->kind = CASE_NULL;
        return NULL;
    case ARGUMENT_LOCAL:
        to->kind = CASE_LOCAL;
        to->bytes = load_unsigned(argument->data.data, argument->data.size);
        return NULL;
    case ARGUMENT_SAMPLER:
        to->kind = CASE_SAMPLER;
        return describe_sampler(to, span_string(argument->data)) ? NULL
                                                                 : "its settings are not known";
    case ARGUMENT_MEMORY:
        to->offset = argument->object.offset;
        if (to->kind == CASE_IMAGE && (*constant_name(to->constants[IMAGE_ORDER]) == '?' ||
                                       *constant_name(to->constants[IMAGE_CHANNEL]) == '?'))
            return "its format is not known";
        return case_is_memory(to) ? NULL : "a pipe cannot be captured";
    case ARGUMENT_POINTER:
        return stray_pointer_reason(launch);
    default:
        return "it was unset, or had been released";
    }
}

void describe_launch(struct test_case *test, const struct catalog *catalog,
                     const struct launch_event *launch, uint32_t **indices)
{
    struct display as_recorded = {.asked = &catalog->recorded, .catalog = catalog};
    const struct kernel_signature *signature = catalog_signature(catalog, launch->signature);
    struct case_argument *regions = test->arguments;
    size_t region_count = test->count, next = 0;
    uint32_t *of_regions = *indices;

    test->kernel = xstrdup(span_string(launch->kernel));
    test->api = api_of_command(launch->flags);
    if (test->api->rules.is_precompiled)
        test->symbol = xstrdup(signature && signature->symbol ? signature->symbol : test->kernel);
    test->launch = launch->number;
    test->command = launch->command;
    test->queue = (uint64_t)launch->queue;
    test->out_of_order = launch->flags & COMMAND_OUT_OF_ORDER;
    test->grid = launch_grid(launch);
    test->arguments = NULL;
    test->count = 0;
    for (struct launch_argument argument = {0};
         launch_next_argument(&as_recorded, launch, &argument);) {
        struct case_argument *to = APPEND(test->arguments, test->count);

        *to = next < region_count && of_regions[next] == argument.index ? regions[next++]
                                                                        : (struct case_argument){0};
        to->name = xstrdup(argument.parameter.name);
        to->type = xstrdup(argument.parameter.type);
        to->element = argument.parameter.element;
        to->writable = argument.parameter.role != ROLE_INPUT;

        const char *obstacle = describe_kind(to, launch, &argument);

        if (obstacle) {
            to->kind = CASE_OTHER;
            mark_unsupported(test, to->name, obstacle);
        }
    }
    test->argument_count = test->count;
    *indices = xzalloc((test->count + region_count + 1) * sizeof **indices);
    for (uint32_t i = 0; i < test->count; i++)
        (*indices)[i] = i;
    if (region_count - next > MANIFEST_MAX_ARGUMENTS)
        mark_unsupported(test, INDIRECT_NAME, "it declares more than 4,096 allocations");
    for (; next < region_count; next++) {
        (*indices)[test->count] = of_regions[next];
        regions[next].name =
            xstrdup(regions[next].variable ? regions[next].variable : INDIRECT_NAME);
        *APPEND(test->arguments, test->count) = regions[next];
    }
    free(regions);
    free(of_regions);
}
