// SPDX-License-Identifier: MIT
#include "tool/run/attach.h"
#include "tool/run/job.h"
#include "tool/run/run.h"

static int run(struct request *request)
{
    request->output = request->output_file ? request->output_file : request->output;
    if (request->pid)
        return record_running_program(request);
    return run_program(request, false, job_trace_name(request));
}

const struct command record_command = {
    .name = "record",
    .bit = FOR_RECORD,
    .run = run,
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
