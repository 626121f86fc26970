// SPDX-License-Identifier: MIT
#include "collect/environment.h"

#include "arena/folder.h"
#include "util/alloc.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "libflyrec-preload.so"

/*
 * LD_PRELOAD splits at spaces and colons, and has no quoting; a link gets round that. It leads to
 * the folder, since the library looks for libflyrec beside itself.
 */
static bool link_under_plain_name(char library[static PATH_MAX], struct error *error)
{
    char directory[PATH_MAX];

    if (!folder_find(directory, error))
        return false;

    char *target = xstrdup(library);
    char *link = xasprintf("%s/%016" PRIx64 "-lib", directory, hash_string(HASH_START, library));
    bool linked = !strpbrk(link, " :") && (symlink(dirname(target), link) == 0 || errno == EEXIST);

    if (linked)
        snprintf(library, PATH_MAX, "%s/" LIBRARY, link);
    free(target);
    free(link);
    return linked || fail(error, "cannot preload %s: its path has a space or a colon", library);
}

bool environment_find_library(char library[static PATH_MAX], struct error *error)
{
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return fail(error, "cannot find " LIBRARY ": /proc/self/exe: %s", strerror(errno));

    char *expected = xasprintf("%s/../lib/" LIBRARY, dirname(self));
    bool found = realpath(expected, library) || fail(error, "cannot find %s", expected);

    free(expected);
    return found && (!strpbrk(library, " :") || link_under_plain_name(library, error));
}

void environment_add(struct environment *environment, const char *name, const char *value)
{
    *APPEND(environment->assignments, environment->count) = xasprintf("%s=%s", name, value);
}

static void add_to_list(struct environment *environment, const char *name, const char *item,
                        bool first)
{
    const char *old = getenv(name);
    char *list = !old || !*old       ? xstrdup(item)
                 : strstr(old, item) ? xstrdup(old)
                                     : xasprintf("%s:%s", first ? item : old, first ? old : item);

    environment_add(environment, name, list);
    free(list);
}

bool environment_build(struct environment *environment, const struct settings *settings,
                       struct error *error)
{
    char library[PATH_MAX];

    *environment = (struct environment){0};
    if (!environment_find_library(library, error))
        return false;
    add_to_list(environment, "LD_PRELOAD", library, true);
    /* Last, because ocl-icd leaves only the first layer to the program's children. */
    add_to_list(environment, "OPENCL_LAYERS", library, false);
    /* NVTX has room for one tool, and another may have asked first. */
    if (!getenv("NVTX_INJECTION64_PATH"))
        environment_add(environment, "NVTX_INJECTION64_PATH", library);
    /* A program built with AddressSanitizer refuses to start behind a preloaded library. */
    add_to_list(environment, "ASAN_OPTIONS", "verify_asan_link_order=0", true);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (settings->text[setting])
            environment_add(environment, setting_variable(setting), settings->text[setting]);
    return true;
}

void environment_free(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->assignments[i]);
    free(environment->assignments);
}
