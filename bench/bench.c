// SPDX-License-Identifier: MIT
/* bench FLYREC WORKLOAD [argument|launch|sustained|memory|idle]: measures flyrec beside the
 * untraced run. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAIRS 21
#define ARGUMENT_CALLS 2000000
#define LAUNCHES 50000
#define SUSTAINED_PAIRS 7
#define SUSTAINED_CALLS 20000000
#define SUSTAINED_LAUNCHES 1000000
#define WARM_UP 1000 /* as in the workload */
#define EVENTS_PER_LAUNCH 10
#define IDLE_SECONDS 5

static const char *flyrec, *workload;
static const char *peer; /* its libOpenCL.so, or NULL */
static char trace[] = "/tmp/flyrec-bench-XXXXXX";

struct outcome {
    double number; /* the first that it printed */
    double seconds, cpu_seconds;
    double own_megabytes; /* the peak of the process itself, without its children */
};

static double seconds_now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The number behind `label` in a file of /proc/PID, or 0. */
static double proc_number(pid_t pid, const char *file, const char *label)
{
    char path[64], line[256];
    double number = 0;

    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);

    FILE *stream = fopen(path, "r");

    while (stream && number == 0 && fgets(line, sizeof line, stream))
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtod(line + strlen(label), NULL);
    if (stream)
        fclose(stream);
    return number;
}

/* With `sampled`, looks at the process every millisecond, which disturbs its timing. */
static struct outcome run_words(char **words, bool sampled)
{
    struct outcome outcome = {.seconds = -seconds_now()};
    FILE *output = sampled ? fopen("/dev/null", "w") : tmpfile();
    pid_t pid = output ? fork() : -1;
    char line[64] = "";
    int status = -1;

    if (pid == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        execv(words[0], words);
        _exit(127);
    }
    while (pid > 0 && waitpid(pid, &status, sampled ? WNOHANG : 0) == 0) {
        double peak = proc_number(pid, "status", "VmHWM:") * 1024 / 1e6;

        outcome.own_megabytes = peak ? peak : outcome.own_megabytes;
        outcome.cpu_seconds = proc_number(pid, "schedstat", "") / 1e9;
        usleep(1000);
    }
    if (status != 0) {
        fprintf(stderr, "bench: %s %s failed\n", words[0], words[1]);
        exit(1);
    }
    outcome.seconds += seconds_now();
    rewind(output);
    if (!sampled && fgets(line, sizeof line, output))
        outcome.number = strtod(line, NULL);
    fclose(output);
    return outcome;
}

static struct outcome run_loop(bool traced, bool sampled, const char *loop, int count)
{
    char number[16];
    const char *words[] = {flyrec, "record", "-q", "-o", trace, workload, loop, number, NULL};

    snprintf(number, sizeof number, "%d", count);
    if (traced)
        unlink(trace);
    return run_words((char **)words + (traced ? 0 : 5), sampled);
}

/*
 * Intel's intercept layer, with these of its controls. It writes to a folder that is then
 * removed.
 */
static struct outcome run_peer(const char *controls, const char *loop, int count)
{
    char script[512];
    const char *words[] = {"/bin/sh", "-c", script, peer, workload, NULL};

    snprintf(script, sizeof script,
             "d=$(mktemp -d); CLI_DumpDir=$d CLI_LogToFile=1 %s LD_PRELOAD=\"$0\" \"$1\" %s %d; "
             "s=$?; rm -r \"$d\"; exit $s",
             controls, loop, count);
    return run_words((char **)words, false);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_of(double *samples, size_t count)
{
    qsort(samples, count, sizeof samples[0], ascending);
    return samples[count / 2];
}

#define median(samples) median_of(samples, sizeof(samples) / sizeof((samples)[0]))

static void measure_argument(void)
{
    double clock[PAIRS], plain[PAIRS], added[PAIRS], logged[PAIRS] = {0}, flushed[PAIRS] = {0};

    for (int i = 0; i < PAIRS; i++) {
        clock[i] = run_loop(false, false, "clock", ARGUMENT_CALLS).number;
        plain[i] = run_loop(false, false, "argument", ARGUMENT_CALLS).number;
        added[i] = run_loop(true, false, "argument", ARGUMENT_CALLS).number - plain[i];
        if (peer) {
            logged[i] =
                run_peer("CLI_CallLogging=1", "argument", ARGUMENT_CALLS / 20).number - plain[i];
            flushed[i] =
                run_peer("CLI_CallLogging=1 CLI_FlushFiles=1", "argument", ARGUMENT_CALLS / 20)
                    .number -
                plain[i];
        }
    }
    printf(
        "clSetKernelArg   untraced %.1f ns; recording adds %.1f ns = %.2f clock_gettime calls of "
        "%.1f ns (required 3.5, aim 2.4)\n",
        median(plain), median(added), median(added) / median(clock), median(clock));
    if (peer)
        printf("  the peer       adds %.0f ns; %.0f ns if its log is to survive a crash\n",
               median(logged), median(flushed));
}

static void measure_launch(void)
{
    double plain[PAIRS], ratio[PAIRS], floor[PAIRS], bytes[PAIRS], peers[PAIRS] = {0};
    struct stat file;

    for (int i = 0; i < PAIRS; i++) {
        plain[i] = run_loop(false, false, "launch", LAUNCHES).number;
        ratio[i] = run_loop(true, false, "launch", LAUNCHES).number / plain[i];
        floor[i] = run_loop(false, false, "profiled", LAUNCHES).number / plain[i];
        if (peer)
            peers[i] = run_peer("CLI_ChromeCallLogging=1 CLI_ChromePerformanceTiming=1", "launch",
                                LAUNCHES)
                           .number /
                       plain[i];
        bytes[i] = stat(trace, &file) == 0 ? (double)file.st_size / (LAUNCHES + WARM_UP) : -1;
    }

    double middle = median(ratio);

    printf(
        "launch loop      untraced %.0f ns; recorded %.2fx, quartiles %.2f to %.2f (required 1.4, "
        "aim 1.1); profiled by the program %.2fx\n",
        median(plain), middle, ratio[PAIRS / 4], ratio[PAIRS - 1 - PAIRS / 4], median(floor));
    if (peer)
        printf("  the peer       %.2fx\n", median(peers));
    printf("file size        %.1f bytes a launch (required 60, aim 30)\n", median(bytes));
}

/* Longer than the collector can put off compressing, and timed until the file is finished. */
static void measure_sustained(void)
{
    double added[SUSTAINED_PAIRS], ratio[SUSTAINED_PAIRS];

    for (int i = 0; i < SUSTAINED_PAIRS; i++) {
        added[i] = (run_loop(true, false, "argument", SUSTAINED_CALLS).seconds -
                    run_loop(false, false, "argument", SUSTAINED_CALLS).seconds) *
                   1e9 / SUSTAINED_CALLS;
        ratio[i] = run_loop(true, false, "launch", SUSTAINED_LAUNCHES).seconds /
                   run_loop(false, false, "launch", SUSTAINED_LAUNCHES).seconds;
    }
    printf("whole command    clSetKernelArg adds %.1f ns; launch loop %.2fx\n", median(added),
           median(ratio));
}

static void measure_memory(void)
{
    for (int millions = 1; millions <= 10; millions *= 10) {
        struct outcome collector =
            run_loop(true, true, "launch", millions * 1000000 / EVENTS_PER_LAUNCH);

        printf("%2d M events      collector %.1f MB", millions, collector.own_megabytes);
        for (int i = 0; i < 3; i++) {
            const char *words[] = {flyrec, i < 2 ? "report" : "stat", trace,
                                   i == 1 ? "--json" : NULL, NULL};
            struct outcome reader = run_words((char **)words, true);

            printf("; %s%s %.1f MB, %.1f M/s", words[1], words[3] ? " --json" : "",
                   reader.own_megabytes, millions / reader.seconds);
        }
        printf(" (required: flat, under 64 MB)\n");
    }
}

static void measure_idle(void)
{
    double brief = run_loop(true, true, "idle", 1).cpu_seconds;
    double idle = run_loop(true, true, "idle", IDLE_SECONDS * 1000000).cpu_seconds;

    printf("idle collector   %.1f ms of CPU in a run of %d s; %.1f ms in one that ends at once\n",
           idle * 1e3, IDLE_SECONDS, brief * 1e3);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*measure)(void);
    } parts[] = {{"argument", measure_argument},
                 {"launch", measure_launch},
                 {"sustained", measure_sustained},
                 {"memory", measure_memory},
                 {"idle", measure_idle}};

    if (argc < 3 || mkstemp(trace) < 0) {
        fputs("usage: bench FLYREC WORKLOAD [argument|launch|sustained|memory|idle]\n", stderr);
        return 2;
    }
    flyrec = argv[1];
    workload = argv[2];
    peer = getenv("FLYREC_BENCH_PEER");
    setlinebuf(stdout);
    /* Fills the runtime's cache of compiled kernels, for both ways of building them. */
    run_loop(false, false, "launch", 1);
    run_loop(true, false, "launch", 1);
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        if (argc == 3 || strcmp(argv[3], parts[i].name) == 0)
            parts[i].measure();
    unlink(trace);
    return 0;
}
