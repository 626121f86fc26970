// SPDX-License-Identifier: MIT
/* Real applications in each mode, from the start of the command until its file is finished. */
#include "rounds.h"

#define SECONDARY_ROUNDS 3

static const char python[] = "/usr/bin/python3";

struct application {
    const char *title;
    const char *const *program;
    const char *const *brief; /* a short run that builds the same kernels, or NULL */
    size_t rounds;
    const char *record_target, *nan_target;
};

/* The traced run is first, so that the binaries which an application caches have argument names. */
static void fill_kernel_caches(const struct application *application)
{
    struct contender table[] = {
        {RECORD("-q"), .program = application->brief ? application->brief : application->program},
        {.tool = NULL},
    };

    run_rounds(table, LENGTH(table), 1);
}

static void measure_application(const struct application *application)
{
    enum {
        PLAIN,
        RECORDED,
        NANS
    };
    const size_t few = SECONDARY_ROUNDS;
    struct contender table[] = {
        [PLAIN] = {.name = "untraced", .program = application->program},
        [RECORDED] = {.name = "record", RECORD("-q"), .check = NOTHING_LOST},
        [NANS] = {.name = "record --nan", RECORD("-q", "--nan"), .most_rounds = 5},
        {.name = "record --hash", RECORD("-q", "--hash"), .most_rounds = few},
        {.name = "live", .tool = WORDS(flyrec, "-o", trace), .most_rounds = few},
        {.name = "Intel's layer", PEER_TIMELINE, .most_rounds = few},
        {.name = "0.1.0", BASELINE("record", "-q", "-o", trace), .most_rounds = few},
        {.name = "0.1.0 --nan",
         .tool = WORDS(baseline, "record", "-q", "--nan", "-o", trace),
         .is_absent = !application->nan_target || !exists(baseline),
         .most_rounds = few},
    };

    fill_kernel_caches(application);
    run_rounds(table, LENGTH(table), application->rounds);
    print_table(application->title, table, LENGTH(table), NULL, 0);
    if (application->record_target)
        print_figure("record:", over(table[RECORDED].seconds, table[PLAIN].seconds), "x",
                     application->record_target);
    if (application->nan_target)
        print_figure("--nan:", over(table[NANS].seconds, table[PLAIN].seconds), "x",
                     application->nan_target);
}

void measure_openmm(void)
{
    static const char fluid[] = BENCH_SOURCE "/fluid.py";

    if (!exists(openmm_python)) {
        puts("\nOpenMM is left out: it is not installed, which takes micromamba");
        return;
    }
    measure_application(&(struct application){
        .title = "OpenMM, 6,000 steps of 216 atoms",
        .program = WORDS(openmm_python, "-B", fluid, "6", "6000", "5"),
        .brief = WORDS(openmm_python, "-B", fluid, "6", "500", "5"),
        .rounds = 11,
        .record_target = "required 1.04, aim 1.01",
        .nan_target = "required 1.5, aim 1.2",
    });
}

void measure_libraries(void)
{
    static const char edges[] = BENCH_SOURCE "/edges.py", solver[] = BENCH_SOURCE "/solver.py";
    const struct application applications[] = {
        {.title = "CLBlast, its own test of GEMV",
         .program = WORDS("clblast_test_xgemv"),
         .rounds = 5},
        {.title = "OpenCV, the edges in 60 frames of 640 by 480",
         .program = WORDS("env", "OPENCV_OPENCL_DEVICE=:CPU:", python, "-B", edges, "60"),
         .brief = WORDS("env", "OPENCV_OPENCL_DEVICE=:CPU:", python, "-B", edges, "2"),
         .rounds = 5},
        {.title = "PyOpenCL, 1,000 steps of conjugate gradients with 65,536 unknowns",
         .program = WORDS(python, "-B", solver, "1000"),
         .brief = WORDS(python, "-B", solver, "2"),
         .rounds = 5},
    };

    for (size_t i = 0; i < LENGTH(applications); i++)
        measure_application(&applications[i]);
}
