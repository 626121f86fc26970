// SPDX-License-Identifier: MIT
/* The entry points of libFuzzer, for ./dev fuzz. */
#include "fuzz.h"

#include <stdlib.h>

#define WINDOW_BYTES 48

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static const struct fuzz_target *target(void)
{
    return target_named(getenv("FLYREC_FUZZ_TARGET"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_run(target(), (struct span){data, size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (!target()->has_offsets || size <= WINDOW_BYTES || rand_r(&seed) % 32 == 0)
        return LLVMFuzzerMutate(data, size, max_size);

    /* An execution is slow, and most changes are harmless, so each tries several. */
    for (int count = 1 << rand_r(&seed) % 4; count; count--) {
        size_t offset = choose_busy_offset((struct span){data, size}, &seed);
        size_t length = min_u64(WINDOW_BYTES, size - offset);

        LLVMFuzzerMutate(data + offset, length, length);
    }
    return size;
}
