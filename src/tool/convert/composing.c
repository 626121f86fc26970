// SPDX-License-Identifier: MIT
#include "tool/convert/composing.h"

#include "tool/options/common_options.h"
#include "util/progress.h"

// clang-format off
const struct option_row composing_options[] = {
    OUTPUT_OPTION("OUT", "write the trace to OUT; an older one becomes OUT.old"),
    {"uncompressed", FLAG_IN(struct composing_options, uncompressed), .help = "do not compress the trace"},
    {0}};
// clang-format on

bool composing_prepare(struct output *output, const struct invocation *invocation,
                       struct error *error)
{
    return invocation->output
               ? output_prepare(output, invocation->output, invocation->files, OUTPUT_BINARY, error)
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
