// SPDX-License-Identifier: MIT
/* Capture and --hash, beside reading a buffer back, and beside record; and replay. */
#include "rounds.h"

#define ROUNDS 5
#define MEBIBYTES "1024"
#define COUNT_FILES "du -sB1 \"$1\" && find \"$1\" -type f | wc -l"
enum {
    SECONDS,
    BEGAN,
    XXH3_SECONDS,
    SHA256_SECONDS,
    PEAK_MB
};

static const char workload[] = BENCH_FOLDER "/workload";
static const char million[] = BENCH_SOURCE "/million.py";
static char folder[64];

/* The script has `word` as $0, and the folder as $1. */
static struct outcome shell(const char *script, const char *word)
{
    return run_words((const char *[]){"/bin/sh", "-c", script, word, folder, NULL}, false);
}

static void remove_folder(void)
{
    shell("rm -rf \"$1\"", "sh");
}

static void measure_unselected(void)
{
    struct contender table[] = {
        {RECORD("-q"), .program = WORDS(workload, "launch", "50000")},
        {.tool = WORDS(flyrec, "capture", "-q", "-o", trace, "--launch", "1")},
        {RECORD("-q")},
    };
    const struct series *recorded = table[0].printed;

    run_rounds(table, LENGTH(table), 21);
    printf("not selected     a launch under capture takes %.2fx of one under record (required 1); "
           "record again %.2fx\n",
           middle(over(table[1].printed[0], *recorded)),
           middle(over(table[2].printed[0], *recorded)));
}

static void measure_size(void)
{
    remove_folder();

    struct outcome ours =
        shell("\"$0\" capture -q -o \"$1\" clblast_test_xaxpy >/dev/null && " COUNT_FILES, flyrec);

    printf("xaxpy's launches %.2f MB of disk in %.0f files (required 5), in %.1f s\n",
           ours.numbers[0] / 1e6, ours.numbers[1], ours.seconds);
    remove_folder();
    if (!peer)
        return;

    struct outcome theirs =
        shell("CLI_DumpDir=\"$1\" CLI_LogToFile=1 CLI_CaptureReplay=1 LD_PRELOAD=\"$0\" "
              "clblast_test_xaxpy >/dev/null 2>&1; " COUNT_FILES,
              peer);

    printf("  the peer       %.1f MB in %.0f files, in %.1f s\n", theirs.numbers[0] / 1e6,
           theirs.numbers[1], theirs.seconds);
}

/* The floor reads the buffer twice, as flyrec must, and digests it twice. */
static void measure_large(const char *contents)
{
    double read[ROUNDS], xxh3[ROUNDS], sha256[ROUNDS], hash[ROUNDS], capture[ROUNDS], extra[ROUNDS];
    double hash_speed[ROUNDS], capture_speed[ROUNDS];

    for (int i = 0; i < ROUNDS; i++) {
        unlink(trace);
        remove_folder();

        struct outcome floor =
            run_words((const char *[]){workload, contents, MEBIBYTES, "read", NULL}, false);
        struct outcome hashed =
            run_words((const char *[]){flyrec, "record", "-q", "--hash", "-o", trace, workload,
                                       contents, MEBIBYTES, NULL},
                      false);
        struct outcome captured = run_words((const char *[]){flyrec, "capture", "-q", "-o", folder,
                                                             workload, contents, MEBIBYTES, NULL},
                                            false);

        read[i] = floor.numbers[SECONDS];
        xxh3[i] = floor.numbers[XXH3_SECONDS];
        sha256[i] = floor.numbers[SHA256_SECONDS];
        hash[i] = hashed.numbers[SECONDS];
        /* Until flyrec has ended, less what the program's own exit takes. */
        capture[i] = captured.ended - captured.numbers[BEGAN] -
                     (hashed.ended - hashed.numbers[BEGAN] - hash[i]);
        extra[i] = captured.numbers[PEAK_MB] - floor.numbers[PEAK_MB];
        hash_speed[i] = (read[i] + xxh3[i]) / hash[i];
        capture_speed[i] = (read[i] + sha256[i]) / capture[i];
    }
    printf(
        "1 GiB of %-7s read back twice %.2f s; XXH3 %.2f s; SHA-256 %.2f s\n"
        "  --hash         %.2f s: %.2f of the speed of reading and digesting (required 0.5)\n"
        "  capture        %.2f s: %.2f of that speed (required 0.5); %.0f MB more in the program\n",
        contents, median(read), median(xxh3), median(sha256), median(hash), median(hash_speed),
        median(capture), median(capture_speed), median(extra));
}

static void measure_collector(void)
{
    const char *const loops[][2] = {{"noise", MEBIBYTES}, {"launch", "1000"}, {"launch", "30000"}};
    struct outcome outcomes[3];

    for (int i = 0; i < 3; i++) {
        remove_folder();
        outcomes[i] = run_words((const char *[]){flyrec, "capture", "-q", "-o", folder, workload,
                                                 loops[i][0], loops[i][1], NULL},
                                true);
    }
    printf("the collector    peak %.0f MB for 1 GiB; %.1f MB for 2,000 small launches, %.1f MB for "
           "31,000, at %.0f us each\n",
           outcomes[0].own_megabytes, outcomes[1].own_megabytes, outcomes[2].own_megabytes,
           outcomes[2].seconds * 1e6 / 31000);
}

/* A case alone costs what each did when it had a process of its own. */
static void measure_replay(void)
{
    double alone[ROUNDS], each[ROUNDS];

    remove_folder();
    shell("\"$0\" capture -q -o \"$1\" --kernel Xaxpy clblast_test_xaxpy >/dev/null", flyrec);

    double count = shell("ls \"$1\"/cases/default | wc -l", "sh").numbers[0];

    for (int i = 0; i < ROUNDS; i++) {
        alone[i] =
            shell("\"$0\" replay \"$1\"/cases/default/1@Xaxpy.json >/dev/null", flyrec).seconds;
        each[i] = shell("\"$0\" replay \"$1\" >/dev/null", flyrec).seconds / count;
    }
    printf("replay           %.2f ms for each of %.0f cases of 4 programs; %.0f ms for one alone: "
           "%.0f "
           "times as fast (required 10)\n",
           median(each) * 1e3, count, median(alone) * 1e3, median(alone) / median(each));
}

static void measure_sanitize(const char *place)
{
    double seconds[ROUNDS], found = 0;

    remove_folder();
    run_words((const char *[]){"/usr/bin/env", "PYOPENCL_NO_CACHE=1", flyrec, "capture", "-q", "-o",
                               folder, "/usr/bin/python3", million, place, NULL},
              false);
    for (int i = 0; i < ROUNDS; i++) {
        struct outcome outcome =
            shell("\"$0\" replay --sanitize \"$1\" | grep -c 'work-item 701234'; true", flyrec);

        seconds[i] = outcome.seconds;
        found += outcome.numbers[0];
    }
    printf("--sanitize       %.2f s from a NaN among a million, %s, to its line (required 10); "
           "found in %.0f of %d runs\n",
           median(seconds), place, found, ROUNDS);
}

void measure_capture(void)
{
    snprintf(folder, sizeof folder, "%s-cases", trace);
    measure_unselected();
    measure_size();
    measure_replay();
    measure_sanitize("in order");
    measure_sanitize("scattered");
    measure_large("noise");
    measure_large("ramp");
    measure_collector();
    remove_folder();
}
