// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/scan.h"

#include "inproc/tracer/values/sieve.h"
#include "inproc/tracer/values/snapshot.h"

#include <stdlib.h>

#define BLOCK_BYTES 4096

/* Memory without a type is taken for floats where so many words look it, for each that does not. */
#define CONVINCING_WORDS 16

#define FLOAT_NAN 0x7fc00000
#define FLOAT_INFINITY 0x7f800000
#define DOUBLE_NAN_HIGH 0x7ff80000
#define DOUBLE_INFINITY_HIGH 0x7ff00000
#define DOUBLE_POWER(power) ((uint64_t)(1023 + (power)) << 52)

struct kept_block {
    struct kept_block *next;
    uint64_t offset;
    uint8_t data[BLOCK_BYTES];
};

/* How much a block looks like floats. */
enum likelihood {
    FLOATS_UNLIKELY,
    FLOATS_POSSIBLE,
    FLOATS_CERTAIN,
};

struct value_block {
    const uint8_t *data, *earlier; /* `earlier` is NULL if it had no abnormal value */
    uint64_t offset, end;
    bool is_compared; /* with what it held before the launch */
    enum likelihood likelihood;
    bool has_abnormal;
    bool is_margin; /* it lies before the pointer */
};

void value_scan_start(struct value_scan *scan, const struct scan_subject *subject)
{
    scan->subject = *subject;
    scan->offset = scan->count = scan->power = 0;
    scan->is_uncompared = false;
}

static void drop_first(struct kept_blocks *kept)
{
    struct kept_block *first = kept->first;

    kept->first = first->next;
    free(first);
    staging_return(sizeof *first);
}

void kept_blocks_free(struct kept_blocks *kept)
{
    while (kept->first)
        drop_first(kept);
}

static void keep(struct kept_blocks *kept, const struct value_block *block)
{
    struct kept_block *copy = NULL;

    if (kept->is_full)
        return;
    if (staging_reserve(sizeof *copy) && !(copy = malloc(sizeof *copy)))
        staging_return(sizeof *copy);
    if (!copy) {
        kept->is_full = true;
        kept->full_at = block->offset;
        return;
    }
    copy->next = NULL;
    copy->offset = block->offset;
    memcpy(copy->data, block->data, block->end - block->offset);
    *(kept->first ? &kept->last->next : &kept->first) = copy;
    kept->last = copy;
}

static void find_earlier(const struct scan_subject *subject, struct value_block *block)
{
    struct kept_blocks *kept = subject->kept;

    if (subject->earlier) {
        block->earlier = subject->earlier + block->offset;
        block->is_compared = true;
    } else if (kept) {
        while (kept->first && kept->first->offset < block->offset)
            drop_first(kept);
        if (kept->first && kept->first->offset == block->offset)
            block->earlier = kept->first->data;
        block->is_compared = !kept->is_full || block->offset < kept->full_at;
    }
}

/* The offset of the block's first scalar of that width. */
static uint64_t first_scalar(const struct value_scan *scan, const struct value_block *block,
                             size_t width)
{
    return block->offset + ((scan->subject.start - block->offset) & (width - 1));
}

/* The block's bytes from that scalar on. */
static struct span scalars_of(const struct value_scan *scan, const struct value_block *block,
                              size_t width)
{
    uint64_t first = min_u64(first_scalar(scan, block, width), block->end);

    return (struct span){block->data + (first - block->offset), block->end - first};
}

/* The offset of the first element that the block may have a part of. */
static uint64_t first_element(const struct value_scan *scan, const struct value_block *block,
                              uint64_t element_bytes)
{
    return block->is_margin ? scan->subject.start % element_bytes : scan->subject.start;
}

/* The bits of the least magnitude that is abnormal. */
static uint64_t abnormal_limit(const struct value_scan *scan, enum scalar_type scalar)
{
    bool is_typed = scan->subject.mode != SCAN_UNTYPED && scan->subject.mode <= SCAN_PUNNED;

    return scalar_limit(scalar, is_typed ? scan->subject.above : 0);
}

/* Likewise, or that raises the scan's `power`. */
static uint64_t notable_limit(const struct value_scan *scan, const struct value_block *block,
                              enum scalar_type scalar)
{
    uint64_t limit = abnormal_limit(scan, scalar);

    return scan->subject.when == MOMENT_BEFORE && !block->is_margin
               ? min_u64(limit, scalar_limit(scalar, DOUBLE_POWER(scan->power)))
               : limit;
}

/* Adding the limit's distance from the sign bit carries into that bit only for such a value. */
static bool may_have_abnormal(const struct value_scan *scan, const struct value_block *block,
                              enum scalar_type scalar)
{
    size_t width = scalar_size(scalar);
    struct span scalars = scalars_of(scan, block, width);
    uint64_t each = width == 1   ? 0x0101010101010101
                    : width == 2 ? 0x0001000100010001
                    : width == 4 ? 0x0000000100000001
                                 : 1;
    uint64_t sign = scalar_sign(scalar), magnitudes = (sign - 1) * each;
    uint64_t distance = (sign - notable_limit(scan, block, scalar)) * each;
    uint64_t carries = sieve_sums(scalars.data, scalars.size, magnitudes, distance);

    return (carries & sign * each) || scalars.size % sizeof carries;
}

/* Arithmetic on a signalling NaN sets its quiet bit, and that makes no new NaN. */
static bool is_unchanged(enum scalar_type scalar, uint64_t before, uint64_t after)
{
    uint64_t infinity = scalar_exponent(scalar), quiet = (infinity & -infinity) >> 1;

    return before == after || ((before & (scalar_sign(scalar) - 1)) > scalar_nonfinite(scalar) &&
                               (before | quiet) == after);
}

static bool is_masked(const struct scan_subject *subject, uint64_t index)
{
    for (size_t i = 0; i < subject->mask_count; i++) {
        const struct scan_mask *mask = &subject->masks[i];
        size_t width = scalar_size(mask->scalar);
        uint64_t bits = load_unsigned(mask->data + index % mask->length * width, width);

        if ((bits & (scalar_sign(mask->scalar) - 1)) == scalar_exponent(mask->scalar))
            return true;
    }
    return false;
}

/* Whether the value is one that healthy integers have, in memory that is declared as such. */
static bool passes_for_integer(enum scan_mode mode, enum scalar_type scalar, uint64_t bits,
                               bool is_new)
{
    uint64_t infinity = scalar_exponent(scalar), magnitude = bits & (scalar_sign(scalar) - 1);

    if (mode < SCAN_PUNNED || magnitude <= infinity || magnitude == (infinity | infinity >> 1))
        return false;
    return mode != SCAN_PUNNED || !is_new || magnitude != scalar_sign(scalar) - 1;
}

static void count_value(struct value_scan *scan, struct value_block *block, enum scalar_type scalar,
                        uint64_t offset, uint64_t bits)
{
    const struct scan_subject *subject = &scan->subject;
    enum value_class class = abnormal_class(scalar, bits);
    bool is_new =
        block->is_compared &&
        !(block->earlier &&
          is_unchanged(
              scalar, load_unsigned(block->earlier + (offset - block->offset), scalar_size(scalar)),
              bits));
    enum tally_state state = is_new ? TALLY_NEW
                             : extents_at(subject->written, offset, &(uint64_t){0})
                                 ? TALLY_HELD
                                 : TALLY_UNWRITTEN;
    struct tally *tally = scan->tallies;
    bool is_beyond = block->is_margin || (subject->array_end && offset >= subject->array_end);
    bool is_matched = is_new && !block->is_margin && class_severity(class) == SEVERITY_INFINITY &&
                      is_masked(subject, (offset - subject->start) / scalar_size(scalar));

    if (passes_for_integer(subject->mode, scalar, bits, is_new))
        return;
    if (subject->mode == SCAN_UNTYPED &&
        (class == VALUE_ODD_NAN || (is_new && block->likelihood == FLOATS_UNLIKELY)))
        return;
    /* The type may not hold for a neighbour, whose negative integers look like such NaNs. */
    if (block->is_margin && class == VALUE_ODD_NAN)
        return;
    block->has_abnormal = true;
    scan->is_uncompared |= subject->when == MOMENT_AFTER && !block->is_compared;
    if (block->is_margin && !is_new)
        return;
    while (tally < scan->tallies + scan->count &&
           (tally->class != class || tally->state != state || tally->is_matched != is_matched ||
            tally->is_beyond != is_beyond || tally_is_before(tally) != block->is_margin))
        tally++;
    if (tally == scan->tallies + scan->count)
        scan->tallies[scan->count++] = (struct tally){.first = offset - subject->start,
                                                      .bits = bits,
                                                      .class = (uint8_t) class,
                                                      .state = (uint8_t)state,
                                                      .scalar = (uint8_t)scalar,
                                                      .is_guess = true,
                                                      .is_matched = is_matched,
                                                      .is_beyond = is_beyond};
    tally->count++;
    tally->last = offset - subject->start;
    tally->is_guess &= block->likelihood != FLOATS_CERTAIN;
}

/* Scans the part of an array of elements that lies in the block. */
static void scan_array(struct value_scan *scan, struct value_block *block, struct element element,
                       struct extent array)
{
    size_t width = scalar_size(element.scalar);
    uint64_t magnitudes = scalar_sign(element.scalar) - 1, end = min_u64(array.end, block->end);
    uint64_t limit = abnormal_limit(scan, element.scalar),
             notable = notable_limit(scan, block, element.scalar);
    uint64_t nonfinite = scalar_nonfinite(element.scalar), greatest = 0;
    uint64_t index =
        array.start < block->offset ? (block->offset - array.start - 1) / width + 1 : 0;

    for (uint64_t at = array.start + index * width; at + width <= end; at += width, index++) {
        uint64_t bits = load_unsigned(block->data + (at - block->offset), width);

        /* A store of a vector of three may put anything in the fourth lane. */
        if ((bits & magnitudes) < notable || index % element.stride >= element.lanes)
            continue;
        if ((bits & magnitudes) < nonfinite)
            greatest = max_u64(greatest, bits & magnitudes);
        if ((bits & magnitudes) >= limit)
            count_value(scan, block, element.scalar, at, bits);
    }
    if (greatest && !block->is_margin)
        scan->power = (unsigned)max_u64(scan->power, scalar_power(element.scalar, greatest));
}

static bool structs_may_have_abnormal(const struct value_scan *scan,
                                      const struct value_block *block)
{
    const struct struct_layout *layout = &scan->subject.layout;
    unsigned tested = 0;

    for (const struct struct_member *member = layout->members;
         member < layout->members + layout->count; member++) {
        enum scalar_type scalar = member->element.scalar;
        bool is_packed = (member->offset | layout->size) % scalar_size(scalar);

        if (scalar_is_real(scalar) &&
            (is_packed || (!(tested & 1u << scalar) && may_have_abnormal(scan, block, scalar))))
            return true;
        tested |= 1u << scalar;
    }
    return false;
}

static void scan_structs(struct value_scan *scan, struct value_block *block)
{
    const struct struct_layout *layout = &scan->subject.layout;
    uint64_t first = first_element(scan, block, layout->size), from = max_u64(block->offset, first);

    for (uint64_t at = from - (from - first) % layout->size; at < block->end; at += layout->size)
        for (const struct struct_member *member = layout->members;
             member < layout->members + layout->count; member++)
            if (scalar_is_real(member->element.scalar))
                scan_array(scan, block, member->element,
                           (struct extent){at + member->offset,
                                           at + member->offset +
                                               member->count * element_size(member->element)});
}

/* The type of which the block has a NaN or an infinity as arithmetic makes them, if any. */
static enum scalar_type guess_scalar(const struct value_scan *scan, const struct value_block *block)
{
    static const int32_t of_float[] = {FLOAT_NAN, FLOAT_INFINITY};
    static const int32_t of_double[] = {DOUBLE_NAN_HIGH, DOUBLE_INFINITY_HIGH};
    struct span words = scalars_of(scan, block, sizeof(int32_t));

    if (sieve_has_word(words.data, words.size, of_double, DOUBLE_NAN_HIGH))
        return SCALAR_DOUBLE;
    return sieve_has_word(words.data, words.size, of_float, INT32_MAX) ? SCALAR_FLOAT
                                                                       : SCALAR_UNKNOWN;
}

/* What a word would be as a float. */
enum appearance {
    LOOKS_ZERO,
    LOOKS_ORDINARY,  /* its exponent is in the middle three eighths of the range */
    LOOKS_NONFINITE, /* as arithmetic makes it */
    LOOKS_EXTREME,
    LOOKS_INTEGER, /* a small or a negative one, the largest, or an opaque pixel */
    APPEARANCES,
};

static enum appearance appearance_of(enum scalar_type scalar, uint64_t bits)
{
    uint64_t infinity = scalar_exponent(scalar), unit = infinity & -infinity;
    uint64_t magnitude = bits & (scalar_sign(scalar) - 1);

    if (!magnitude)
        return LOOKS_ZERO;
    /* Nothing tells a byte from a float of that size. */
    if (scalar_size(scalar) == 1)
        return LOOKS_EXTREME;
    if (magnitude == infinity || magnitude == (infinity | infinity >> 1))
        return LOOKS_NONFINITE;
    if (magnitude < unit || magnitude >= infinity - unit)
        return LOOKS_INTEGER;
    return magnitude >= infinity / 16 * 5 && magnitude < infinity / 16 * 11 ? LOOKS_ORDINARY
                                                                            : LOOKS_EXTREME;
}

/* Only words that the launch changed speak against floats, since the others may be old bits. */
static enum likelihood weigh(const struct value_scan *scan, const struct value_block *block,
                             enum scalar_type scalar)
{
    size_t width = scalar_size(scalar), size = block->end - block->offset;
    size_t changed[APPEARANCES] = {0}, ordinary = 0;

    for (size_t at = first_scalar(scan, block, width) - block->offset; at + width <= size;
         at += width) {
        uint64_t bits = load_unsigned(block->data + at, width);
        uint64_t before = block->earlier ? load_unsigned(block->earlier + at, width) : 0;
        enum appearance appearance = appearance_of(scalar, bits);

        changed[appearance] += bits != before;
        ordinary +=
            appearance == LOOKS_ORDINARY ||
            (appearance == LOOKS_NONFINITE && appearance_of(scalar, before) == LOOKS_ORDINARY);
    }
    if (scan->subject.mode == SCAN_MIXED)
        return changed[LOOKS_EXTREME] > ordinary + changed[LOOKS_NONFINITE] ? FLOATS_POSSIBLE
                                                                            : FLOATS_CERTAIN;
    if (changed[LOOKS_INTEGER] > changed[LOOKS_ORDINARY] + changed[LOOKS_NONFINITE])
        return FLOATS_UNLIKELY;
    if (scan->subject.mode == SCAN_INTEGERS && scalar_is_real(scan->subject.element.scalar) &&
        !changed[LOOKS_INTEGER] && changed[LOOKS_EXTREME] <= changed[LOOKS_ORDINARY] / 4)
        return FLOATS_CERTAIN;
    /* Where a pointer is declared as bytes, a block of nothing but NaNs may be one flat colour. */
    if (scan->subject.element.scalar == SCALAR_UNKNOWN)
        ordinary = max_u64(ordinary, changed[LOOKS_NONFINITE]);
    return scan->subject.mode == SCAN_LEARNED ||
                   ordinary >= CONVINCING_WORDS *
                                   max_u64(changed[LOOKS_EXTREME] + changed[LOOKS_INTEGER], 1)
               ? FLOATS_CERTAIN
               : FLOATS_POSSIBLE;
}

/* Before a launch, most blocks have nothing to tell but their `power`. False for any other. */
static bool scan_as_ordinary(struct value_scan *scan, const struct value_block *block,
                             struct element element)
{
    size_t width = scalar_size(element.scalar);

    if (scan->subject.when != MOMENT_BEFORE || block->is_margin || width < sizeof(float) ||
        element.lanes < element.stride)
        return false;

    struct span scalars = scalars_of(scan, block, width);
    uint64_t greatest = sieve_greatest(scalars.data, scalars.size, width);

    if (greatest >= abnormal_limit(scan, element.scalar))
        return false;
    scan->power = (unsigned)max_u64(scan->power, scalar_power(element.scalar, greatest));
    return true;
}

static void scan_block(struct value_scan *scan, struct value_block *block)
{
    const struct scan_subject *subject = &scan->subject;
    struct element element = subject->element;

    if (subject->mode == SCAN_TYPED && subject->layout.count) {
        if (structs_may_have_abnormal(scan, block))
            scan_structs(scan, block);
        return;
    }
    if (subject->mode == SCAN_UNTYPED || !scalar_is_real(element.scalar))
        element = (struct element){.scalar = guess_scalar(scan, block), .lanes = 1, .stride = 1};
    if (element.scalar == SCALAR_UNKNOWN || scan_as_ordinary(scan, block, element) ||
        !may_have_abnormal(scan, block, element.scalar))
        return;
    if (subject->mode != SCAN_TYPED && subject->mode != SCAN_PUNNED)
        block->likelihood = weigh(scan, block, element.scalar);
    scan_array(scan, block, element,
               (struct extent){first_element(scan, block, element_size(element)), UINT64_MAX});
}

void value_scan_add(struct value_scan *scan, const uint8_t *data, size_t size)
{
    const struct scan_subject *subject = &scan->subject;

    for (size_t step; size; data += step, size -= step, scan->offset += step) {
        bool is_margin = scan->offset < subject->start;

        step =
            min_u64(min_u64(size, BLOCK_BYTES), is_margin ? subject->start - scan->offset : size);

        struct value_block block = {.data = data,
                                    .offset = scan->offset,
                                    .end = scan->offset + step,
                                    .likelihood = FLOATS_CERTAIN,
                                    .is_margin = is_margin};

        if (subject->end)
            block.end = min_u64(block.end, subject->end);
        /* Before a launch, the margin is searched only for blocks to keep. */
        if (block.end <= block.offset ||
            (is_margin &&
             !(subject->has_margin && (subject->when == MOMENT_AFTER || subject->kept))))
            continue;
        if (subject->when == MOMENT_AFTER)
            find_earlier(subject, &block);
        scan_block(scan, &block);
        if (subject->when == MOMENT_BEFORE && subject->kept && block.has_abnormal)
            keep(subject->kept, &block);
    }
}
