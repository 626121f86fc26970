// SPDX-License-Identifier: MIT
/* A trace.dat, through each command that reads one. */
#include "fuzz.h"

#include "tool/diagnose/of_trace.h"

#include <unistd.h>

#define TRACE "input.dat"

static void run(struct span input)
{
    static char *const exports[] = {"out.html", "out.pftrace", "out.json", "out.sqlite", "out.csv"};
    struct findings findings = {0};

    put_file(TRACE, input);
    FLYREC(info, "--layout", "--check", TRACE);
    FLYREC(info, TRACE);
    FLYREC(report, "--time", "--source", TRACE);
    FLYREC(report, "--json", TRACE);
    FLYREC(report, "--nan", TRACE);
    FLYREC(stat, "--histogram", TRACE);
    FLYREC(stat, "--json", "--by", "range", TRACE);
    FLYREC(stat, "--commands", TRACE);
    FLYREC(leaks, TRACE);
    FLYREC(check, TRACE);
    FLYREC(check, "--json", TRACE);
    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        FLYREC(export, "-o", exports[i], TRACE);
        remove_tree(exports[i]);
    }
    FLYREC(diff, "digests-1.dat", TRACE);
    FLYREC(redact, "-o", "copy.dat", TRACE);
    unlink("copy.dat");
    FLYREC(merge, "--uncompressed", "-o", "copy.dat", TRACE);
    unlink("copy.dat");
    examine_file(&findings, TRACE, NULL);
    findings_free(&findings);
}

const struct fuzz_target trace_target = {"trace", run, .has_offsets = true};
