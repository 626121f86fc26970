// SPDX-License-Identifier: MIT
#include "tool/recover/recovery.h"

const struct command recover_command = {
    .name = "recover",
    .bit = FOR_RECOVER,
    .run = recover_operand,
    .operands = "PID|PATH",
    .min_operands = 1,
    .max_operands = 1,
    .purpose = "make a trace from what a dead program or kernel has left",
    .details =
        "PATH is an arena, a core file or any image of memory, plain or packed with zstd; - is\n"
        "standard input. An arena is left by a program with libflyrec that crashed, by one that\n"
        "ran with the variables of flyrec env, and by a recording whose collector was killed or\n"
        "whose disk was full. The traces of flyrec.ko are found in a kernel's dump (ELF, raw or\n"
        "compressed kdump), and in a copy of their folder in debugfs.\n"
        "The trace is flyrec.dat unless -o names another.",
    .examples = "  flyrec recover 4242 -o crash.dat --remove\n"
                "  flyrec recover /dev/shm/flyrec-1000/4242-1c0ffee5.arena\n"
                "  coredumpctl dump 4242 | flyrec recover -\n"
                "  flyrec recover /var/crash/202601051200/dump.202601051200\n",
};
