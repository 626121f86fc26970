// SPDX-License-Identifier: MIT
#include "tracedat/kernel_text.h"

#include "tracedat/kernel_plan.h"
#include "tracedat/text_cache.h"
#include "util/alloc.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <traceevent/event-parse.h>

/* libtraceevent recurses over a `print fmt`. */
#define MAX_FORMAT_BYTES (64u << 10)
#define MAX_NESTING 200
/* It believes lengths and offsets, so it gets a copy of each record with zeros behind it. */
#define SLACK_BYTES (256u << 10)

struct kernel_text {
    struct tep_event *event;  /* NULL if it is not to be used */
    struct kernel_plan *plan; /* or NULL */
    bool is_cached;
    struct kernel_text *next;
};

struct kernel_texts {
    struct dat_file *file;
    struct tep_handle *tep;
    struct tep_plugin_list *plugins;
    bool has_tables;
    struct trace_seq sequence;
    struct kernel_text *prepared;
    struct text_cache cache;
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
    /* Until a name has been looked up, it keeps each one that a plugin tells it, however often. */
    tep_register_comm(texts->tep, "init", 1);
    tep_data_comm_from_pid(texts->tep, 1);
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
        if (!file_load_section(texts->file, id, &body, &error))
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
    return !foreign->type_metadata && (has_address || strcmp(format->system, "ftrace") == 0);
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

/* While it is set, the thread is inside libtraceevent. */
static __thread sigjmp_buf *escape;

static void on_fault(int number)
{
    if (escape)
        siglongjmp(*escape, number);
    signal(number, SIG_DFL);
    raise(number);
}

void kernel_texts_survive_faults(void)
{
    const struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};

    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
}

/* NULL if libtraceevent cannot have it. What fails to parse is still printed, as its fields. */
static struct tep_event *parse(struct kernel_texts *texts, const struct format *format)
{
    const struct foreign_format *foreign = format->foreign;
    struct tep_event *event = NULL;

    tep_parse_format(texts->tep, &event, foreign->text.data, foreign->text.size,
                     foreign->stored_system);
    return event && event->id == format->id && tep_find_event(texts->tep, event->id) == event
               ? event
               : NULL;
}

/* Leaves the text in `sequence`, if the format can be parsed. Returns a fault's signal, or 0. */
static __attribute__((noinline)) int print(struct kernel_texts *texts, const struct event *event,
                                           bool is_first)
{
    struct kernel_text *prepared = event->format->foreign->prepared;
    struct tep_record record = {.ts = event->time,
                                .size = (int)event->size,
                                .data = memcpy(texts->record, event->payload, event->size),
                                .cpu = (int)(event_cpu(event) % MAX_STREAMS)};
    sigjmp_buf here;
    int fault = sigsetjmp(here, 0);

    if (!fault) {
        escape = &here;
        if (is_first && (prepared->event = parse(texts, event->format)))
            prepared->plan = kernel_plan_make(prepared->event);
        trace_seq_reset(&texts->sequence);
        if (prepared->event)
            tep_print_event(texts->tep, &texts->sequence, &record, "%s", TEP_PRINT_INFO);
    }
    escape = NULL;
    memset(texts->record, 0, event->size);
    return fault;
}

/*
 * The same threads wake and follow each other, from the same stacks. The plugins that print these
 * go by the record alone, which is not so of all.
 */
static bool tends_to_recur(const struct format *format)
{
    return format->foreign->named[0].name ||
           (strcmp(format->system, "ftrace") == 0 && strcmp(format->name, "kernel_stack") == 0);
}

/* Returns whether libtraceevent may be given the format. */
static bool prepare(struct kernel_texts *texts, const struct format *format)
{
    struct kernel_text *prepared = format->foreign->prepared = xzalloc(sizeof *prepared);

    prepared->is_cached = tends_to_recur(format);
    prepared->next = texts->prepared;
    texts->prepared = prepared;
    if (!is_modest(format->foreign) || !start(texts))
        return false;
    if (kernel_text_needs_tables(format))
        load_tables(texts);
    return true;
}

static bool write_by_library(struct kernel_texts *texts, struct text *out,
                             const struct event *event)
{
    const struct foreign_format *format = event->format->foreign;
    const struct trace_seq *sequence = &texts->sequence;
    bool is_first = !format->prepared;
    struct error error;

    if (is_first ? !prepare(texts, event->format) : !format->prepared->event)
        return false;
    if (event->size > texts->room) {
        free(texts->record);
        texts->record = xzalloc((texts->room = 2 * (size_t)event->size) + SLACK_BYTES);
    }

    int fault = print(texts, event, is_first);

    /* A sound format may divide by a field that is 0. */
    if (fault == SIGSEGV) {
        format->prepared->event = NULL;
        file_blame(texts->file, texts->file->sections[ID_EVENT_FORMATS].offset, &error,
                   "libtraceevent cannot follow the format of %.100s, so its fields are shown",
                   event->format->name);
        file_note(texts->file, &error);
    }
    if (fault || !format->prepared->event)
        return false;
    if (format->prepared->is_cached)
        text_cache_keep(&texts->cache, (struct span){event->payload, event->size},
                        (struct span){sequence->buffer, sequence->len});
    text_add_bytes(out, sequence->buffer, sequence->len);
    return true;
}

static bool write_quickly(struct kernel_texts *texts, struct text *out, const struct event *event)
{
    const struct kernel_text *prepared = event->format->foreign->prepared;
    struct span record = {event->payload, event->size};

    if (!prepared || !prepared->event)
        return false;
    if (prepared->plan)
        return kernel_plan_write(prepared->plan, out, record);
    return prepared->is_cached && text_cache_write(&texts->cache, out, record);
}

bool kernel_texts_write(struct kernel_texts *texts, struct text *out, const struct event *event)
{
    size_t start = out->length;

    if (!write_quickly(texts, out, event) && !write_by_library(texts, out, event))
        return false;
    out->length -= out->length > start && out->data[out->length - 1] == '\n';
    return true;
}

void kernel_texts_destroy(struct kernel_texts *texts)
{
    if (texts && texts->tep) {
        text_cache_free(&texts->cache);
        trace_seq_destroy(&texts->sequence);
        tep_unload_plugins(texts->plugins, texts->tep);
        tep_free(texts->tep);
    }
    for (struct kernel_text *each = texts ? texts->prepared : NULL, *next; each; each = next) {
        next = each->next;
        kernel_plan_free(each->plan);
        free(each);
    }
    free(texts ? texts->record : NULL);
    free(texts);
}
