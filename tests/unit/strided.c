// SPDX-License-Identifier: MIT
/* The scans of strided tensors, against a plain walk over a copy of their elements. */
#include "inproc/tracer/operators/strided.h"
#include "unit.h"

#define RANK_MAX 4
#define SIZE_LIMIT 7
#define ELEMENTS_MAX 40000

/* Mostly dense, with gaps, repeats and two dimensions swapped now and then. */
static void choose_layout(size_t rank, uint64_t *shape, uint64_t *strides)
{
    uint64_t dense = 1;

    for (size_t i = rank; i-- > 0;) {
        shape[i] = random_below(30) ? 1 + random_below(SIZE_LIMIT - 1) : 0;
        strides[i] = random_below(8) ? dense * (random_below(5) ? 1 : 2) : 0;
        dense = max_u64(dense, strides[i] * shape[i]);
    }
    if (rank > 1 && random_below(2)) {
        uint64_t size = shape[0], stride = strides[0];

        shape[0] = shape[rank - 1];
        strides[0] = strides[rank - 1];
        shape[rank - 1] = size;
        strides[rank - 1] = stride;
    }
}

static uint64_t pack(const struct strided *tensor, uint8_t *packed)
{
    size_t width = scalar_size(tensor->scalar);
    uint64_t count = 1;

    for (size_t i = 0; i < tensor->rank; i++)
        count *= tensor->shape[i];
    for (uint64_t index = 0; index < count; index++) {
        uint64_t rest = index, offset = 0;

        for (size_t i = tensor->rank; i-- > 0; rest /= tensor->shape[i])
            offset += rest % tensor->shape[i] * tensor->strides[i];
        memcpy(packed + index * width, tensor->data + offset * width, width);
    }
    return count;
}

static void check_tallies(const struct strided *tensor, const uint8_t *packed, uint64_t count)
{
    struct tally found[VALUE_CLASSES] = {0}, expected[VALUE_CLASSES] = {0};
    size_t width = scalar_size(tensor->scalar);

    strided_tally(tensor, 0, found);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t bits = load_unsigned(packed + i * width, width);
        enum value_class class = abnormal_class(tensor->scalar, bits);
        struct tally *tally = &expected[class == VALUE_ODD_NAN ? VALUE_NAN : class];

        if (class != VALUE_LARGE && !tally->count++) {
            tally->first = i * width;
            tally->bits = bits;
        }
    }
    assert_memory_equal(found, expected, sizeof found);
}

TEST(any_layout_gives_what_its_elements_do_in_a_row)
{
    static const enum scalar_type scalars[] = {SCALAR_HALF, SCALAR_BF16, SCALAR_FLOAT,
                                               SCALAR_DOUBLE};
    static uint8_t storage[ELEMENTS_MAX * sizeof(double)], packed[sizeof storage];

    for (int round = 0; round < 4000; round++) {
        uint64_t shape[RANK_MAX], strides[RANK_MAX], one = 1;
        struct strided tensor = {.data = storage,
                                 .scalar = scalars[random_below(COUNT_OF(scalars))],
                                 .rank = random_below(RANK_MAX + 1),
                                 .shape = shape,
                                 .strides = strides};
        size_t width = scalar_size(tensor.scalar);
        uint64_t infinity = scalar_exponent(tensor.scalar), rarity = 1 + random_below(200);

        choose_layout(tensor.rank, shape, strides);
        for (uint64_t i = 0; i < strided_extent(&tensor); i++) {
            uint64_t bits = (random_below(rarity) ? infinity - 1 - random_below(999)
                                                  : infinity + random_below(2)) |
                            random_below(2) * scalar_sign(tensor.scalar);

            memcpy(storage + i * width, &bits, width);
        }

        uint64_t count = pack(&tensor, packed);
        struct strided row = {
            .data = packed, .scalar = tensor.scalar, .rank = 1, .shape = &count, .strides = &one};

        check_tallies(&tensor, packed, count);
        assert_int_equal(strided_digest(&tensor), strided_digest(&row));
        if (count) {
            packed[random_below(count * width)] ^= (uint8_t)(1 << random_below(8));
            assert_int_not_equal(strided_digest(&tensor), strided_digest(&row));
        }
    }
}

RUN(cmocka_unit_test(any_layout_gives_what_its_elements_do_in_a_row))
