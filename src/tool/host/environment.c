// SPDX-License-Identifier: MIT
#include "tool/host/environment.h"

#include "shared/api/api.h"
#include "shared/arena/folder.h"
#include "shared/base/affix.h"
#include "shared/base/preloading.h"
#include "util/alloc.h"
#include "util/installation.h"
#include "util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PYTHON_FOLDER "/flyrec/python" /* beside the library */

/*
 * LD_PRELOAD splits at spaces and colons, and has no quoting; a link gets round that. The link
 * points to the folder, since the library looks for the headers of kernels from there.
 */
static bool link_under_plain_name(char library[static PATH_MAX], struct error *error)
{
    char directory[PATH_MAX];

    if (!folder_find(directory, error))
        return false;

    char *target = xstrdup(library);
    char *link = xasprintf("%s/%016" PRIx64 "-lib", directory, hash_string(HASH_START, library));
    bool linked = !strpbrk(link, PRELOAD_SEPARATORS) &&
                  (symlink(dirname(target), link) == 0 || errno == EEXIST);

    if (linked)
        snprintf(library, PATH_MAX, "%s/" TRACER_FILE_NAME, link);
    free(target);
    free(link);
    return linked || fail(error, "cannot preload %s: its path has a space or a colon", library);
}

bool environment_find_library(char library[static PATH_MAX], struct error *error)
{
    return installation_find(TRACER_FILE_NAME, library, error) &&
           (!strpbrk(library, PRELOAD_SEPARATORS) || link_under_plain_name(library, error));
}

void environment_add(struct environment *environment, const char *name, const char *value)
{
    *APPEND(environment->assignments, environment->count) = xasprintf("%s=%s", name, value);
}

static bool is_tracer(const char *path)
{
    return preloading_is_tracer(path, strlen(path));
}

/* A process can have only one tracer, so one from an outer flyrec or `flyrec env` is removed. */
static void add_library_to_list(struct environment *environment, const char *name,
                                const char *separators, const char *library, bool first)
{
    char *old = xstrdup(getenv(name) ? getenv(name) : "");
    struct text list = {0};

    text_add(&list, first ? library : "");
    for (char *rest = old, *item; (item = strsep(&rest, separators));)
        if (*item && !is_tracer(item))
            text_printf(&list, "%s%s", list.length ? ":" : "", item);
    if (!first)
        text_printf(&list, "%s%s", list.length ? ":" : "", library);
    environment_add(environment, name, text_string(&list));
    text_free(&list);
    free(old);
}

/* A program built with AddressSanitizer refuses to start behind a preloaded library. */
static void allow_preloading_under_asan(struct environment *environment)
{
    const char *option = "verify_asan_link_order=0", *old = getenv("ASAN_OPTIONS");
    /* Last, since the last value of an option counts. */
    char *options = !old || !*old            ? xstrdup(option)
                    : ends_with(old, option) ? xstrdup(old)
                                             : xasprintf("%s:%s", old, option);

    environment_add(environment, "ASAN_OPTIONS", options);
    free(options);
}

/* Python imports the first `sitecustomize` on its path, and flyrec's then imports the next. */
static void add_python_module(struct environment *environment, const char *library)
{
    const char *old = getenv("PYTHONPATH");
    char *folder = xasprintf("%.*s" PYTHON_FOLDER, (int)(strrchr(library, '/') - library), library);
    /* An empty item would stand for the working folder. */
    char *list = old && *old ? xasprintf("%s:%s", folder, old) : xstrdup(folder);

    environment_add(environment, "PYTHONPATH", list);
    free(list);
    free(folder);
}

bool environment_build(struct environment *environment, const struct settings *settings,
                       struct error *error)
{
    const char *nvtx_tool = getenv("NVTX_INJECTION64_PATH");
    char library[PATH_MAX];

    *environment = (struct environment){0};
    if (!environment_find_library(library, error))
        return false;
    add_library_to_list(environment, "LD_PRELOAD", PRELOAD_SEPARATORS, library, true);
    /* Last, because ocl-icd leaves only the first layer to the program's children. */
    for (size_t i = 0; i < API_COUNT; i++)
        if (apis[i]->layer_variable)
            add_library_to_list(environment, apis[i]->layer_variable, ":", library, false);
    /* NVTX has room for one tool, and another may have asked first. */
    if (settings->nvtx && (!nvtx_tool || is_tracer(nvtx_tool)))
        environment_add(environment, "NVTX_INJECTION64_PATH", library);
    allow_preloading_under_asan(environment);
    if (settings_want_tensors(settings))
        add_python_module(environment, library);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (settings->text[setting])
            environment_add(environment, setting_variable(setting), settings->text[setting]);
    return true;
}

void environment_drop_preload(struct environment *environment, const char *program)
{
    for (size_t i = 0; i < environment->count; i++)
        if (starts_with(environment->assignments[i], PRELOAD_PREFIX))
            preloading_remove_unloadable(program,
                                         environment->assignments[i] + strlen(PRELOAD_PREFIX));
}

void environment_free(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->assignments[i]);
    free(environment->assignments);
}
