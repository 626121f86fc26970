// SPDX-License-Identifier: MIT
#include "tool/run/job.h"

#include "shared/settings/ranks.h"
#include "tool/host/executable.h"
#include "tool/host/launcher.h"
#include "util/io.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const char *job_trace_name(const char *name, const char *ranks)
{
    const char *rank = launcher_rank();

    if (!launcher_has_others())
        return name ? name : DEFAULT_TRACE;
    /* One rank is enough to say it. */
    if (name && !ranks && strcmp(rank, "1") == 0 && !strpbrk(name, "%1"))
        say("warning: ranks that write %s at once get numbered names, and later ones replace it; "
            "put %%r into the name",
            name);
    return name ? name : JOB_TRACE;
}

int job_step_aside(const char *ranks, char **program)
{
    if (ranks_have(ranks, launcher_rank()))
        return 0;
    if (!launcher_rank())
        say("warning: this is no rank of a job, and so counts as 0, which --rank leaves out");
    execvp(program[0], program);

    int problem = errno;

    say("cannot run %s: %s", program[0], strerror(problem));
    return problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
