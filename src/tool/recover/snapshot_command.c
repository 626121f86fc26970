// SPDX-License-Identifier: MIT
#include "tool/recover/recovery.h"
#include "util/io.h"

static int run(struct request *request)
{
    if (request->operand_count || request->kernel_trace)
        return recover_operand(request);
    say("an operand is missing; usage: flyrec snapshot [OPTIONS] %s", snapshot_command.operands);
    return EXIT_BAD_INPUT;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .bit = FOR_SNAPSHOT,
    .run = run,
    .operands = "PID|ARENA | --kernel-trace NAME [PID]",
    .max_operands = 1,
    .purpose = "copy the rings of a running program, or of a driver, into a trace",
    .details =
        "All threads' events end at the same moment. The program neither stops nor waits, and\n"
        "its rings keep what they hold. The trace is flyrec.dat unless -o names another.",
    .examples = "  flyrec snapshot 4242 && flyrec report -t\n"
                "  flyrec snapshot $(pidof server) -o stuck.dat\n"
                "  flyrec snapshot --kernel-trace 'copy.*'\n",
};
