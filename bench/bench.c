// SPDX-License-Identifier: MIT
/* bench [--rounds N] [PART...]: measures flyrec beside its floors, its peers and release 0.1.0. */
#include "rounds.h"

#include <limits.h>
#include <string.h>

const char flyrec[] = FLYREC_COMMAND;
const char baseline[] = BENCH_FOLDER "/../baseline/bin/flyrec";
const char openmm_python[] = BENCH_FOLDER "/../runtimes/openmm/bin/python";
const char cuda_loop[] = BENCH_FOLDER "/../tests/cuda/cuda_loop";
const char cuda_driver[] = "LD_LIBRARY_PATH=" BENCH_FOLDER "/../tests/cuda/cuda_double";
const char *peer;
char peer_preload[PATH_MAX + 16], peer_folder[64];
char trace[] = "/tmp/flyrec-bench-XXXXXX";

static const struct part {
    const char *name;
    void (*measure)(void);
    const char *group; /* a second name, which it shares with others */
} parts[] = {
    {.name = "openmm", .measure = measure_openmm, .group = "apps"},
    {.name = "libraries", .measure = measure_libraries, .group = "apps"},
    {.name = "launch", .measure = measure_launch, .group = "loops"},
    {.name = "live", .measure = measure_live, .group = "loops"},
    {.name = "argument", .measure = measure_argument, .group = "loops"},
    {.name = "cuda", .measure = measure_cuda, .group = "loops"},
    {.name = "stream", .measure = measure_stream, .group = "loops"},
    {.name = "string", .measure = measure_string, .group = "loops"},
    {.name = "event", .measure = measure_event},
    {.name = "sched", .measure = measure_sched},
    {.name = "queues", .measure = measure_queues},
    {.name = "memory", .measure = measure_memory},
    {.name = "idle", .measure = measure_idle},
    {.name = "capture", .measure = measure_capture},
    {.name = "device", .measure = measure_device},
    {.name = "probes", .measure = measure_probes},
    {.name = "incidents", .measure = measure_incidents},
    {.name = "job", .measure = measure_job},
    {.name = "export", .measure = measure_export},
    {.name = "report", .measure = measure_report},
    {.name = "tracedat", .measure = measure_tracedat},
    {.name = "check", .measure = measure_check},
    {.name = "scale", .measure = measure_scale},
    {.name = "sites", .measure = measure_sites},
    {.name = "tensors", .measure = measure_tensors},
    {.name = "explain", .measure = measure_explain},
    {.name = "times", .measure = measure_times},
};

static int usage(void)
{
    fputs("usage: bench [--rounds N] [PART...]; the parts are:", stderr);
    for (size_t i = 0; i < LENGTH(parts); i++)
        fprintf(stderr, " %s", parts[i].name);
    fputs("\n'apps' stands for the first two, and 'loops' for the next six\n", stderr);
    return 2;
}

static bool choose(const char *word, bool *chosen)
{
    bool is_known = false;

    for (size_t i = 0; i < LENGTH(parts); i++)
        if (strcmp(word, parts[i].name) == 0 ||
            (parts[i].group && strcmp(word, parts[i].group) == 0))
            is_known = chosen[i] = true;
    return is_known;
}

static bool find_peer_and_baseline(void)
{
    const char *path = getenv("FLYREC_BENCH_PEER");

    peer = path && *path ? path : NULL;
    /* The loader would ignore it, and the untraced program would be measured in its place. */
    if (peer && !exists(peer)) {
        fprintf(stderr, "bench: FLYREC_BENCH_PEER names %s, which does not exist\n", peer);
        return false;
    }
    snprintf(peer_preload, sizeof peer_preload, "LD_PRELOAD=%s", peer ? peer : "");
    if (!peer)
        puts("Intel's intercept layer is left out: FLYREC_BENCH_PEER would name its libOpenCL.so");
    if (!exists(baseline))
        puts("Release 0.1.0 is left out: it has not been built");
    return true;
}

int main(int argc, char **argv)
{
    bool chosen[LENGTH(parts)] = {false};
    int first = 1;

    if (argc > 2 && strcmp(argv[1], "--rounds") == 0) {
        round_limit = strtoul(argv[2], NULL, 10);
        first = 3;
    }
    for (int i = first; i < argc; i++)
        if (!choose(argv[i], chosen))
            return usage();
    if (round_limit == 0)
        return usage();
    setlinebuf(stdout);
    if (!find_peer_and_baseline())
        return 2;
    if (mkstemp(trace) < 0) {
        perror(trace);
        return 2;
    }
    snprintf(peer_folder, sizeof peer_folder, "CLI_DumpDir=%s", trace);
    atexit(remove_trace);
    prepare_opencl();
    for (size_t i = 0; i < LENGTH(parts); i++)
        if (chosen[i] || first == argc)
            parts[i].measure();
    return 0;
}
