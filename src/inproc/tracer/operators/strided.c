// SPDX-License-Identifier: MIT
#include "inproc/tracer/operators/strided.h"

#define CHUNK_WORDS (1u << 20) /* the weights repeat after this many */
#define GOLDEN 0x9e3779b97f4a7c15u
#define MIXER 0xbf58476d1ce4e5b9u

/* Elements that are evenly spaced. `index` is the first one's, in row-major order. */
struct element_row {
    const uint8_t *data;
    uint64_t count, step, index; /* `step` is in bytes */
};

struct row_walk {
    const struct strided *tensor;
    void (*visit)(void *context, const struct element_row *row);
    void *context;
    size_t outer_rank; /* the dimensions from here on make up one row */
    struct element_row row;
};

uint64_t strided_extent(const struct strided *tensor)
{
    uint64_t extent = 1;

    for (size_t i = 0; i < tensor->rank; i++) {
        if (!tensor->shape[i])
            return 0;
        extent += (tensor->shape[i] - 1) * tensor->strides[i];
    }
    return extent;
}

static void walk_dimension(struct row_walk *walk, size_t dimension, const uint8_t *data)
{
    const struct strided *tensor = walk->tensor;

    if (dimension == walk->outer_rank) {
        walk->row.data = data;
        walk->visit(walk->context, &walk->row);
        walk->row.index += walk->row.count;
        return;
    }
    for (uint64_t i = 0; i < tensor->shape[dimension]; i++)
        walk_dimension(walk, dimension + 1,
                       data + i * tensor->strides[dimension] * scalar_size(tensor->scalar));
}

static void for_each_row(const struct strided *tensor,
                         void (*visit)(void *context, const struct element_row *row), void *context)
{
    struct row_walk walk = {.tensor = tensor, .visit = visit, .context = context, .row.count = 1};
    uint64_t stride = 1;

    for (walk.outer_rank = tensor->rank; walk.outer_rank; walk.outer_rank--) {
        size_t last = walk.outer_rank - 1;

        if (walk.row.count == 1)
            stride = tensor->strides[last];
        else if (tensor->shape[last] != 1 && tensor->strides[last] != stride * walk.row.count)
            break;
        walk.row.count *= tensor->shape[last];
    }
    walk.row.step = stride * scalar_size(tensor->scalar);
    if (strided_extent(tensor))
        walk_dimension(&walk, 0, tensor->data);
}

struct weighted_sum {
    size_t width;
    uint64_t sum, position; /* in the chunk */
};

static ALWAYS_INLINE void add_word(struct weighted_sum *sum, int64_t word)
{
    if (UNLIKELY(sum->position == CHUNK_WORDS)) {
        sum->position = 0;
        sum->sum *= MIXER;
    }

    uint64_t weight = ++sum->position * GOLDEN;

    sum->sum += (uint64_t)word * ((weight ^ weight >> 32) * MIXER | 1);
}

/* An element of 64 bits is two words, or equal changes in two of their signs would cancel. */
static ALWAYS_INLINE void add_row_of(struct weighted_sum *total, const struct element_row *row,
                                     size_t width)
{
    struct weighted_sum sum = *total;

    for (uint64_t i = 0; i < row->count; i++)
        for (size_t at = 0; at < width; at += sizeof(int32_t))
            add_word(&sum,
                     load_signed(row->data + i * row->step + at, min_u64(width, sizeof(int32_t))));
    *total = sum;
}

static void add_row(void *context, const struct element_row *row)
{
    struct weighted_sum *sum = context;

    if (sum->width == 4)
        add_row_of(sum, row, 4);
    else if (sum->width == 2)
        add_row_of(sum, row, 2);
    else if (sum->width == 8)
        add_row_of(sum, row, 8);
    else
        add_row_of(sum, row, 1);
}

uint64_t strided_digest(const struct strided *tensor)
{
    struct weighted_sum sum = {.width = scalar_size(tensor->scalar)};

    for_each_row(tensor, add_row, &sum);
    return sum.sum;
}

struct tensor_scan {
    enum scalar_type scalar;
    size_t width;
    uint64_t sign, limit;
    uint64_t signs, addends; /* in each lane of a word: the sign, and the sign minus the limit */
    struct tally *tallies;
};

/* Adding to a magnitude carries into the sign's bit just where it has reached the limit. */
static bool has_abnormal(const struct tensor_scan *scan, const uint8_t *data, uint64_t bytes)
{
    uint64_t __attribute__((vector_size(16))) words[4], found = {0};
    uint64_t at = 0, rest = 0, magnitudes = ~scan->signs, addends = scan->addends;

    for (; at + sizeof words <= bytes; at += sizeof words) {
#pragma GCC unroll 4
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            memcpy(&words[i], data + at + i * sizeof found, sizeof found);
            found |= (words[i] & magnitudes) + addends;
        }
    }
    for (; at < bytes; at += scan->width)
        rest |= (load_unsigned(data + at, scan->width) & magnitudes) + addends;
    return (found[0] | found[1] | rest) & scan->signs;
}

static ALWAYS_INLINE void tally_row_of(const struct tensor_scan *scan,
                                       const struct element_row *row, size_t width)
{
    struct tally *tally = NULL;
    uint64_t previous = 0;

    for (uint64_t i = 0; i < row->count; i++) {
        uint64_t bits = load_unsigned(row->data + i * row->step, width);

        if ((bits & (scan->sign - 1)) < scan->limit)
            continue;
        if (!tally || bits != previous) {
            enum value_class class = abnormal_class(scan->scalar, bits);

            previous = bits;
            tally = &scan->tallies[class == VALUE_ODD_NAN ? VALUE_NAN : class];
        }
        if (!tally->count++) {
            tally->first = (row->index + i) * width;
            tally->bits = bits;
        }
    }
}

static void tally_row(void *context, const struct element_row *row)
{
    const struct tensor_scan *scan = context;

    if (row->step == scan->width && !has_abnormal(scan, row->data, row->count * scan->width))
        return;
    if (scan->width == 4)
        tally_row_of(scan, row, 4);
    else if (scan->width == 2)
        tally_row_of(scan, row, 2);
    else if (scan->width == 8)
        tally_row_of(scan, row, 8);
    else
        tally_row_of(scan, row, 1);
}

/* Whether it is quicker to look at all bytes from the first element to the last. */
static bool is_compact(const struct strided *tensor, uint64_t extent)
{
    uint64_t count = 1;

    for (size_t i = 0; i < tensor->rank; i++)
        count *= tensor->shape[i];
    return extent <= count;
}

void strided_tally(const struct strided *tensor, uint64_t above,
                   struct tally tallies[static VALUE_CLASSES])
{
    struct tensor_scan scan = {.scalar = tensor->scalar,
                               .width = scalar_size(tensor->scalar),
                               .sign = scalar_sign(tensor->scalar),
                               .limit = scalar_limit(tensor->scalar, above),
                               .tallies = tallies};
    uint64_t extent = strided_extent(tensor);

    for (size_t shift = 0; shift < 64; shift += 8 * scan.width) {
        scan.signs |= scan.sign << shift;
        scan.addends |= (scan.sign - scan.limit) << shift;
    }
    if (!is_compact(tensor, extent) || has_abnormal(&scan, tensor->data, extent * scan.width))
        for_each_row(tensor, tally_row, &scan);
}
