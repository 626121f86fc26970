// SPDX-License-Identifier: MIT
/* A core file or a kernel's dump: plain, flattened, or packed with zstd. */
#include "fuzz.h"

static void run(struct span input)
{
    put_file("dump", input);
    recover_and_report("./dump");
}

const struct fuzz_target dump_target = {"dump", run, .has_offsets = true};
