// SPDX-License-Identifier: MIT
/* The entry points of libFuzzer, for ./dev fuzz. */
#include "fuzz.h"

#include <ctype.h>
#include <stdlib.h>

#define WINDOW_BYTES 48

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

void on_pointer_overflow(void *site, uintptr_t base, uintptr_t result)
    IN_PLACE_OF(__ubsan_handle_pointer_overflow);
void report_pointer_overflow(void *site, uintptr_t base,
                             uintptr_t result) __asm__("__ubsan_handle_pointer_overflow_abort");

/* Each loop over an empty array computes NULL + 0. gcc allows that, and clang 14 has no switch. */
void on_pointer_overflow(void *site, uintptr_t base, uintptr_t result)
{
    if (base || result)
        report_pointer_overflow(site, base, result);
}

static const struct fuzz_target *target(void)
{
    return target_named(getenv("FLYREC_FUZZ_TARGET"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_run(target(), (struct span){data, size});
    return 0;
}

/* Most changes to single bytes only break a text's syntax, and few reach the edge of a type. */
static size_t replace_number(uint8_t *data, size_t size, size_t max_size, unsigned *seed)
{
    static const char *const edges[] = {"0",
                                        "1",
                                        "-1",
                                        "3",
                                        "255",
                                        "65536",
                                        "2147483647",
                                        "2147483648",
                                        "4294967295",
                                        "4294967296",
                                        "9223372036854775807",
                                        "-9223372036854775808",
                                        "18446744073709551615",
                                        "1e308"};
    const char *edge = edges[(size_t)rand_r(seed) % COUNT_OF(edges)];
    size_t start = (size_t)rand_r(seed) % size, length = strlen(edge), end;

    while (start < size && !isdigit(data[start]))
        start++;
    for (end = start; end < size && isdigit(data[end]);)
        end++;

    size_t new_size = size - (end - start) + length;

    if (start == end || new_size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memmove(data + start + length, data + end, size - end);
    while (*edge)
        data[start++] = (uint8_t)*edge++;
    return new_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (!target()->has_offsets && size && rand_r(&seed) % 4 == 0)
        return replace_number(data, size, max_size, &seed);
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
