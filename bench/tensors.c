// SPDX-License-Identifier: MIT
/* What examining PyTorch's operators costs, beside PyTorch's own search for NaNs. */
#include "bench.h"

#define RECORD flyrec, "record", "-q", "-o", trace

static const char script[] = BENCH_SOURCE "/training_step.py";

static double step_ms(const char **words)
{
    unlink(trace);
    return run_words(words, false).numbers[0];
}

static void measure_width(const char *python, const char *width)
{
    double plain = step_ms((const char *[]){python, "-B", script, width, NULL});
    double anomaly = step_ms((const char *[]){python, "-B", script, width, "anomaly", NULL});
    double nan = step_ms((const char *[]){RECORD, "--nan", python, "-B", script, width, NULL});
    double hash = step_ms((const char *[]){RECORD, "--hash", python, "-B", script, width, NULL});

    printf("%-16s a step of width %s: %.1f ms untraced, %.1f with detect_anomaly, %.1f with --nan "
           "(required no more), %.1f with --hash\n",
           "", width, plain, anomaly, nan, hash);
}

void measure_tensors(void)
{
    static const struct {
        const char *name, *python, *sign;
    } installed[] = {
        {"Debian's PyTorch", "/usr/bin/python3", "/usr/lib/python3/dist-packages/torch"},
        {"conda-forge's PyTorch, from ./dev test apps",
         BENCH_FOLDER "/../runtimes/pytorch/bin/python",
         BENCH_FOLDER "/../runtimes/pytorch/fetched"},
    };

    for (size_t i = 0; i < sizeof installed / sizeof *installed; i++) {
        bool is_there = access(installed[i].sign, F_OK) == 0;

        printf("%-16s %s%s\n", "tensors", installed[i].name, is_there ? "" : ": not installed");
        if (is_there) {
            measure_width(installed[i].python, "32");
            measure_width(installed[i].python, "128");
        }
    }
}
