// SPDX-License-Identifier: MIT
#include "tool/analysis/reading.h"

static int run(struct request *request)
{
    if (request->nan_only)
        return read_trace(request, request->json ? VIEW_NAN_JSON : VIEW_NAN, NULL);
    return read_trace(request, request->json ? VIEW_LINES : VIEW_LISTING, NULL);
}

const struct command report_command = {
    .name = "report",
    .bit = FOR_REPORT,
    .run = run,
    .operands = "[FILE]",
    .max_operands = 1,
    .purpose = "print a trace",
    .details =
        "Shows every call of FILE (flyrec.dat), with its launch, transfer or buffer below it.\n"
        "With --json, prints a line for each stored event. FILE may be any trace.dat, such as\n"
        "a kernel's.",
    .examples = "  flyrec report -e kernel,error              launches, and the calls that failed\n"
                "  flyrec report --kernel saxpy --launch 3 -e kernel\n"
                "  flyrec report --type 'gemm:a=bf16' bad.dat\n"
                "  flyrec report -e 'sched_*' --cpu 2 --from 12.5 --to 12.6 trace.dat\n"
                "  flyrec report --json | jq 'select(.event == \"launch\").text'\n",
};
