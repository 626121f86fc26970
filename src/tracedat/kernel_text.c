// SPDX-License-Identifier: MIT
#include "tracedat/kernel_text.h"

#include "shared/base/affix.h"
#include "tracedat/kernel_plan.h"
#include "tracedat/text_cache.h"
#include "tracedat/trial_parser.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_NESTING 200

bool kernel_texts_keep_child;

struct kernel_text {
    struct guarded_event
        guarded;              /* its `event` is NULL if libtraceevent must not print the format */
    struct kernel_plan *plan; /* or NULL */
    bool is_cached;
    struct kernel_text *next;
};

struct kernel_texts {
    struct dat_file *file;
    struct tep_handle *tep;
    struct tep_plugin_list *plugins;
    struct print_guard guard;
    struct trial_parser trial;
    bool has_tables;
    struct trace_seq sequence;
    struct kernel_text *prepared;
    struct text_cache cache;
    uint8_t *record;        /* a copy of the record being printed, followed by zeros */
    size_t record_capacity; /* without RECORD_PADDING_BYTES */
};

static void stop_library(void *block)
{
    struct kernel_texts *texts = block;

    if (!texts->tep)
        return;
    trial_parser_stop(&texts->trial);
    trace_seq_destroy(&texts->sequence);
    tep_unload_plugins(texts->plugins, texts->tep);
    tep_free(texts->tep);
}

struct kernel_texts *kernel_texts_create(struct dat_file *file)
{
    struct kernel_texts *texts = xzalloc(sizeof *texts);

    texts->file = file;
    alloc_set_finalizer(texts, stop_library);
    return texts;
}

static bool start_library(struct kernel_texts *texts)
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
    /* Until the first look-up, libtraceevent stores every task name that a plugin repeats to it. */
    tep_register_comm(texts->tep, "init", 1);
    tep_data_comm_from_pid(texts->tep, 1);
    texts->plugins = tep_load_plugins(texts->tep);
    trace_seq_init(&texts->sequence);
    if (!print_guard_start(&texts->guard, texts->tep))
        out_of_memory();
    return true;
}

/* Lines of `0xADDRESS : "FORMAT"` */
static void add_strings(struct kernel_texts *texts, char *rest)
{
    for (char *line, *end; (line = strsep(&rest, "\n"));) {
        uint64_t address = strtoull(line, &end, 16);

        if (!starts_with(end, " : \"") || strlen(end + 4) < 2)
            continue;

        /* libtraceevent strips a final `\n"` without checking that the string is that long. */
        char longer[] = {end[4], '\\', 'n', '"', '\0'};
        char *string = strlen(end + 4) > 2 ? end + 4 : longer;
        size_t length = strlen(string);

        tep_register_print_string(texts->tep, string == longer ? longer : end + 3, address);
        string[length - (ends_with(string, "\\n\"") ? 3 : ends_with(string, "\""))] = '\0';
        print_guard_add_string(&texts->guard, address, string);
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
            add_strings(texts, (char *)text_string(&body) + 4);
    }
    texts->has_tables = true;
    text_free(&body);
}

const char *kernel_texts_symbol(struct kernel_texts *texts, uint64_t address)
{
    if (!start_library(texts))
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

/* libtraceevent's parser recurses, and its tokeniser stops at control characters. */
static bool is_within_limits(struct span format)
{
    const char *text = format.data;
    int depth = 0;

    for (size_t i = 0; i < format.size && depth <= MAX_NESTING; i++) {
        if ((text[i] < ' ' || text[i] > '~') && text[i] >= 0 && text[i] != '\n' && text[i] != '\t')
            return false;
        depth += (text[i] == '(') - (text[i] == ')' && depth);
    }
    return depth <= MAX_NESTING && format.size <= TRIAL_MAX_BYTES;
}

static void note_damaged_format(struct kernel_texts *texts, const struct format *format)
{
    struct error error;

    file_blame(texts->file, texts->file->sections[ID_EVENT_FORMATS].offset, &error,
               "libtraceevent cannot follow the format of %.100s, so its fields are shown",
               format->name);
    file_note(texts->file, &error);
}

static void parse(struct kernel_texts *texts, const struct format *format,
                  struct guarded_event *guarded)
{
    const char *system = format->foreign->stored_system;
    struct span text = format->foreign->text;
    const char *print = strstr(text.data, PRINT_MARK);
    enum trial_result result = trial_parse(&texts->trial, texts->tep, &texts->guard, system, text);
    struct tep_event *event = NULL;

    /* A missing `print fmt` fails safely, and gives the same text: "[FAILED TO PARSE]" and fields.
     */
    if (result == TRIAL_BAD_PRINT && print) {
        text.size = (size_t)(print + 1 - (const char *)text.data);
        result = trial_parse(&texts->trial, texts->tep, &texts->guard, system, text);
    }
    if (!kernel_texts_keep_child)
        trial_parser_stop(&texts->trial);
    if (result == TRIAL_SAFE)
        tep_parse_format(texts->tep, &event, text.data, text.size, system);
    else if (result != TRIAL_UNUSABLE)
        note_damaged_format(texts, format);
    if (!event || !print_guard_add_event(&texts->guard, event, text, guarded) ||
        event->id != format->id || tep_find_event(texts->tep, event->id) != event)
        guarded->event = NULL;
}

/*
 * Scheduler events and stack traces repeat byte for byte, and their plugins keep no state, so their
 * texts can be cached. Some other plugins do keep state.
 */
static bool tends_to_recur(const struct format *format)
{
    return format->foreign->named[0].name ||
           (strcmp(format->system, "ftrace") == 0 && strcmp(format->name, "kernel_stack") == 0);
}

static void prepare(struct kernel_texts *texts, const struct format *format)
{
    struct kernel_text *prepared = format->foreign->prepared = xzalloc(sizeof *prepared);

    prepared->is_cached = tends_to_recur(format);
    prepared->next = texts->prepared;
    texts->prepared = prepared;
    if (!is_within_limits(format->foreign->text) || !start_library(texts))
        return;
    parse(texts, format, &prepared->guarded);
    if (!prepared->guarded.event)
        return;
    prepared->plan = kernel_plan_make(prepared->guarded.event);
    if (kernel_text_needs_tables(format))
        load_tables(texts);
}

static bool write_by_library(struct kernel_texts *texts, struct text *out,
                             const struct event *event)
{
    const struct trace_seq *sequence = &texts->sequence;

    if (!event->format->foreign->prepared)
        prepare(texts, event->format);

    struct kernel_text *prepared = event->format->foreign->prepared;

    if (!prepared->guarded.event)
        return false;
    if (event->size > texts->record_capacity) {
        free(texts->record);
        texts->record_capacity = max_u64(2 * (size_t)event->size, PAGE_BYTES);
        texts->record = xzalloc(texts->record_capacity + RECORD_PADDING_BYTES);
    }

    struct tep_record record = {.ts = event->time,
                                .size = (int)event->size,
                                .data = memcpy(texts->record, event->payload, event->size),
                                .cpu = (int)(event_cpu(event) % MAX_STREAMS)};
    enum print_outcome outcome =
        print_guarded(&texts->guard, &prepared->guarded, &record, &texts->sequence);

    memset(texts->record, 0, event->size);
    if (outcome == PRINT_DAMAGED) {
        prepared->guarded.event = NULL;
        note_damaged_format(texts, event->format);
    }
    if (outcome != PRINT_DONE)
        return false;
    if (prepared->is_cached)
        text_cache_keep(&texts->cache, (struct span){event->payload, event->size},
                        (struct span){sequence->buffer, sequence->len});
    text_add_bytes(out, sequence->buffer, sequence->len);
    return true;
}

static bool write_quickly(struct kernel_texts *texts, struct text *out, const struct event *event)
{
    const struct kernel_text *prepared = event->format->foreign->prepared;
    struct span record = {event->payload, event->size};

    if (!prepared || !prepared->guarded.event)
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
    for (struct kernel_text *each = texts->prepared, *next; each; each = next) {
        next = each->next;
        kernel_plan_free(each->plan);
        free(each);
    }
    stop_library(texts);
    print_guard_free(&texts->guard);
    text_cache_free(&texts->cache);
    free(texts->record);
    free(texts);
}
