// SPDX-License-Identifier: MIT
/* What flyrec explain costs a program until its symptom. */
#include "rounds.h"

static const char fluid[] = BENCH_SOURCE "/fluid.py";

/* It gets flyrec, a folder and the command, and prints the folder's peak in kB last. */
static const char with_peak[] =
    "\"$0\" explain -q --budget 0 -o \"$@\" >\"$1.txt\" & peak=0;"
    "while kill -0 $! 2>/dev/null; do now=$(du -sk \"$1\" 2>/dev/null | cut -f1);"
    "[ \"${now:-0}\" -gt $peak ] && peak=$now; sleep 0.25; done;"
    "wait $! && grep '^[0-9]' \"$1.txt\" && echo $peak && rm -r \"$1\" \"$1.txt\"";

static void measure_size(const char *atoms, const char *side, const char *steps)
{
    enum {
        IN_STEPS,
        IN_ALL,
        KILOBYTES
    };
    struct contender table[] = {{.program = WORDS(openmm_python, "-B", fluid, side, steps)},
                                {.tool = WORDS("sh", "-c", with_peak, flyrec, trace)}};
    const struct series *alone = table[0].printed, *under = table[1].printed;

    run_rounds(table, LENGTH(table), 5);
    printf("%-16s OpenMM, %s steps of %s atoms: %.2f s untraced; %.2fx in the steps, %.2fx with "
           "start-up (required 3x); %.1f MB of disk\n",
           "explain", steps, atoms, middle(alone[IN_STEPS]),
           middle(over(under[IN_STEPS], alone[IN_STEPS])),
           middle(over(under[IN_ALL], alone[IN_ALL])), middle(under[KILOBYTES]) / 1000);
}

void measure_explain(void)
{
    if (!exists(openmm_python)) {
        printf("%-16s is left out: OpenMM is not installed, which takes micromamba\n", "explain");
        return;
    }
    measure_size("216", "6", "2000");
    measure_size("4,096", "16", "100");
}
