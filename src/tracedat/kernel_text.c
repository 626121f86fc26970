// SPDX-License-Identifier: MIT
#include "tracedat/kernel_text.h"

#include "util/alloc.h"

#include <stdlib.h>
#include <traceevent/event-parse.h>

/* libtraceevent recurses over a `print fmt`. The largest of Linux 6.1 has 9 KB, and nests 25 deep.
 */
#define MAX_FORMAT_BYTES (64u << 10)
#define MAX_NESTING 200
/* It believes lengths and offsets, so it gets a copy of each record with zeros behind it. */
#define SLACK_BYTES (256u << 10)

struct kernel_text {
    struct tep_event *event; /* NULL if it is not to be used */
    struct kernel_text *next;
};

struct kernel_texts {
    struct dat_file *file;
    struct tep_handle *tep;
    struct tep_plugin_list *plugins;
    bool has_tables;
    struct trace_seq sequence;
    struct kernel_text *prepared;
    uint8_t *record;
    size_t room; /* there, without the slack */
};

struct kernel_texts *kernel_texts_create(struct dat_file *file)
{
    struct kernel_texts *texts = xzalloc(sizeof *texts);

    texts->file = file;
    return texts;
}

static bool start(struct kernel_texts *texts)
{
    const struct dat_file *file = texts->file;

    if (texts->tep)
        return true;
    tep_set_loglevel(TEP_LOG_NONE);
    if (!(texts->tep = tep_alloc()))
        return false;
    tep_set_file_bigendian(texts->tep, file->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(texts->tep, (int)file->long_size);
    tep_set_page_size(texts->tep, (int)file->page_size);
    texts->plugins = tep_load_plugins(texts->tep);
    trace_seq_init(&texts->sequence);
    return true;
}

/* Lines of `0xADDRESS : "FORMAT"` */
static void add_strings(struct tep_handle *tep, char *rest)
{
    for (char *line, *end; (line = strsep(&rest, "\n"));) {
        uint64_t address = strtoull(line, &end, 16);

        if (strncmp(end, " : \"", 4) != 0)
            continue;

        /* It looks for a last `\n"` to strip, without counting whether there is room for one. */
        char longer[] = {end[4], '\\', 'n', '"', '\0'};

        if (strlen(end + 4) >= 2)
            tep_register_print_string(tep, strlen(end + 4) > 2 ? end + 3 : longer, address);
    }
}

static void load_tables(struct kernel_texts *texts)
{
    struct text body = {0};
    struct error error;

    for (enum tracedat_id id = ID_KALLSYMS; !texts->has_tables && id <= ID_PRINTK; id++) {
        if (!file_read_metadata(texts->file, id, &body, &error))
            file_note(texts->file, &error);
        else if (body.length > 4 && id == ID_KALLSYMS)
            tep_parse_kallsyms(texts->tep, text_string(&body) + 4);
        else if (body.length > 4)
            add_strings(texts->tep, (char *)text_string(&body) + 4);
    }
    texts->has_tables = true;
    text_free(&body);
}

const char *kernel_texts_symbol(struct kernel_texts *texts, uint64_t address)
{
    if (!start(texts))
        return NULL;
    load_tables(texts);
    return tep_find_function(texts->tep, address);
}

bool kernel_text_needs_tables(const struct format *format)
{
    const struct foreign_format *foreign = format->foreign;
    const char *text = foreign->text.data;
    bool has_address = foreign_field(foreign, "call_site");

    for (size_t i = 0; i < foreign->count; i++)
        has_address |= foreign->fields[i].is_hex && strstr(text, "%s");
    for (const char *at = text; (at = strchr(at, '%'));) {
        at += 1 + strspn(at + 1, "-0123456789.");
        has_address |= at[0] == 'p' && at[1] && strchr("sSfFB", at[1]);
    }
    return !foreign->type_fact && (has_address || strcmp(format->system, "ftrace") == 0);
}

static bool is_modest(const struct foreign_format *format)
{
    const char *text = format->text.data;
    int depth = 0;

    for (size_t i = 0; i < format->stored_count; i++)
        if (format->fields[i].offset + format->fields[i].size > SLACK_BYTES / 2)
            return false;
    for (size_t i = 0; i < format->text.size && depth <= MAX_NESTING; i++) {
        if ((text[i] < ' ' || text[i] > '~') && text[i] >= 0 && text[i] != '\n' && text[i] != '\t')
            return false;
        depth += (text[i] == '(') - (text[i] == ')' && depth);
    }
    return depth <= MAX_NESTING && format->text.size <= MAX_FORMAT_BYTES;
}

static bool is_constant_but_zero(const struct tep_print_arg *argument)
{
    if (!argument)
        return false;
    if (argument->type == TEP_PRINT_TYPE)
        return is_constant_but_zero(argument->typecast.item);
    if (argument->type == TEP_PRINT_OP)
        return (!strcmp(argument->op.op, "*") || !strcmp(argument->op.op, "<<")) &&
               is_constant_but_zero(argument->op.left) && is_constant_but_zero(argument->op.right);
    return argument->type == TEP_PRINT_ATOM && strtoull(argument->atom.atom, NULL, 0);
}

/* libtraceevent divides without looking. */
static bool may_divide_by_zero(const struct tep_print_arg *argument)
{
    switch (argument ? argument->type : TEP_PRINT_NULL) {
    case TEP_PRINT_OP:
        return (strpbrk(argument->op.op, "/%") && !is_constant_but_zero(argument->op.right)) ||
               may_divide_by_zero(argument->op.left) || may_divide_by_zero(argument->op.right);
    case TEP_PRINT_TYPE:
        return may_divide_by_zero(argument->typecast.item);
    case TEP_PRINT_FLAGS:
        return may_divide_by_zero(argument->flags.field);
    case TEP_PRINT_SYMBOL:
        return may_divide_by_zero(argument->symbol.field);
    case TEP_PRINT_INT_ARRAY:
        return may_divide_by_zero(argument->int_array.count);
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
        return may_divide_by_zero(argument->hex.size);
    default:
        return false;
    }
}

static struct tep_event *parse(struct kernel_texts *texts, const struct format *format)
{
    const struct foreign_format *foreign = format->foreign;
    struct tep_event *event = NULL;

    if (!is_modest(foreign) || !start(texts))
        return NULL;
    if (kernel_text_needs_tables(format))
        load_tables(texts);
    /* What fails to parse is still printed, by a plugin or as its fields. */
    tep_parse_format(texts->tep, &event, foreign->text.data, foreign->text.size,
                     foreign->stored_system);
    if (!event || event->id != format->id || tep_find_event(texts->tep, event->id) != event)
        return NULL;
    for (const struct tep_print_arg *argument = event->print_fmt.args; argument;
         argument = argument->next)
        if (may_divide_by_zero(argument))
            return NULL;
    return event;
}

bool kernel_texts_write(struct kernel_texts *texts, struct text *out, const struct event *event)
{
    struct foreign_format *format = event->format->foreign;
    struct trace_seq *sequence = &texts->sequence;

    if (!format->prepared) {
        format->prepared = xzalloc(sizeof *format->prepared);
        format->prepared->next = texts->prepared;
        texts->prepared = format->prepared;
        format->prepared->event = parse(texts, event->format);
    }
    if (!format->prepared->event)
        return false;
    if (event->size > texts->room) {
        free(texts->record);
        texts->record = NULL;
        texts->room = 0;
        texts->record = xzalloc(2 * (size_t)event->size + SLACK_BYTES);
        texts->room = 2 * (size_t)event->size;
    }

    struct tep_record record = {.ts = event->time,
                                .size = (int)event->size,
                                .data = memcpy(texts->record, event->payload, event->size),
                                .cpu = (int)(event_cpu(event) % MAX_STREAMS)};

    trace_seq_reset(sequence);
    tep_print_event(texts->tep, sequence, &record, "%s", TEP_PRINT_INFO);
    memset(texts->record, 0, event->size);
    text_add_bytes(out, sequence->buffer,
                   sequence->len - (sequence->len && sequence->buffer[sequence->len - 1] == '\n'));
    return true;
}

void kernel_texts_destroy(struct kernel_texts *texts)
{
    if (texts && texts->tep) {
        trace_seq_destroy(&texts->sequence);
        tep_unload_plugins(texts->plugins, texts->tep);
        tep_free(texts->tep);
    }
    for (struct kernel_text *each = texts ? texts->prepared : NULL, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    free(texts ? texts->record : NULL);
    free(texts);
}
