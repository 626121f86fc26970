// SPDX-License-Identifier: MIT
#include "tool/format/message_plan.h"

#include "tool/format/message.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_PLACES 9
#define DEFAULT_PLACES 6

enum action {
    ACTION_GENERAL,
    ACTION_SIGNED,
    ACTION_UNSIGNED,
    ACTION_HEX,
    ACTION_POINTER,
    ACTION_STRING,
    ACTION_FIXED,
};

struct plan_step {
    struct span before;
    enum action action;
    const struct field *field;
    uint8_t width; /* of a number; it is filled from the left */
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
            {text, (size_t)(conversion.start - text)},
            field ? action_for(&conversion) : ACTION_GENERAL,
            field,
            (uint8_t)(conversion.width.number == NO_NUMBER ? 0 : conversion.width.number),
            *conversion.flags ? '0' : ' ',
            conversion};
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

/* Rounds the exact value to the nearest, and a tie to the even, as printf does. */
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

static bool add_string(struct text *out, struct span bytes)
{
    const char *end = bytes.size ? (const char *)bytes.data + bytes.size - 1 : NULL;

    if (!end || *end)
        return false;
    text_add(out, bytes.data);
    return true;
}

/* False, having added nothing, if the value is one for the general way. */
static bool take_step(struct text *out, const struct plan_step *step, const struct event *event)
{
    if (step->action == ACTION_GENERAL)
        return false;
    if (step->action == ACTION_STRING)
        return add_string(out, event_bytes(event, step->field));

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

    size_t length = out->length - start;

    if (length < step->width) {
        char *digits = text_extend(out, step->width - length) - length;

        memmove(digits + step->width - length, digits, length);
        memset(digits, step->filler, step->width - length);
    }
    return true;
}

void render_planned_message(struct text *out, const struct message_plan *plan,
                            const struct event *event)
{
    if (!plan || plan->is_general) {
        render_message(out, &(struct message){*event, &event->format->point});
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
