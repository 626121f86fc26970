// SPDX-License-Identifier: MIT
/* A case's manifest, beside stored blobs. It is written out as a program, and never run. */
#include "fuzz.h"

#include "tool/cases/capture/manifest.h"

static void emit(struct span manifest)
{
    put_file("capture/cases/default/1@k.json", manifest);
    FLYREC(replay, "capture", "--emit", "emitted");
    FLYREC(replay, "capture", "--emit", "emitted", "--layout", "gputrace");
    FLYREC(diff, "capture", "capture");
    remove_tree("emitted");
}

static void run(struct span input)
{
    struct test_case test, again = {0};
    struct text written = {0};
    struct error error;

    if (manifest_read(input, &test, &error) == MANIFEST_SOUND) {
        manifest_write(&test, &written);
        manifest_read((struct span){written.data, written.length}, &again, &error);
        emit(input);
    }
    case_free(&test);
    case_free(&again);
    text_free(&written);
}

const struct fuzz_target manifest_target = {"manifest", run};
