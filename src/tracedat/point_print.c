// SPDX-License-Identifier: MIT
/*
 * libtraceevent's printf has no floats, few flags, one star, and stops at a byte that is not ASCII.
 */
#include "tracedat/point_format.h"

#define MAX_AMOUNT 999

static void add_literal(struct text *out, const char *start, const char *end)
{
    for (; start < end; start++) {
        if (*start < ' ' || *start > '~') {
            text_printf(out, "\\\\x%02x", (uint8_t)*start);
            continue;
        }
        text_add(out, *start == '%' ? "%" : strchr("\"\\", *start) ? "\\" : "");
        text_add_char(out, *start);
    }
}

static void add_modifiers(struct text *out, const struct conversion *conversion, const char *flags)
{
    text_add_char(out, '%');
    for (const char *flag = conversion->flags; *flag; flag++)
        if (strchr(flags, *flag))
            text_add_char(out, *flag);
    if (conversion->width.number != NO_NUMBER)
        text_add_unsigned(out, min_u64(conversion->width.number, MAX_AMOUNT));
}

static void add_integer(struct text *out, const struct conversion *conversion)
{
    const struct amount *precision = &conversion->precision;

    if (strchr("bB", conversion->letter)) {
        text_add(out, "0x%llx");
        return;
    }
    add_modifiers(out, conversion, "-#0");
    if (precision->argument == NO_ARGUMENT && precision->number != NO_NUMBER)
        text_printf(out, ".%u", (unsigned)min_u64(precision->number, MAX_AMOUNT));
    text_printf(out, "%s%c", conversion->kind == VALUE_LONG ? "ll" : conversion->length,
                conversion->letter);
}

static void add_conversion(const struct conversion *conversion, const struct field *field,
                           struct text *out, struct text *arguments)
{
    text_add(arguments, ", ");

    const char *usual = format_write_argument(field, arguments);

    if (conversion->kind == VALUE_STRING || conversion->letter == 'c') {
        /* Older versions have no %c, but take any field's bytes for a string. */
        add_modifiers(out, conversion, "-");
        text_add(out, conversion->letter == 'c' ? ".1s" : "s");
    } else if (conversion->kind == VALUE_INT || conversion->kind == VALUE_LONG) {
        add_integer(out, conversion);
    } else {
        text_add(out, conversion->kind == VALUE_ERRNO ? "errno " : "");
        text_add(out, usual);
    }
}

void point_write_print(const struct format *format, struct text *out, struct text *arguments)
{
    struct conversions conversions = {.rest = format->point.format};
    struct conversion conversion;
    const char *text = conversions.rest;

    text_add_char(out, '[');
    add_literal(out, format->system, strchr(format->system, 0));
    text_add(out, "] ");
    if (format->point.kind >= POINT_DEVICE) {
        text_add(out, "command %llu item %u,%u,%u: ");
        text_add(arguments, ", REC->command, REC->item_x, REC->item_y, REC->item_z");
    }
    for (; conversions_next(&conversions, &conversion); text = conversion.end) {
        const struct field *field = point_field(format, conversion.argument, conversion.kind);

        add_literal(out, text, conversion.start);
        if (field && conversion.letter != 'n')
            add_conversion(&conversion, field, out, arguments);
        else if (conversion.letter == '%')
            text_add(out, "%%");
        else
            add_literal(out, conversion.start, conversion.end);
    }

    const char *end = strchr(text, 0);

    add_literal(out, text, end > text && end[-1] == '\n' ? end - 1 : end);
    if (format->point.kind == POINT_DATA) {
        text_add(arguments, ", ");
        text_printf(out, " data=%s",
                    format_write_argument(&format->fields[format->field_count - 1], arguments));
    }
}
