// SPDX-License-Identifier: MIT
/*
 * In place of libFuzzer, for any compiler: `fuzz ROUNDS FILE...` runs the files, and then that many
 * mutations of them, the same ones each time. The input that failed is left in LAST_INPUT.
 */
#include "fuzz.h"

#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>

#define LAST_INPUT "last-input"
#define MAX_INPUT_BYTES (16u << 20)

static void mutate(struct text *input, bool has_offsets, unsigned *seed)
{
    static const uint64_t edges[] = {0, 1, INT32_MAX, 1u << 31, INT64_MAX, 1ull << 63, UINT64_MAX};
    size_t at = has_offsets ? choose_busy_offset((struct span){input->data, input->length}, seed)
                            : (size_t)rand_r(seed) % input->length;
    size_t from = (size_t)rand_r(seed) % input->length;
    size_t length = min_u64(1u << rand_r(seed) % 4, input->length - max_u64(at, from));

    switch (rand_r(seed) % (has_offsets ? 3 : 4)) {
    case 0:
        input->data[at] = (char)(input->data[at] ^ 1 << rand_r(seed) % 8);
        break;
    case 1:
        memcpy(input->data + at, &edges[(size_t)rand_r(seed) % COUNT_OF(edges)], length);
        break;
    case 2:
        memmove(input->data + at, input->data + from, length);
        break;
    default:
        input->length -= length;
        memmove(input->data + at, input->data + at + length, input->length - at);
    }
}

static void run_file(const struct fuzz_target *target, const char *path, int mutations,
                     unsigned *seed)
{
    struct text input = {0};

    REQUIRE(read_file(path, MAX_INPUT_BYTES, &input));
    for (; mutations && input.length; mutations--)
        mutate(&input, target->has_offsets, seed);

    /* No longer than it need be, so that the sanitizer sees any read past it. */
    void *exact = memcpy(xzalloc(input.length), text_string(&input), input.length);

    put_file(LAST_INPUT, (struct span){exact, input.length});
    target_run(target, (struct span){exact, input.length});
    free(exact);
    text_free(&input);
}

int main(int argc, char **argv)
{
    const struct fuzz_target *target = target_named(getenv("FLYREC_FUZZ_TARGET"));
    unsigned seed = 1;

    REQUIRE(argc > 2);
    for (int i = 2; i < argc; i++)
        run_file(target, argv[i], 0, &seed);
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--)
        run_file(target, argv[2 + round % (argc - 2)], 1 + (int)(round % 7), &seed);
    return 0;
}
