// SPDX-License-Identifier: MIT
#include "cli/job.h"

#include "collect/executable.h"
#include "collect/output.h"
#include "schema/ranks.h"
#include "util/io.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const char *job_trace_name(const struct request *request)
{
    const char *name = request->output, *rank = output_rank();

    if (!output_is_one_of_many())
        return name ? name : DEFAULT_TRACE;
    /* One rank is enough to say it. */
    if (name && !request->ranks && strcmp(rank, "1") == 0 && !strpbrk(name, "%1"))
        say("warning: ranks that write %s at once get numbered names, and later ones replace it; "
            "put %%r into the name",
            name);
    return name ? name : JOB_TRACE;
}

bool job_find_traces(const struct request *request, glob_t *found)
{
    return !request->operand_count && access(DEFAULT_TRACE, F_OK) != 0 &&
           glob(JOB_TRACES, 0, NULL, found) == 0;
}

int job_step_aside(const struct request *request)
{
    if (ranks_have(request->ranks, output_rank()))
        return 0;
    if (!output_rank())
        say("warning: this is no rank of a job, and so counts as 0, which --rank leaves out");
    execvp(request->operands[0], request->operands);

    int problem = errno;

    say("cannot run %s: %s", request->operands[0], strerror(problem));
    return problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
