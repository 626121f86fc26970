// SPDX-License-Identifier: MIT
#include "cli/reading.h"

static int run(struct request *request)
{
    return read_trace(request, request->json ? VIEW_SUMMARY_JSON : VIEW_SUMMARY, NULL);
}

const struct command stat_command = {
    .name = "stat",
    .bit = FOR_STAT,
    .run = run,
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "sum up a trace by kernel, transfer and call",
    .details = "The times of kernels and transfers in FILE (" DEFAULT_TRACE
               ") are the device's; those of\n"
               "calls are the host's.",
    .examples =
        "  flyrec stat\n"
        "  flyrec stat --launch 11- run.dat           without each kernel's first ten launches\n"
        "  flyrec stat --commands --histogram         counters and latencies, as the probes give "
        "them\n"
        "  flyrec stat --json | jq '.kernels[0]'\n",
};
