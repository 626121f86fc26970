// SPDX-License-Identifier: MIT
#include "bench.h"

#include <string.h>
#include <sys/wait.h>
#include <time.h>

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

struct outcome run_words(const char **words, bool sampled)
{
    struct outcome outcome = {.seconds = -seconds_now()};
    FILE *output = sampled ? fopen("/dev/null", "w") : tmpfile();
    pid_t pid = output ? fork() : -1;
    char line[64] = "";
    int status = -1;

    if (pid == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        execv(words[0], (char **)words);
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
    outcome.ended = seconds_now();
    outcome.seconds += outcome.ended;
    rewind(output);
    for (size_t i = 0; !sampled && i < MAX_NUMBERS && fgets(line, sizeof line, output); i++)
        outcome.numbers[i] = strtod(line, NULL);
    fclose(output);
    return outcome;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median_of(double *samples, size_t count)
{
    qsort(samples, count, sizeof samples[0], ascending);
    return samples[count / 2];
}
