// SPDX-License-Identifier: MIT
/* What call sites cost: in time, in the file, and in the program's memory. */
#include "bench.h"

#include <glob.h>
#include <sys/stat.h>

#define ROUNDS 3
#define RECORD flyrec, "record", "-q", "-o", trace

static const char timer[] = BENCH_FOLDER "/site_timer";

static double bytes_of_launches(const char *loop)
{
    static const char workload[] = BENCH_FOLDER "/workload";
    struct stat status;

    unlink(trace);
    run_words((const char *[]){RECORD, workload, loop, "1000000", NULL}, false);
    return stat(trace, &status) == 0 ? (double)status.st_size : 0;
}

static void measure_time(void)
{
    static const char script[] = BENCH_SOURCE "/site_timer.py";
    glob_t libraries = {0};

    unlink(trace);
    printf("%-16s %.0f ns at 30 native frames (required 100)\n", "a site",
           run_words((const char *[]){RECORD, timer, NULL}, false).numbers[0]);
    unlink(trace);
    if (glob("/usr/lib/*/libpython3.*.so.1.0", 0, NULL, &libraries) == 0)
        printf(
            "%-16s %.0f ns at 30 Python frames (required 300)\n", "",
            run_words((const char *[]){RECORD, timer, libraries.gl_pathv[0], script, NULL}, false)
                .numbers[0]);
    else
        printf("%-16s there is no libpython3 in /usr/lib to measure Python's frames with\n", "");
    globfree(&libraries);
}

static void measure_endless(void)
{
    static const char script[] = BENCH_SOURCE "/../tests/apps/call_trees.py";

    unlink(trace);

    struct outcome kibibytes = run_words(
        (const char *[]){RECORD, "/usr/bin/python3", "-B", script, "endless", "1000000", NULL},
        false);

    printf("%-16s a program that makes a new one for each call has %.1f MB after 500,000, and %.1f "
           "MB after a million\n",
           "", kibibytes.numbers[0] * 1024 / 1e6, kibibytes.numbers[1] * 1024 / 1e6);
}

void measure_sites(void)
{
    double ratios[ROUNDS];

    measure_time();
    for (int i = 0; i < ROUNDS; i++)
        ratios[i] = bytes_of_launches("sites") / bytes_of_launches("launch");
    printf("%-16s a million launches from 100 sites take %+.1f%% more file than from one (required "
           "under 2%%)\n",
           "", 100 * (median(ratios) - 1));
    measure_endless();
}
