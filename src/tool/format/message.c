// SPDX-License-Identifier: MIT
#include "tool/format/message.h"

#include "util/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The C library does the formatting, but only of conversions that are put together here. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

#define BYTES_IN_A_ROW 32
#define REPLACEMENT_CHARACTER 0xfffd
#define TRUNCATED "[truncated]"

/* A conversion with its stars filled in. */
struct specification {
    char text[16]; /* "%FLAGS*.*LENGTH" and the letter */
    int width;
    int precision; /* negative for none */
    bool to_the_left;
};

static int64_t amount_of(const struct event *event, struct amount amount, int otherwise)
{
    const struct field *field = point_field(event->format, amount.argument, VALUE_INT);

    if (field)
        return (int32_t)event_number(event, field);
    return amount.number == NO_NUMBER ? otherwise : amount.number;
}

/* Returns false if the width or the precision had to be reduced. */
static bool specify(struct specification *specification, const struct event *event,
                    const struct conversion *conversion)
{
    int64_t width = amount_of(event, conversion->width, 0);
    int64_t precision = amount_of(event, conversion->precision, -1);
    bool pads = !strchr("scm", conversion->letter) && precision > MAX_PRINTED_WIDTH;
    char *next = stpcpy(specification->text, "%");

    specification->to_the_left = width < 0 || strchr(conversion->flags, '-');
    specification->width = (int)min_u64((uint64_t)labs(width), MAX_PRINTED_WIDTH);
    specification->precision = pads ? MAX_PRINTED_WIDTH : (int)precision;
    next = stpcpy(next, specification->to_the_left ? "-" : "");
    for (const char *flag = conversion->flags; *flag; flag++)
        if (strchr("+ #0", *flag))
            *next++ = *flag;
    next = stpcpy(stpcpy(next, "*.*"), conversion->kind == VALUE_LONG          ? "l"
                                       : conversion->kind == VALUE_LONG_DOUBLE ? "L"
                                       : conversion->kind == VALUE_INT         ? conversion->length
                                                                               : "");
    next[0] = conversion->letter;
    next[1] = '\0';
    return !pads && specification->width == labs(width);
}

/* Pads what has been added since `start`. */
static void pad(struct text *out, size_t start, const struct specification *specification)
{
    size_t length = out->length - start;
    size_t padding = max_u64(length, (size_t)specification->width) - length;

    if (!padding)
        return;

    char *padded = text_extend(out, padding) - length;

    if (!specification->to_the_left)
        memmove(padded + padding, padded, length);
    memset(specification->to_the_left ? padded + length : padded, ' ', padding);
}

static void add_character(struct text *out, uint32_t code)
{
    if (code > 0x10ffff || code >> 11 == 0x1b)
        code = REPLACEMENT_CHARACTER;

    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    text_add_char(out, (char)(following ? 0xff80u >> following | code >> 6 * following : code));
    while (following-- > 0)
        text_add_char(out, (char)(0x80 | (code >> 6 * following & 0x3f)));
}

void render_wide_string(struct text *out, struct span characters, size_t limit)
{
    for (size_t at = 0, start = out->length; at + sizeof(uint32_t) <= characters.size;
         at += sizeof(uint32_t)) {
        uint32_t code = (uint32_t)load_unsigned((const char *)characters.data + at, sizeof code);
        size_t before = out->length;

        add_character(out, code);
        if (!code || out->length - start > limit) {
            out->length = before;
            return;
        }
    }
}

static void add_string(struct text *out, struct span bytes, size_t unit, size_t limit)
{
    if (bytes.size < unit) {
        text_add(out, "(null)");
        return;
    }

    size_t start = out->length;

    if (unit == 1)
        text_add_bytes(out, bytes.data, strnlen(bytes.data, min_u64(bytes.size, limit)));
    else
        render_wide_string(out, bytes, limit);
    if (out->length - start < limit &&
        load_unsigned((const char *)bytes.data + bytes.size - unit, unit) != 0)
        text_add(out, TRUNCATED);
}

static void add_errno(struct text *out, int number, bool by_name, size_t limit)
{
    const char *text = by_name ? strerrorname_np(number) : strerror(number);

    if (text)
        text_add_bytes(out, text, strnlen(text, limit));
    else
        text_add_signed(out, number);
}

long double message_real(const struct event *event, const struct field *field)
{
    struct span bytes = event_bytes(event, field);
    long double wide = 0;
    double narrow;

    if (field->span < 0) {
        memcpy(&narrow, bytes.data, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, bytes.data, min_u64(bytes.size, sizeof wide));
    return wide;
}

static void add_text(struct text *out, const struct event *event, const struct field *field,
                     const struct conversion *conversion, const struct specification *specification)
{
    size_t limit = specification->precision < 0 ? SIZE_MAX : (size_t)specification->precision;
    size_t start = out->length;

    if (conversion->letter == 's')
        add_string(out, event_bytes(event, field),
                   field->value == VALUE_STRING ? 1 : sizeof(uint32_t), limit);
    else if (conversion->letter == 'm')
        add_errno(out, (int)event_number(event, field), strchr(conversion->flags, '#'), limit);
    else if (conversion->length[0] == 'l')
        add_character(out, (uint32_t)event_number(event, field));
    else
        text_add_char(out, (char)event_number(event, field));
    pad(out, start, specification);
}

static void add_value(struct text *out, const struct event *event, const struct field *field,
                      const struct conversion *conversion)
{
    struct specification specification;
    bool whole = specify(&specification, event, conversion);
    const char *text = specification.text;
    int width = specification.width, precision = specification.precision;

    if (strchr("scm", conversion->letter))
        add_text(out, event, field, conversion, &specification);
    else if (field->value == VALUE_INT)
        text_printf(out, text, width, precision, (int)event_number(event, field));
    else if (field->value == VALUE_LONG)
        text_printf(out, text, width, precision, (long)event_number(event, field));
    else if (field->value == VALUE_POINTER)
        text_printf(out, text, width, precision, (void *)event_number(event, field));
    else if (field->value == VALUE_DOUBLE)
        text_printf(out, text, width, precision, (double)message_real(event, field));
    else
        text_printf(out, text, width, precision, message_real(event, field));
    text_add(out, whole ? "" : "[width reduced]");
}

static void add_data(struct text *out, const struct event *event)
{
    uint64_t size = event_number(event, &event->format->fields[0]);
    struct span bytes = event_bytes(event, &event->format->fields[1]);

    text_printf(out, "%" PRIu64 " byte%s%s", size, plural(size), size ? ":" : "");
    for (size_t at = 0; at < bytes.size; at += BYTES_IN_A_ROW) {
        if (bytes.size > BYTES_IN_A_ROW)
            text_printf(out, "\n%04zx:", at);
        text_add_char(out, ' ');
        text_add_hex(
            out,
            (struct span){(const char *)bytes.data + at, min_u64(bytes.size - at, BYTES_IN_A_ROW)},
            " ");
    }
    if (bytes.size < size)
        text_add(out, bytes.size ? " " TRUNCATED : " (null)");
}

void render_conversion(struct text *out, const struct event *event,
                       const struct conversion *conversion)
{
    const struct field *field = point_field(event->format, conversion->argument, conversion->kind);

    if (conversion->letter == '%')
        text_add_char(out, '%');
    else if (conversion->letter == 'n')
        text_add(out, "[%n ignored]");
    else if (field)
        add_value(out, event, field, conversion);
    else
        text_add(out, "[no such argument]");
}

void render_message(struct text *out, const struct message *message)
{
    const struct event *event = &message->event;
    struct conversions conversions = {.rest = message->point->format};
    struct conversion conversion;
    const char *text = conversions.rest;

    if (message->point->kind == POINT_DATA) {
        add_data(out, event);
        return;
    }
    for (; conversions_next(&conversions, &conversion); text = conversion.end) {
        text_add_bytes(out, text, (size_t)(conversion.start - text));
        render_conversion(out, event, &conversion);
    }
    text_add(out, text);
    if (conversions.problem)
        text_printf(out, " [not formatted: %s]", conversions.problem);
}
