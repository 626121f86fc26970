// SPDX-License-Identifier: MIT
#include "tracedat/context.h"

#include "shared/ring/kernel_pages.h"
#include "tracedat/foreign.h"

#include <flyrec/tracedat.h>

#define COUNT_LETTERS ".123456789abcdef"
#define LAZY_RESCHED FLYREC_DAT_IRQS_UNKNOWN

/* The letters of the first three columns. A column shows its first one whose flags are all set. */
static const struct flag_letter {
    char letter;
    uint8_t flags;
} flag_columns[][6] = {
    {{'D', FLYREC_DAT_IRQS_OFF | FLYREC_DAT_BH_OFF},
     {'d', FLYREC_DAT_IRQS_OFF},
     {'b', FLYREC_DAT_BH_OFF},
     {'X', FLYREC_DAT_IRQS_UNKNOWN},
     {'.', 0}},
    {{'N', FLYREC_DAT_NEED_RESCHED | FLYREC_DAT_PREEMPT_RESCHED},
     {'n', FLYREC_DAT_NEED_RESCHED},
     {'p', FLYREC_DAT_PREEMPT_RESCHED},
     {'.', 0}},
    {{'Z', FLYREC_DAT_NMI | FLYREC_DAT_HARDIRQ},
     {'z', FLYREC_DAT_NMI},
     {'H', FLYREC_DAT_HARDIRQ | FLYREC_DAT_SOFTIRQ},
     {'h', FLYREC_DAT_HARDIRQ},
     {'s', FLYREC_DAT_SOFTIRQ},
     {'.', 0}},
};

/* Since Linux 6.13, the second column has these too. They are read, but never written. */
static const struct flag_letter lazy_letters[] = {
    {'B', LAZY_RESCHED | FLYREC_DAT_NEED_RESCHED | FLYREC_DAT_PREEMPT_RESCHED},
    {'b', LAZY_RESCHED | FLYREC_DAT_NEED_RESCHED},
    {'L', LAZY_RESCHED | FLYREC_DAT_PREEMPT_RESCHED},
    {'l', LAZY_RESCHED},
    {'.', 0}};

struct event_context context_of(const struct event *event)
{
    /* In a format whose common fields are laid out otherwise, those bytes mean something else. */
    bool has_one = event_is_foreign(event)
                       ? event->format->foreign->tid_offset == offsetof(struct common_fields, tid)
                       : event->owner.process == KERNEL_PROCESS;

    if (!has_one || event->size < sizeof(struct common_fields))
        return (struct event_context){0};
    return (struct event_context){
        .flags = event->payload[offsetof(struct common_fields, flags)],
        .preempt_count = event->payload[offsetof(struct common_fields, preempt_count)]};
}

void context_write(struct text *out, struct event_context context)
{
    for (size_t i = 0; i < COUNT_OF(flag_columns); i++) {
        const struct flag_letter *each = flag_columns[i];

        while (each->flags & ~context.flags)
            each++;
        text_add_char(out, each->letter);
    }
    text_add_char(out, COUNT_LETTERS[context.preempt_count & 0xf]);
    text_add_char(out, COUNT_LETTERS[context.preempt_count >> 4]);
}

/* The column's last entry, if it has no such letter. */
static const struct flag_letter *find_letter(const struct flag_letter *column, char letter)
{
    while (column->flags && column->letter != letter)
        column++;
    return column;
}

bool context_parse(const char *letters, struct event_context *context)
{
    *context = (struct event_context){0};
    for (size_t i = 0; i < COUNT_OF(flag_columns); i++, letters++) {
        const struct flag_letter *each = find_letter(flag_columns[i], *letters);

        if (i == 1 && !each->flags)
            each = find_letter(lazy_letters, *letters);
        if (each->letter != *letters)
            return false;
        context->flags |= each->flags;
    }
    for (unsigned shift = 0; shift < 8 && *letters; shift += 4, letters++) {
        size_t count = *letters == '0' ? 0 : strcspn(COUNT_LETTERS, (char[]){*letters, '\0'});

        if (count == strlen(COUNT_LETTERS))
            return false;
        context->preempt_count |= (uint8_t)(count << shift);
    }
    return !*letters;
}
