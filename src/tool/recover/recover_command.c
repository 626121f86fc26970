// SPDX-License-Identifier: MIT
#include "tool/options/common_options.h"
#include "tool/recover/recovery.h"
#include "util/progress.h"

// clang-format off
static const struct option_row recover_options[] = {
    {"arena", 0, "ID", TEXT_IN(struct recovery_options, arena), .help = "this one of several in a dump, not the newest"},
    {"remove", FLAG_IN(struct recovery_options, remove), .help = "remove the arena once the trace is written"},
    {0}};
// clang-format on

static int run(void *options)
{
    progress_begin("recover");
    return recover_operand(options);
}

const struct command recover_command = {
    .name = "recover",
    .run = run,
    .options_size = sizeof(struct recovery_options),
    .tables = {{trace_output_option}, {pid_operand_option}, {recover_options}, {quiet_option}},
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
