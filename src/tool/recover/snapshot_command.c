// SPDX-License-Identifier: MIT
#include "tool/options/common_options.h"
#include "tool/recover/recovery.h"
#include "util/io.h"

static int run(void *given)
{
    struct recovery_options *options = given;

    if (options->invocation.operand_count || options->kernel_trace)
        return recover_operand(options);
    say("an operand is missing; usage: flyrec snapshot [OPTIONS] %s",
        options->invocation.command->operands);
    return EXIT_BAD_INPUT;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .run = run,
    .options_size = sizeof(struct recovery_options),
    .tables = {{trace_output_option},
               {pid_operand_option},
               {kernel_trace_option, offsetof(struct recovery_options, kernel_trace)},
               {quiet_option}},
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
