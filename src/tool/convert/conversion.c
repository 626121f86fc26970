// SPDX-License-Identifier: MIT
#include "tool/convert/conversion.h"

#include "tool/options/common_options.h"
#include "util/progress.h"

// clang-format off
const struct option_row conversion_options[] = {
    OUTPUT_OPTION("OUT", "write the trace to OUT; an older one becomes OUT.old"),
    {"uncompressed", FLAG_IN(struct conversion_options, uncompressed), .help = "do not compress the trace"},
    {0}};
// clang-format on

bool conversion_prepare(struct output *output, const struct invocation *invocation,
                        struct error *error)
{
    return invocation->output
               ? output_prepare(output, invocation->output, invocation->files, OUTPUT_BINARY, error)
               : fail(error, "-o is missing: it names the trace to write");
}

bool conversion_finish(struct writer *writer, struct output *output, struct error *error)
{
    int fd = output_begin(output);
    bool written = (fd >= 0 && output_end(output, fd, writer_finish(writer, fd))) ||
                   output_fail(output, error);

    writer_free(writer);
    progress_end();
    return written;
}
