// SPDX-License-Identifier: MIT
#include "tool/format/message.h"

#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

/* printf gets only formats that specify() has built, and never the text of a trace. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

#define MAX_PRINTED_WIDTH 16384
#define MAX_PLACES 9 /* decimal places that add_fixed() can write */
#define DEFAULT_PLACES 6
#define BYTES_IN_A_ROW 32
#define REPLACEMENT_CHARACTER 0xfffd
#define TRUNCATED "[truncated]"

/* A conversion whose width and precision are resolved, where the format has * for them. */
struct specification {
    char text[16]; /* "%FLAGS*.*LENGTH" and the letter */
    int width;
    int precision; /* negative for none */
    bool align_left;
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

    specification->align_left = width < 0 || strchr(conversion->flags, '-');
    specification->width = (int)min_u64((uint64_t)labs(width), MAX_PRINTED_WIDTH);
    specification->precision = pads ? MAX_PRINTED_WIDTH : (int)precision;
    next = stpcpy(next, specification->align_left ? "-" : "");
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

/* Pads the text that has been added since `start` to `width` bytes. */
static inline void pad(struct text *out, size_t start, size_t width, char filler, bool align_left)
{
    size_t length = out->length - start;

    if (length >= width)
        return;

    char *padded = text_extend(out, width - length) - length;

    if (!align_left)
        memmove(padded + width - length, padded, length);
    memset(align_left ? padded + length : padded, filler, width - length);
}

/* As UTF-8. A surrogate, or a number beyond Unicode, becomes U+FFFD. */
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
    pad(out, start, (size_t)specification->width, ' ', specification->align_left);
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

static void render_conversion(struct text *out, const struct event *event,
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

/* The fast path: a format is parsed once into steps, and the common conversions skip printf. */

enum action {
    ACTION_GENERAL, /* left to render_conversion() */
    ACTION_SIGNED,
    ACTION_UNSIGNED,
    ACTION_HEX,
    ACTION_POINTER,
    ACTION_STRING,
    ACTION_FIXED,
};

struct plan_step {
    struct span before; /* the literal text ahead of the conversion */
    enum action action;
    const struct field *field;
    uint8_t width; /* a shorter number gets `filler` in front */
    char filler;
    struct conversion conversion;
};

static enum action action_for(const struct conversion *conversion)
{
    const char *flags = conversion->flags;
    bool is_integer = conversion->kind == VALUE_LONG ||
                      (conversion->kind == VALUE_INT && conversion->length[0] != 'h');
    bool is_bare = !*flags && conversion->width.number == NO_NUMBER;
    int precision = conversion->precision.number;

    if (conversion->width.argument != NO_ARGUMENT || conversion->precision.argument != NO_ARGUMENT)
        return ACTION_GENERAL;
    if (conversion->kind == VALUE_DOUBLE && conversion->letter == 'f' && is_bare &&
        precision <= MAX_PLACES)
        return ACTION_FIXED;
    if (precision != NO_NUMBER || conversion->width.number > UINT8_MAX ||
        (*flags && strcmp(flags, "0") != 0))
        return ACTION_GENERAL;
    if (is_integer && strchr("ux", conversion->letter))
        return conversion->letter == 'u' ? ACTION_UNSIGNED : ACTION_HEX;
    if (is_integer && strchr("di", conversion->letter) && !*flags)
        return ACTION_SIGNED;
    return !is_bare                           ? ACTION_GENERAL
           : conversion->letter == 'p'        ? ACTION_POINTER
           : conversion->kind == VALUE_STRING ? ACTION_STRING
                                              : ACTION_GENERAL;
}

void render_message_heading(struct text *out, const struct point *point)
{
    text_add_name(out, point->channel);
    text_add(out, (char[]){' ', '<', (char)('0' + point->level), '>', ' ', '\0'});
}

static struct message_plan *make_plan(const struct format *format)
{
    struct conversions conversions = {.rest = format->point.format};
    struct message_plan *plan = xzalloc(sizeof *plan);
    struct conversion conversion;
    const char *text = conversions.rest;

    for (; conversions_next(&conversions, &conversion); text = conversion.end) {
        const struct field *field = point_field(format, conversion.argument, conversion.kind);

        *APPEND(plan->steps, plan->count) = (struct plan_step){
            .before = {text, (size_t)(conversion.start - text)},
            .action = field ? action_for(&conversion) : ACTION_GENERAL,
            .field = field,
            .width = (uint8_t)(conversion.width.number == NO_NUMBER ? 0 : conversion.width.number),
            .filler = *conversion.flags ? '0' : ' ',
            .conversion = conversion};
    }
    plan->end = (struct span){text, strlen(text)};
    plan->is_general = conversions.problem || format->point.kind == POINT_DATA;
    plan->is_plain =
        !plan->is_general && is_plain_text(format->point.format, strlen(format->point.format));
    for (size_t i = 0; i < plan->count; i++)
        plan->is_plain &=
            plan->steps[i].action != ACTION_GENERAL && plan->steps[i].action != ACTION_STRING;
    render_message_heading(&plan->heading, &format->point);
    return plan;
}

const struct message_plan *message_plan_for(struct message_plans *plans,
                                            const struct format *format)
{
    while (UNLIKELY(plans->count <= format->id))
        *APPEND(plans->by_id, plans->count) = NULL;
    if (UNLIKELY(!plans->by_id[format->id]) && format->id)
        plans->by_id[format->id] = make_plan(format);
    return plans->by_id[format->id];
}

/* Like %f for the double with these bits: it rounds the exact value, and ties go to even. */
static bool add_fixed(struct text *out, uint64_t bits, int precision)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,      10000,
                                      100000, 1000000, 10000000, 100000000, 1000000000};
    size_t places = precision == NO_NUMBER ? DEFAULT_PLACES : (size_t)precision;
    int shift = 1075 - (int)(bits >> 52 & 0x7ff);
    uint64_t mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52;

    /* From 2^33 on, the scaled number might not fit 64 bits. */
    if (shift < 20)
        return false;

    unsigned __int128 exact = (unsigned __int128)mantissa * powers[places];
    uint64_t scaled = 0;

    if (shift < 100)
        scaled =
            (uint64_t)((exact + ((unsigned __int128)1 << (shift - 1)) - 1 + (exact >> shift & 1)) >>
                       shift);
    if (bits >> 63)
        text_add_char(out, '-');
    text_add_unsigned(out, scaled / powers[places]);
    if (places) {
        text_add_char(out, '.');
        text_add_digits(out, (uint32_t)(scaled % powers[places]), places);
    }
    return true;
}

/* False for a NULL or truncated string, which needs a mark. */
static bool add_whole_string(struct text *out, struct span bytes)
{
    const char *end = bytes.size ? (const char *)bytes.data + bytes.size - 1 : NULL;

    if (!end || *end)
        return false;
    text_add(out, bytes.data);
    return true;
}

/* Returns false, and adds nothing, if the value needs render_conversion(). */
static bool take_step(struct text *out, const struct plan_step *step, const struct event *event)
{
    if (step->action == ACTION_GENERAL)
        return false;
    if (step->action == ACTION_STRING)
        return add_whole_string(out, event_bytes(event, step->field));

    uint64_t number = load_unsigned(event->payload + step->field->offset, step->field->size);
    size_t start = out->length;

    if (step->action == ACTION_FIXED)
        return add_fixed(out, number, step->conversion.precision.number);
    if (step->action == ACTION_POINTER && !number)
        return false;
    if (step->action == ACTION_POINTER)
        text_add(out, "0x");
    if (step->action == ACTION_SIGNED)
        text_add_signed(out, step->field->size == 4 ? (int32_t)number : (int64_t)number);
    else if (step->action == ACTION_UNSIGNED)
        text_add_unsigned(out, number);
    else
        text_add_hex_number(out, number);
    pad(out, start, step->width, step->filler, false);
    return true;
}

void render_planned_message(struct text *out, const struct message_plan *plan,
                            const struct event *event)
{
    if (!plan || plan->is_general) {
        render_message(out, &(struct message){.event = *event, .point = &event->format->point});
        return;
    }
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        text_add_bytes(out, step->before.data, step->before.size);
        if (!take_step(out, step, event))
            render_conversion(out, event, &step->conversion);
    }
    text_add_bytes(out, plan->end.data, plan->end.size);
}

void message_plans_free(struct message_plans *plans)
{
    for (size_t id = 0; id < plans->count; id++) {
        if (plans->by_id[id]) {
            text_free(&plans->by_id[id]->heading);
            free(plans->by_id[id]->steps);
        }
        free(plans->by_id[id]);
    }
    free(plans->by_id);
}
