// SPDX-License-Identifier: MIT
#include "shared/api/api.h"

const struct api *const apis[API_COUNT] = {[API_OPENCL] = &opencl_api, [API_CUDA] = &cuda_api};

const struct api *api_of_system(const char *system)
{
    for (size_t i = 0; i < API_COUNT; i++)
        if (strcmp(apis[i]->system, system) == 0)
            return apis[i];
    return NULL;
}

const struct api *api_of_command(unsigned command_flags)
{
    for (size_t i = 0; i < API_COUNT; i++)
        if (apis[i]->command_flags & command_flags)
            return apis[i];
    return DEFAULT_API;
}

const struct api *api_of_platform(const char *platform)
{
    for (size_t i = 0; i < API_COUNT; i++)
        if (apis[i]->platform && strcmp(apis[i]->platform, platform) == 0)
            return apis[i];
    return DEFAULT_API;
}

const struct api *api_of_signature(bool has_symbol)
{
    for (size_t i = 0; i < API_COUNT; i++)
        if (apis[i]->rules.is_precompiled == has_symbol)
            return apis[i];
    return DEFAULT_API;
}

const struct api *api_of_status(int64_t status)
{
    for (size_t i = 0; i < API_COUNT; i++)
        if (name_of_value(apis[i]->statuses.names, NULL, status))
            return apis[i];
    return DEFAULT_API;
}

const struct api_function *api_function_named(const char *name)
{
    static const struct api_function no_row;

    for (size_t i = 0; i < API_COUNT; i++)
        for (size_t j = 0; j < apis[i]->function_count; j++)
            if (strcmp(apis[i]->functions[j].name, name) == 0)
                return &apis[i]->functions[j];
    return &no_row;
}

enum field_attribute api_parameter_attribute(const struct api *api, const char *function,
                                             const char *parameter)
{
    for (size_t i = 0; i < api->function_count; i++) {
        if (strcmp(api->functions[i].name, function) != 0)
            continue;
        for (const struct api_parameter *at = api->functions[i].parameters; *at->name; at++)
            if (strcmp(at->name, parameter) == 0)
                return at->attribute;
    }
    return FIELD_SECRET;
}

bool status_is_out_of_memory(const struct api *api, int64_t status)
{
    for (size_t i = 0; status && i < COUNT_OF(api->statuses.out_of_memory); i++)
        if (api->statuses.out_of_memory[i] == status)
            return true;
    return false;
}

const char *status_name(const struct api *api, int64_t status)
{
    const char *name = name_of_value(api->statuses.names, NULL, status);

    return name ? name : "?";
}
