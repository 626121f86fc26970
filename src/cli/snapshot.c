// SPDX-License-Identifier: MIT
#include "cli/recovery.h"

const struct command snapshot_command = {
    .name = "snapshot",
    .bit = FOR_SNAPSHOT,
    .run = recover_operand,
    .operands = "PID|ARENA",
    .min_operands = 1,
    .max_operands = 1,
    .purpose = "copy the rings of a running program into a trace",
    .details =
        "All threads' events end at the same moment. The program neither stops nor waits, and\n"
        "its rings keep what they hold. The trace is " DEFAULT_TRACE " unless -o names another.",
    .examples = "  flyrec snapshot 4242 && flyrec report -t\n"
                "  flyrec snapshot $(pidof server) -o stuck.dat\n",
};
