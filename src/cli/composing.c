// SPDX-License-Identifier: MIT
#include "cli/composing.h"

#include "util/alloc.h"
#include "util/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

bool composing_prepare(struct output *output, const struct request *request, struct error *error)
{
    const char *path = request->output;
    struct error cause;

    if (!path)
        return fail(error, "-o is missing: it names the trace to write");

    char *old = xasprintf("%s.old", path);
    bool sound = true;

    for (char **input = request->operands; sound && *input; input++)
        if (output_is_same_file(path, *input) ||
            (output_is_same_file(old, *input) && access(path, F_OK) == 0))
            sound = fail(error, "%s is an input, which is never overwritten; name another file",
                         *input);
    free(old);
    return sound && (output_prepare(output, path, &cause) ||
                     fail(error, "cannot write %s: %.900s", path, cause.message));
}

bool composing_finish(struct writer *writer, const struct output *output,
                      const struct request *request, struct error *error)
{
    int fd = output_begin(output);
    bool written = (fd >= 0 && output_end(output, fd, writer_finish(writer, fd))) ||
                   fail(error, "cannot write %s: %s", request->output, strerror(errno));

    writer_free(writer);
    progress_end();
    return written;
}
