// SPDX-License-Identifier: MIT
#include "tool/cases/replay/runner.h"

#include "util/installation.h"

#include <errno.h>
#include <unistd.h>

void runner_exec(char *const argv[], struct error *error)
{
    char path[PATH_MAX];

    if (!installation_find(RUNNER_NAME, path, error))
        return;
    execv(path, argv);
    error_set(error, "cannot run %s: %s", path, strerror(errno));
}
