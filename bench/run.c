// SPDX-License-Identifier: MIT
#include "bench.h"

#include <string.h>
#include <sys/resource.h>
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

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void read_numbers(FILE *output, double numbers[static MAX_NUMBERS])
{
    char *line = NULL, *end;
    size_t capacity = 0;

    rewind(output);
    for (size_t count = 0; count < MAX_NUMBERS && getline(&line, &capacity, output) > 0;) {
        numbers[count] = strtod(line, &end);
        count += end != line;
    }
    free(line);
}

static _Noreturn void fail(const char *const *words, FILE *errors)
{
    if (errors) {
        rewind(errors);
        for (int byte; (byte = getc(errors)) != EOF;)
            putc(byte, stderr);
    }
    fputs("bench: this failed:", stderr);
    for (; *words; words++)
        fprintf(stderr, " %s", *words);
    fputs("\n", stderr);
    exit(1);
}

/* `errors` takes the command's standard error, unless it is NULL. */
static struct outcome run(const char *const *words, bool sampled, FILE *errors)
{
    struct outcome outcome = {.seconds = -seconds_now()};
    FILE *output = sampled ? fopen("/dev/null", "w") : tmpfile();
    pid_t pid = output && words[0] ? fork() : -1;
    struct rusage usage = {0};
    int status = -1;

    if (pid == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        if (errors)
            dup2(fileno(errors), STDERR_FILENO);
        execvp(words[0], (char **)words);
        perror(words[0]);
        _exit(127);
    }
    while (pid > 0 && wait4(pid, &status, sampled ? WNOHANG : 0, &usage) == 0) {
        double peak = proc_number(pid, "status", "VmHWM:") * 1024 / 1e6;

        outcome.own_megabytes = peak ? peak : outcome.own_megabytes;
        outcome.cpu_seconds = proc_number(pid, "schedstat", "") / 1e9;
        usleep(1000);
    }
    if (status != 0)
        fail(words, errors);
    outcome.ended = seconds_now();
    outcome.seconds += outcome.ended;
    outcome.all_cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    outcome.switches = (double)(usage.ru_nvcsw + usage.ru_nivcsw);
    if (!sampled)
        read_numbers(output, outcome.numbers);
    fclose(output);
    return outcome;
}

struct outcome run_words(const char *const *words, bool sampled)
{
    return run(words, sampled, NULL);
}

struct outcome run_quietly(const char *const *words)
{
    FILE *errors = tmpfile();
    struct outcome outcome = run(words, false, errors);

    if (errors)
        fclose(errors);
    return outcome;
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void sort_numbers(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof numbers[0], ascending);
}

double median_of(double *samples, size_t count)
{
    sort_numbers(samples, count);
    return samples[count / 2];
}
