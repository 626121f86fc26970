// SPDX-License-Identifier: MIT
#include "util/installation.h"

#include "util/alloc.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

bool installation_find(const char *name, char path[static PATH_MAX], struct error *error)
{
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return fail(error, "cannot find %s: /proc/self/exe: %s", name, strerror(errno));

    char *expected = xasprintf("%s/../lib/%s", dirname(self), name);
    bool found = realpath(expected, path) || fail(error, "cannot find %s", expected);

    free(expected);
    return found;
}
