// SPDX-License-Identifier: MIT
#include "tool/run/job.h"

#include "shared/settings/ranks.h"
#include "tool/analysis/job_traces.h"
#include "tool/host/executable.h"
#include "tool/host/launcher.h"
#include "util/io.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const char *job_trace_name(const struct request *request)
{
    const char *name = request->output, *rank = launcher_rank();

    if (!launcher_has_others())
        return name ? name : DEFAULT_TRACE;
    /* One rank is enough to say it. */
    if (name && !request->ranks && strcmp(rank, "1") == 0 && !strpbrk(name, "%1"))
        say("warning: ranks that write %s at once get numbered names, and later ones replace it; "
            "put %%r into the name",
            name);
    return name ? name : JOB_TRACE;
}

size_t job_find_traces(const struct request *request, glob_t *found)
{
    struct error remark;

    if (request->operand_count || access(DEFAULT_TRACE, F_OK) == 0 ||
        glob(JOB_TRACES, 0, NULL, found) != 0)
        return 0;

    size_t count = gather_latest_job(found->gl_pathv, found->gl_pathc, true, &remark);

    if (count < found->gl_pathc)
        say("%s; " ONLY_THE_LATEST_JOB, remark.message);
    return count;
}

int job_step_aside(const struct request *request)
{
    if (ranks_have(request->ranks, launcher_rank()))
        return 0;
    if (!launcher_rank())
        say("warning: this is no rank of a job, and so counts as 0, which --rank leaves out");
    execvp(request->operands[0], request->operands);

    int problem = errno;

    say("cannot run %s: %s", request->operands[0], strerror(problem));
    return problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
