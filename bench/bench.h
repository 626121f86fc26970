// SPDX-License-Identifier: MIT
/* What the parts of the benchmark share. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_NUMBERS 5

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define TEXT(number) TEXT_OF(number)
#define TEXT_OF(number) #number
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A loop of tests/cuda/programs/cuda_loop.c, on the test double without its latency. */
#define CUDA_LOOP(...) WORDS("env", cuda_driver, "DOUBLE_LATENCY_US=0", cuda_loop, __VA_ARGS__)

extern const char flyrec[];
/* These may not exist. `baseline` is the command of release 0.1.0. */
extern const char baseline[], openmm_python[], cuda_loop[];
extern const char *peer; /* the libOpenCL.so of Intel's intercept layer, or NULL */
/* Assignments to environment variables. */
extern const char cuda_driver[];
extern char peer_preload[], peer_folder[];
extern char trace[]; /* the name of a file or a folder, for any part's use */

struct outcome {
    double numbers[MAX_NUMBERS]; /* from the lines of its output that begin with one */
    double seconds;
    double ended;                     /* on CLOCK_MONOTONIC, in seconds */
    double all_cpu_seconds, switches; /* with those of its children */
    /* Of the process itself, if it was sampled. The second is its peak. */
    double cpu_seconds, own_megabytes;
};

/*
 * Ends the benchmark if the command fails. With `sampled`, looks at the process every millisecond,
 * which disturbs its timing.
 */
struct outcome run_words(const char *const *words, bool sampled);

/* Shows the command's standard error only if it fails. */
struct outcome run_quietly(const char *const *words);

bool exists(const char *path);

void sort_numbers(double *numbers, size_t count);

/* Sorts them. */
double median_of(double *samples, size_t count);

#define median(samples) median_of(samples, LENGTH(samples))

void measure_openmm(void);
void measure_libraries(void);

/* Fills the runtime's cache with the loops' kernel, for both ways of building it. */
void prepare_opencl(void);
void measure_argument(void);
void measure_launch(void);
void measure_queues(void);
void measure_live(void);
void measure_sched(void);
void measure_memory(void);
void measure_idle(void);

void measure_capture(void);
void measure_explain(void);

void measure_check(void);
void measure_scale(void);
void measure_times(void);

void measure_cuda(void);

void measure_device(void);

void measure_probes(void);

void measure_job(void);
void measure_export(void);

void measure_incidents(void);
void measure_sites(void);
void measure_tensors(void);

void measure_event(void);
void measure_stream(void);
void measure_string(void);

void measure_report(void);
void measure_tracedat(void);
