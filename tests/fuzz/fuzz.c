// SPDX-License-Identifier: MIT
#include "fuzz.h"

#include "tool/options/parse.h"
#include "tool/reader/names.h"
#include "util/alloc.h"
#include "util/io.h"

#include <ftw.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define MAX_CPU_SECONDS 10
#define BUSY_BYTES 16
#define BUSY_TRIES 200

static const struct fuzz_target *const targets[] = {
    &arena_target,    &checker_target, &config_target, &dump_target,
    &filters_target,  &formats_target, &image_target,  &import_target,
    &manifest_target, &packing_target, &source_target, &trace_target,
};

const struct fuzz_target *target_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (strcmp(targets[i]->name, name) == 0)
            return targets[i];
    fputs("no such target; this program is for tests/fuzz/run.py\n", stderr);
    exit(EXIT_BAD_INPUT);
}

void requirement_failed(const char *condition, const char *file)
{
    /* It arrives even where libFuzzer has closed standard error. */
    __sanitizer_report_error_summary(xasprintf("%s: not true: %s", file, condition));
    abort();
}

static void on_time_out(__attribute__((unused)) int number)
{
    __sanitizer_report_error_summary("the input takes too long");
    abort();
}

/* libFuzzer's own limit is in real time, which a busy machine would reach. */
void target_run(const struct fuzz_target *target, struct span input)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_time_out}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MAX_CPU_SECONDS}, NULL);
    target->run(input);
    names_forget();
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

size_t choose_busy_offset(struct span input, unsigned *seed)
{
    static const char blank[BUSY_BYTES];
    /* The text of formats would otherwise get most of the mutations, and events few. */
    bool avoids_text = rand_r(seed) % 4;
    size_t offset = 0;

    for (int i = 0; i < BUSY_TRIES && input.size > BUSY_BYTES; i++) {
        offset = (size_t)rand_r(seed) % (input.size - BUSY_BYTES);

        const char *at = (const char *)input.data + offset;

        if (memcmp(at, blank, BUSY_BYTES) != 0 && (!avoids_text || memchr(at, 0, BUSY_BYTES)))
            break;
    }
    return offset;
}

void put_file(const char *path, struct span contents)
{
    REQUIRE(write_file(path, string_span(NULL), contents));
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

char *take_string(struct span *input, char separator)
{
    const char *start = input->data, *end = memchr(start, separator, input->size);
    size_t length = end ? (size_t)(end - start) : input->size, taken = length + (end != NULL);

    *input = (struct span){start + taken, input->size - taken};
    return strndup(start, length);
}

void recover_and_report(char *path)
{
    if (FLYREC(recover, path, "-o", "recovered.dat") == 0)
        FLYREC(report, "recovered.dat");
    unlink("recovered.dat");
}

void describe_point(__attribute__((unused)) void *context, const struct point *point)
{
    char description[POINT_MAX_FORMAT];
    struct point_layout layout;

    point_describe(point, 1, description, sizeof description);
    point_lay_out(point->kind, point->format, &layout);
}
