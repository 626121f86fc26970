// SPDX-License-Identifier: MIT
#include "tool/run/attach.h"
#include "tool/run/job.h"
#include "tool/run/run.h"

// clang-format off
static const struct option_row record_rows[] = {
    {"pid", 'p', "PID", OPTION_SOLE_OPERAND, .help = "record a running program that has an arena"},
    {0}};
// clang-format on

static int run(void *given)
{
    struct run_options *options = given;
    struct invocation *invocation = &options->invocation;

    invocation->output = options->output_file ? options->output_file : invocation->output;
    if (invocation->operand_is_from_option)
        return record_running_program(options);

    int status = job_step_aside(options->ranks, invocation->operands);

    return status ? status
                  : run_program(options, false, job_trace_name(invocation->output, options->ranks));
}

const struct command record_command = {
    .name = "record",
    .run = run,
    .runs_a_program = true,
    .options_size = sizeof(struct run_options),
    .tables = {RUN_TABLES,
               {record_rows},
               {kernel_trace_option, offsetof(struct run_options, kernel_trace)}},
    .operands = "[--] PROGRAM... | --pid PID",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "run a program, and write its trace to a file",
    .details =
        "Stores every call, device times and the arguments of launches; the contents of buffers\n"
        "only with --values. The file, flyrec.dat unless -o names another, is a trace.dat that\n"
        "trace-cmd and KernelShark open too. An older one becomes FILE.old.\n"
        "With --pid, it takes what the rings of a running program hold and what follows, until\n"
        "the program ends or Ctrl-C; levels given with --level hold for that long.",
    .examples = "  flyrec record ./app && flyrec stat\n"
                "  flyrec record --values=16 -o bad.dat ./app\n"
                "  flyrec record --on-full overwrite ./server   keep only the last moments\n"
                "  flyrec record --pid 4242 --level dma=7 --duration 10s\n"
                "  flyrec record --kernel-trace dma ./app       with a kernel driver's events\n"
                "  mpirun -n 4 flyrec record ./app              writes " JOB_TRACES "\n",
};
