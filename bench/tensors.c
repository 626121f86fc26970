// SPDX-License-Identifier: MIT
/* What examining PyTorch's operators costs, beside PyTorch's own search for NaNs. */
#include "rounds.h"

static const char script[] = BENCH_SOURCE "/training_step.py";

static void measure_width(const char *python, const char *width)
{
    struct contender table[] = {{.program = WORDS(python, "-B", script, width)},
                                {.program = WORDS(python, "-B", script, width, "anomaly")},
                                {RECORD("-q", "--nan")},
                                {RECORD("-q", "--hash")}};

    run_rounds(table, LENGTH(table), 3);
    printf("%-16s a step of width %s: %.1f ms untraced, %.1f with detect_anomaly, %.1f with --nan "
           "(required no more), %.1f with --hash\n",
           "", width, middle(table[0].printed[0]), middle(table[1].printed[0]),
           middle(table[2].printed[0]), middle(table[3].printed[0]));
}

void measure_tensors(void)
{
    static const struct {
        const char *name, *python, *sign, *widths[4];
    } installed[] = {
        /* With Debian's reference BLAS, a wider step takes seconds. */
        {.name = "Debian's PyTorch",
         .python = "/usr/bin/python3",
         .sign = "/usr/lib/python3/dist-packages/torch",
         .widths = {"32", "128"}},
        {.name = "conda-forge's PyTorch, from ./dev test apps",
         .python = BENCH_FOLDER "/../runtimes/pytorch/bin/python",
         .sign = BENCH_FOLDER "/../runtimes/pytorch/fetched",
         .widths = {"32", "128", "256"}},
    };

    for (size_t i = 0; i < LENGTH(installed); i++) {
        bool is_there = exists(installed[i].sign);

        printf("%-16s %s%s\n", "tensors", installed[i].name, is_there ? "" : ": not installed");
        for (const char *const *width = installed[i].widths; is_there && *width; width++)
            measure_width(installed[i].python, *width);
    }
}
