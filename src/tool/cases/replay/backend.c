// SPDX-License-Identifier: MIT
#include "tool/cases/replay/backend.h"

#include "shared/base/affix.h"

extern const struct backend opencl_backend, cuda_backend;

static const struct backend *const backends[API_COUNT] = {
    [API_OPENCL] = &opencl_backend,
    [API_CUDA] = &cuda_backend,
};

const struct backend *backend_of(const struct test_case *test)
{
    return backends[test->api->id];
}

/* Of the APIs that have cases: one that claims the file by its suffix, or else the last. */
static const struct api *api_of_source(const struct case_folder *folder, const char *path)
{
    const struct api *last = DEFAULT_API;

    for (size_t i = 0; i < folder->count; i++) {
        const struct test_case *test = &folder->cases[i].test;

        if (folder->cases[i].status != MANIFEST_SOUND)
            continue;
        if (backend_of(test)->source_suffix && ends_with(path, backend_of(test)->source_suffix))
            return test->api;
        last = test->api->id > last->id ? test->api : last;
    }
    return last;
}

bool load_source(const struct case_folder *folder, struct replay_options *options,
                 struct text *code, struct error *error)
{
    const char *path = options->source_path;

    if (!path)
        return true;

    const struct api *api = options->source_api = api_of_source(folder, path);

    if (!backends[api->id]->read_source(path, options->build_options, code, error))
        return false;
    if (!api->rules.is_precompiled) {
        options->source = text_string(code);
        return true;
    }
    options->image = (struct span){code->data, code->length};
    return code->length || fail(error, "%s is empty", path);
}

void devices_list(struct text *out)
{
    for (size_t i = 0; i < API_COUNT; i++)
        backends[i]->list_devices(out);
}
