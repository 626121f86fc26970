// SPDX-License-Identifier: MIT
#include "tool/convert/composing.h"

#include "util/progress.h"

bool composing_prepare(struct output *output, const struct request *request, struct error *error)
{
    return request->output
               ? output_prepare(output, request->output, request->files, OUTPUT_BINARY, error)
               : fail(error, "-o is missing: it names the trace to write");
}

bool composing_finish(struct writer *writer, struct output *output, struct error *error)
{
    int fd = output_begin(output);
    bool written = (fd >= 0 && output_end(output, fd, writer_finish(writer, fd))) ||
                   output_fail(output, error);

    writer_free(writer);
    progress_end();
    return written;
}
