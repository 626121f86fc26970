// SPDX-License-Identifier: MIT
#include "tool/format/values.h"

#include "tool/format/shortest.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define DOUBLE_DIGITS 17
#define BRIEF_COLUMNS 100

/* The largest value has no neighbour above it, so the distance below stands for that too. */
static struct neighbourhood neighbourhood_of(enum scalar_type type, uint64_t bits)
{
    double value = real_value(type, bits);
    double below = fabs(value - real_value(type, bits - 1));
    double above = fabs(real_value(type, bits + 1) - value);

    return (struct neighbourhood){
        .value = value, .below = below, .above = isfinite(above) ? above : below};
}

static bool reads_back(enum scalar_type type, uint64_t bits, const char *text)
{
    double value = real_value(type, bits), read = strtod(text, NULL);

    if (type == SCALAR_DOUBLE)
        return read == value;
    if (type == SCALAR_FLOAT)
        return strtof(text, NULL) == (float)value;

    /* A narrower value must be nearer than its neighbours are. */
    struct neighbourhood near = neighbourhood_of(type, bits);

    return 2 * fabs(read - value) < (fabs(read) < fabs(value) ? near.below : near.above);
}

static void render_real(struct text *out, enum scalar_type type, uint64_t bits)
{
    double value = real_value(type, bits);
    char text[32];

    if (isnan(value)) {
        text_add(out, "nan");
    } else if (isinf(value)) {
        text_add(out, value < 0 ? "-inf" : "inf");
    } else if (fabs(value) < 1e9 && value == trunc(value)) {
        text_add(out, signbit(value) ? "-" : "");
        text_add_unsigned(out, (uint64_t)fabs(value));
    } else {
        /* %g drops trailing zeros, so the search can start at FLT_DIG or DBL_DIG digits. */
        int digits = !isnormal(value)                                 ? 1
                     : type == SCALAR_DOUBLE                          ? 15
                     : type == SCALAR_FLOAT && isnormal((float)value) ? 6
                                                                      : 1;

        if (shortest_add(out, neighbourhood_of(type, bits), digits))
            return;
        do
            snprintf(text, sizeof text, "%.*g", digits, value);
        while (digits++ < DOUBLE_DIGITS && !reads_back(type, bits, text));
        text_add(out, text);
    }
}

void render_scalar(struct text *out, enum scalar_type type, const void *bytes)
{
    size_t size = scalar_size(type);

    if (type >= SCALAR_HALF)
        render_real(out, type, load_unsigned(bytes, size));
    else if (scalar_is_signed_integer(type))
        text_add_signed(out, load_signed(bytes, size));
    else
        text_add_unsigned(out, load_unsigned(bytes, size));
}

static void render_element(struct text *out, struct element element, const uint8_t *bytes)
{
    text_add(out, element.lanes > 1 ? "(" : "");
    for (size_t lane = 0; lane < element.lanes; lane++) {
        text_add(out, lane ? ", " : "");
        render_scalar(out, element.scalar, bytes + lane * scalar_size(element.scalar));
    }
    text_add(out, element.lanes > 1 ? ")" : "");
}

void render_elements(struct text *out, struct element element, struct span data, uint64_t total,
                     uint64_t limit)
{
    size_t size = element_size(element);
    uint64_t count = min_u64(data.size / size, limit);

    if (element.scalar == SCALAR_UNKNOWN || count == 0) {
        data.size = min_u64(data.size, min_u64(limit, data.size) * size);
        text_add(out, "bytes ");
        text_add_hex(out, data, " ");
        text_add(out, data.size < total ? " ..." : "");
        return;
    }
    for (size_t i = 0; i < count; i++) {
        text_add(out, i ? ", " : "");
        render_element(out, element, (const uint8_t *)data.data + i * size);
    }
    text_add(out, count * size < total ? ", ..." : "");
}

static void render_struct(struct text *out, const struct struct_layout *layout,
                          const uint8_t *bytes, uint64_t limit)
{
    text_add_char(out, '{');
    for (size_t i = 0; i < layout->count; i++) {
        const struct struct_member *member = &layout->members[i];
        size_t size = member->count * element_size(member->element);

        text_add(out, i ? ", " : "");
        text_add_name(out, member->name);
        text_add(out, member->count > 1 ? "=[" : "=");
        render_elements(out, member->element, (struct span){bytes + member->offset, size}, size,
                        limit);
        text_add(out, member->count > 1 ? "]" : "");
    }
    text_add_char(out, '}');
}

void render_structs(struct text *out, const struct struct_layout *layout, struct span data,
                    uint64_t total, uint64_t limit, bool is_brief)
{
    uint64_t count = min_u64(data.size / layout->size, limit), shown = 0;

    if (count == 0) {
        render_elements(out, element_named("", 0), data, total, limit);
        return;
    }
    for (size_t start = out->length;
         shown < count && !(is_brief && out->length - start >= BRIEF_COLUMNS); shown++) {
        text_add(out, shown ? ", " : "");
        render_struct(out, layout, (const uint8_t *)data.data + shown * layout->size, limit);
    }

    uint64_t left = total - min_u64(total, shown * layout->size);

    if (left >= layout->size)
        text_add(out, ", ...");
    else if (left)
        text_printf(out, ", and %" PRIu64 " of a struct's %" PRIu32 " bytes", left, layout->size);
}

void render_element_name(struct text *out, const char *name, struct element element, int64_t index)
{
    int64_t stride = element.stride, lane = (index % stride + stride) % stride;

    text_add_name(out, name);
    text_printf(out, element.scalar == SCALAR_UNKNOWN ? " at byte %" PRId64 : "[%" PRId64 "]",
                (index - lane) / stride);
    if (stride > 1)
        text_printf(out, ".s%" PRIx64, lane);
}

void render_mismatch(struct text *out, const char *name, const struct mismatch *mismatch,
                     const char *expected, const char *actual)
{
    bool typed = mismatch->element.scalar != SCALAR_UNKNOWN;
    enum scalar_type scalar = typed ? mismatch->element.scalar : SCALAR_U8;

    render_element_name(out, name, mismatch->element, mismatch->first);
    text_printf(out, ": %s ", expected);
    render_scalar(out, scalar, &mismatch->expected);
    text_printf(out, ", %s ", actual);
    render_scalar(out, scalar, &mismatch->actual);
    text_printf(out, "; %" PRIu64 " of %" PRIu64 " %s differ%s", mismatch->count, mismatch->total,
                typed ? "values" : "bytes", mismatch->count == 1 ? "s" : "");
    if (!typed) {
        text_add(out, "; --type would compare them as numbers");
        return;
    }
    text_printf(out, "; worst error %.6g", mismatch->worst_error);
    if (scalar_is_real(scalar) && isfinite(mismatch->worst_error))
        text_printf(out, " (relative %.3g, %" PRIu64 " ulp)", mismatch->worst_relative,
                    mismatch->worst_ulp);
    text_add(out, " at ");
    render_element_name(out, name, mismatch->element, mismatch->worst);
}
