// SPDX-License-Identifier: MIT
#include "probe.h"

#include <sys/mman.h>
#include <sys/wait.h>

#define SECONDS_FOR_A_GROUP 30

static const char ptx[] = ".version 8.1\n"
                          ".target sm_90\n"
                          ".address_size 64\n"
                          ".visible .entry wide(.param .align 16 .b8 bytes[4096]) { ret; }\n"
                          ".visible .entry " SPIN "(.param .u64 flag)\n"
                          "{\n"
                          "    .reg .u64 address;\n"
                          "    .reg .u32 value;\n"
                          "    .reg .pred is_low;\n"
                          "    ld.param.u64 address, [flag];\n"
                          "    griddepcontrol.launch_dependents;\n"
                          "again:\n"
                          "    ld.volatile.u32 value, [address];\n"
                          "    setp.eq.u32 is_low, value, 0;\n"
                          "    @is_low bra again;\n"
                          "    ret;\n"
                          "}\n";

struct shared_by_groups *shared;
CUfunction nothing, spin, store, wide, yielding_spin;
CUstream stream;
CUevent earlier, later, untimed;
int *flag, *stored;
char wide_parameter[WIDE_BYTES];

void ask(const char *question)
{
    printf("%-72s ", question);
    shared->is_asking = true;
}

const char *name_of(CUresult status)
{
    static const char *const names[] = {
        [CUDA_SUCCESS] = "success",
        [CUDA_ERROR_INVALID_VALUE] = "invalid value",
        [CUDA_ERROR_INVALID_CONTEXT] = "invalid context",
        [CUDA_ERROR_INVALID_HANDLE] = "invalid handle",
        [CUDA_ERROR_NOT_READY] = "not ready",
        [CUDA_ERROR_ILLEGAL_ADDRESS] = "illegal address",
        [CUDA_ERROR_NOT_SUPPORTED] = "not supported",
        [CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED] = "not in a capture",
        [CUDA_ERROR_STREAM_CAPTURE_IMPLICIT] = "implicit capture",
    };
    static char number[32];

    snprintf(number, sizeof number, "error %d", status);
    return status < sizeof names / sizeof *names && names[status] ? names[status] : number;
}

CUevent new_event(unsigned flags)
{
    CUevent event;

    CHECK(cuEventCreate(&event, flags));
    return event;
}

CUresult launch_one(CUfunction function, void **arguments, void **extra)
{
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, extra);
}

void launch_nothing(void)
{
    CHECK(launch_one(nothing, ARGUMENTS(&x, &y, &(int){0}), NULL));
}

void prepare(void)
{
    set_up();
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    earlier = new_event(0);
    later = new_event(0);
    untimed = new_event(CU_EVENT_DISABLE_TIMING);
    nothing = function_named(NOTHING);
    spin = function_named(SPIN);
    store = function_named(STORE);
    CHECK(cuMemHostAlloc((void **)&flag, 2 * sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 1;
    stored = flag + 1;
    CHECK(cuEventRecord(earlier, stream));
    launch_nothing();
    CHECK(launch_one(spin, ARGUMENTS(&flag), NULL));
    CHECK(launch_one(store, ARGUMENTS(&stored), NULL));
    CHECK(cuEventRecord(later, stream));
    CHECK(cuEventRecord(untimed, stream));
    CHECK(cuCtxSynchronize());
}

void prepare_with_ptx(void)
{
    CUmodule compiled;

    prepare();
    CHECK(cuModuleLoadData(&compiled, ptx));
    CHECK(cuModuleGetFunction(&wide, compiled, "wide"));
    CHECK(cuModuleGetFunction(&yielding_spin, compiled, SPIN));
    CHECK(launch_one(wide, ARGUMENTS(wide_parameter), NULL));
    CHECK(launch_one(yielding_spin, ARGUMENTS(&flag), NULL));
    CHECK(cuCtxSynchronize());
}

/* A crash, a hang or a refusal costs only the rest of one group. */
static void ask_in_a_child(const struct scenario *group)
{
    pid_t child = fork();
    int status = 0;

    REQUIRE(child >= 0);
    if (child == 0) {
        alarm(SECONDS_FOR_A_GROUP);
        group->run();
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    if (status && !shared->is_asking)
        ask(group->name);
    if (status && WIFSIGNALED(status))
        ANSWER("no answer: %s", strsignal(WTERMSIG(status)));
    else if (status)
        ANSWER("no answer: a call was refused");
}

static void table(void)
{
    static const struct scenario groups[] = {
        {"queues", ask_about_queues},
        {"waits", ask_about_waits},
        {"events", ask_about_events},
        {"handles", ask_about_handles},
        {"loading", ask_about_loading},
        {"short buffers", ask_about_short_buffers},
        {"captures", ask_about_captures},
        {"hints", ask_about_hints},
        {"hints in a fresh process", ask_about_hints_in_a_fresh_process},
        {"dependent launches", ask_about_dependent_launches},
        {"faults", ask_about_faults},
    };

    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED && setenv("CUDA_MODULE_LOADING", "LAZY", true) == 0);
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        ask_in_a_child(&groups[i]);
}

const struct scenario scenarios[] = {{"table", table}, {NULL}};
