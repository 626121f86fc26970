// SPDX-License-Identifier: MIT
#include "tool/analysis/info/description.h"

#include "tool/format/line_parts.h"
#include "tool/format/merged_input.h"
#include "tool/format/retention.h"
#include "tool/output/json.h"
#include "tool/output/width.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define LABEL_WIDTH 11
#define MAX_LISTED 20 /* processes, or programs, in the text */

/* The command that flyrec ran, or else that of the first process. Each word ends with a NUL. */
static void find_command(struct text *words, const struct reader *reader)
{
    const struct event *first =
        catalog_next_definition(&reader->catalog, &process_schema, &(size_t){0});
    struct process_event process;

    metadata_for_each (word, &reader->trace->metadata, META_ARGUMENT)
        text_add_terminated(words, word);
    if (words->length == 0 && first) {
        event_decode(first, &process);
        text_add_bytes(words, process.command.data, process.command.size);
    }
}

static void format_date(char date[static 32], uint64_t realtime_ns)
{
    time_t seconds = (time_t)(realtime_ns / NS_PER_SECOND);
    struct tm parts;

    if (!seconds || !gmtime_r(&seconds, &parts) ||
        !strftime(date, 32, "%Y-%m-%dT%H:%M:%SZ", &parts))
        date[0] = '\0';
}

static uint64_t duration_ns(const struct reader *reader)
{
    const struct metadata *metadata = &reader->trace->metadata;
    uint64_t start = metadata_has(metadata, META_START_NS)
                         ? metadata_number(metadata, META_START_NS)
                         : reader->catalog.first_time;
    uint64_t end = max_u64(metadata_number(metadata, META_END_NS), reader->catalog.last_time);

    return end - min_u64(start, end);
}

static struct text *begin_row(struct printer *printer, const char *label)
{
    text_add(&printer->text, printer->text.length ? "\n" : "");
    printer_colour(printer, COLOUR_HEADING);
    text_printf(&printer->text, "%-*s", LABEL_WIDTH, label);
    printer_colour(printer, COLOUR_NONE);
    return &printer->text;
}

static void print_row(struct printer *printer, const char *label, const char *value)
{
    if (value)
        text_add_name(begin_row(printer, label), value);
}

/* Nothing if the value is empty. */
static void add_labelled(struct text *out, const char *label, struct span value)
{
    text_add(out, *span_string(value) ? label : "");
    text_add_name(out, span_string(value));
}

static void add_command(struct text *out, struct span words)
{
    struct text all = {0};

    text_add_bytes(&all, words.data, words.size);
    text_string(&all);
    for (size_t at = 0; at < all.length; at += strlen(all.data + at) + 1) {
        text_add(out, at ? " " : "");
        text_add_shown_word(out, all.data + at);
    }
    text_free(&all);
}

static void print_process(struct printer *printer, const struct event *event)
{
    struct process_event process;

    event_decode(event, &process);
    render_instance(begin_row(printer, "process"), event);
    text_printf(&printer->text, "%d: ", event->owner.pid);
    add_command(&printer->text, process.command);
}

static void print_device(struct printer *printer, const struct event *event)
{
    struct text *out = begin_row(printer, "device");
    struct device_event device;

    event_decode(event, &device);

    /* An imported profile has only the name. */
    if (!device.platform.size) {
        text_add_name(out, span_string(device.name));
        return;
    }

    char *line = xasprintf("%s (%s); %s; driver %s; %s", span_string(device.name),
                           span_string(device.vendor), span_string(device.platform),
                           span_string(device.driver), span_string(device.version));

    text_add_name(out, line);
    free(line);
    add_labelled(out, "; runtime ", device.runtime);
    add_labelled(out, "; compiler ", device.compiler);
    add_labelled(out, "; firmware ", device.firmware);
    add_labelled(out, "; PCI ", device.pci);
    text_add(out, device.uuid.size ? "; UUID " : "");
    text_add_hex(out, device.uuid, "");
    text_add(out, device.ignored ? "; left out by --device" : "");
}

static void print_program(struct printer *printer, const struct event *event)
{
    struct program_event program;

    event_decode(event, &program);
    text_printf(begin_row(printer, "program"), "%016" PRIx64 ", %" PRIu64 " bytes, from ",
                program.hash, program.bytes);
    text_add_name(&printer->text, span_string(program.origin));
    add_labelled(&printer->text, " ", program.path);
    add_labelled(&printer->text, "; compiler ", program.compiler);
    text_add(&printer->text, program.sha256.size ? "; SHA-256 " : "");
    text_add_hex(&printer->text, program.sha256, "");
}

static const char *mode_of(const struct catalog *catalog)
{
    return catalog->recorded.critical_only ? "CRIT" : "TRACE";
}

/* The transport that trace points really used, whatever was asked for. NULL if there were none. */
static const char *sub_mode_of(const struct catalog *catalog)
{
    struct instrumentation_event outcome;
    unsigned used = 0;
    size_t index = 0;

    for (const struct event *event;
         (event = catalog_next_definition(catalog, &instrumentation_schema, &index));) {
        event_decode(event, &outcome);
        used |= outcome.outcome == INSTRUMENTED ? outcome.transport : 0;
    }
    return used == TRANSPORT_DBUF    ? "DBUF"
           : used == TRANSPORT_COMCH ? "COMCH"
           : used                    ? "DBUF and COMCH"
                                     : NULL;
}

/* The start and end of the period that --delay and --duration chose, in real time. */
static void find_window(uint64_t window[static 2], const struct reader *reader)
{
    uint64_t start = metadata_number(&reader->trace->metadata, META_START_REALTIME_NS),
             lasted = duration_ns(reader);
    const struct settings *settings = &reader->catalog.recorded;

    window[0] = start + min_u64(settings->delay_ns, lasted);
    window[1] =
        start + min_u64(settings->duration_ns ? settings->delay_ns + settings->duration_ns : lasted,
                        lasted);
}

static void print_window(struct printer *printer, const struct reader *reader)
{
    uint64_t window[2];
    char date[32];

    find_window(window, reader);
    for (size_t i = 0; i < 2 && metadata_has(&reader->trace->metadata, META_START_REALTIME_NS);
         i++) {
        format_date(date, window[i]);
        text_printf(i ? &printer->text : begin_row(printer, "window"), "%s%.*s.%03uZ",
                    i ? " to " : "", (int)strcspn(date, "Z"), date,
                    (unsigned)(window[i] % NS_PER_SECOND / NS_PER_MS));
    }
}

static void print_definitions(struct printer *printer, const struct catalog *catalog,
                              const struct event_type *schema,
                              void (*print_one)(struct printer *, const struct event *))
{
    size_t index = 0, count = 0;

    for (const struct event *event; (event = catalog_next_definition(catalog, schema, &index));)
        if (count++ < MAX_LISTED)
            print_one(printer, event);
    if (count > MAX_LISTED)
        text_printf(begin_row(printer, ""), "and %zu more; --json lists them", count - MAX_LISTED);
}

static void print_run(struct printer *printer, const struct reader *reader)
{
    const struct metadata *metadata = &reader->trace->metadata;
    const struct catalog *catalog = &reader->catalog;
    struct text words = {0};
    char date[32];

    find_command(&words, reader);
    add_command(begin_row(printer, "command"), text_span(&words));
    text_free(&words);
    print_row(printer, "directory", metadata_text(metadata, META_DIRECTORY));
    print_row(printer, "host", metadata_text(metadata, META_HOST));
    print_row(printer, "system", metadata_text(metadata, META_SYSTEM));
    print_row(printer, "rank", metadata_next(metadata, META_RANK, NULL));
    if (metadata_number(metadata, META_JOB_SIZE))
        text_printf(&printer->text, " of %" PRIu64, metadata_number(metadata, META_JOB_SIZE));
    print_row(printer, "job", metadata_text(metadata, META_JOB));
    format_date(date, metadata_number(metadata, META_START_REALTIME_NS));
    print_row(printer, "started", *date ? date : NULL);
    print_window(printer, reader);
    text_add_duration(begin_row(printer, "duration"), duration_ns(reader));
    if (metadata_has(metadata, META_EXIT_STATUS) || metadata_has(metadata, META_SIGNAL))
        render_program_end(begin_row(printer, "end"), metadata);
    print_row(printer, "stopped at", metadata_text(metadata, META_STOPPED));
    print_row(printer, "hang",
              metadata_has(metadata, META_HUNG_NS) ? "a launch outlasted --hang" : NULL);
    print_row(printer, "redacted", metadata_has(metadata, META_REDACTED) ? "yes" : NULL);
    print_row(printer, "recovered", metadata_text(metadata, META_RECOVERED_FROM));
    print_row(printer, "flyrec", metadata_text(metadata, META_VERSION));
    print_row(printer, "clock", trace_clock_name(reader->trace));
    print_row(printer, "mode", mode_of(catalog));
    print_row(printer, "sub-mode", sub_mode_of(catalog));
    metadata_for_each (value, metadata, META_CONFIG_FILE)
        print_row(printer, "config", value);
    metadata_for_each (value, metadata, META_CONFIG)
        print_row(printer, "config", value);
    metadata_for_each (value, metadata, META_ENVIRONMENT)
        print_row(printer, "variable", value);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        if (!catalog->recorded.text[setting])
            continue;
        text_printf(begin_row(printer, "setting"), "%s=", setting_variable(setting));
        text_add_name(&printer->text, catalog->recorded.text[setting]);
    }
}

static void print_container(struct printer *printer, const struct reader *reader)
{
    const struct metadata *metadata = &reader->trace->metadata;
    const struct catalog *catalog = &reader->catalog;
    const struct dat_file *file = &reader->trace->file;
    struct merged_input input;

    text_printf(begin_row(printer, "layout"),
                "%s-endian, longs of %u bytes, pages of %u, compression %s",
                file->big_endian ? "big" : "little", file->long_size, file->page_size,
                compression_names[file->compression]);
    print_row(printer, "system", file->uname);
    print_row(printer, "trace-cmd", file->writer);
    print_row(printer, "flyrec", metadata_text(metadata, META_VERSION));
    print_row(printer, "imported", metadata_text(metadata, META_IMPORTED_FROM));
    print_row(printer, "clock", trace_clock_name(reader->trace));
    text_add(&printer->text, file->timing.has_date ? ", shifted to real time" : "");
    if (catalog->events && clock_counts_ticks(trace_clock_name(reader->trace)) &&
        !file->timing.multiplier) {
        text_printf(begin_row(printer, "ticks"), "%" PRIu64 " to %" PRIu64, catalog->first_time,
                    catalog->last_time);
    } else if (catalog->events) {
        text_add_exact_moment(begin_row(printer, "time"), catalog->first_time);
        text_add(&printer->text, " to ");
        text_add_exact_moment(&printer->text, catalog->last_time);
        text_add_duration(begin_row(printer, "duration"), catalog->last_time - catalog->first_time);
    }
    for (const char *cursor = NULL; merged_input_next(metadata, &cursor, &input);)
        render_merged_input(begin_row(printer, "input"), &input);
    for (const struct instance *instance = file->instances + 1;
         instance < file->instances + file->instance_count; instance++) {
        print_row(printer, "instance", instance->name);
        text_printf(&printer->text, ": %zu CPU%s, clock ", instance->extent_count,
                    plural(instance->extent_count));
        text_add_name(&printer->text, instance->clock);
    }
}

static void add_share(struct text *out, uint64_t count, const char *cause)
{
    if (count)
        text_printf(out, ", of which %" PRIu64 " %s", count, cause);
}

static void print_retention(struct printer *printer, const struct metadata *metadata)
{
    uint64_t damaged = metadata_number(metadata, META_DAMAGED_PAGES);
    struct channel_history history;

    add_share(&printer->text, metadata_number(metadata, META_OVERWRITTEN), "overwritten");
    add_share(&printer->text, metadata_number(metadata, META_EVICTED), "evicted");
    add_share(&printer->text, metadata_number(metadata, META_PAST_CAP), "past the size cap");
    if (damaged)
        text_printf(begin_row(printer, "damaged"), "%" PRIu64 " page%s", damaged, plural(damaged));
    for (const char *cursor = NULL; history_next(metadata, &cursor, &history);)
        render_history(begin_row(printer, "channel"), &history);
}

static void print(void *state, struct reader *reader, struct printer *printer)
{
    const struct trace *trace = reader->trace;
    const struct catalog *catalog = &reader->catalog;

    (void)state;
    print_row(printer, "file", trace->path);
    text_add(&printer->text, ", ");
    text_add_size(&printer->text, trace->file.bytes);
    text_printf(&printer->text, ", trace.dat version %u", trace->file.version);
    if (trace->file.flyrec_version)
        text_printf(&printer->text, ", flyrec format %u", trace->file.flyrec_version);
    if (trace_is_recording(trace))
        print_run(printer, reader);
    else
        print_container(printer, reader);
    print_definitions(printer, catalog, &process_schema, print_process);
    print_definitions(printer, catalog, &device_schema, print_device);
    print_definitions(printer, catalog, &program_schema, print_program);
    text_printf(begin_row(printer, "events"), "%" PRIu64 " in %zu stream%s", catalog->events,
                trace->stream_count, plural(trace->stream_count));
    if (trace->has_recording)
        text_printf(&printer->text, ", with %" PRIu64 " call%s", catalog->calls,
                    plural(catalog->calls));
    text_printf(begin_row(printer, "lost"), "%" PRIu64, catalog->lost);
    print_retention(printer, &reader->trace->metadata);
    if (trace->file.overrun)
        text_printf(begin_row(printer, "overrun"), "%" PRIu64 ", by the kernel's statistics",
                    trace->file.overrun);
    text_add_char(&printer->text, '\n');
    width_fold(&printer->text, 0, printer_width(printer), LABEL_WIDTH);
}

static void add_text(struct text *out, const char *key, struct span text)
{
    json_string(out, key, *span_string(text) ? text.data : NULL);
}

static void add_hex(struct text *out, const char *key, struct span bytes)
{
    struct text digits = {0};

    text_add_hex(&digits, bytes, "");
    json_string(out, key, bytes.size ? text_string(&digits) : NULL);
    text_free(&digits);
}

/* Makes a JSON object of the metadata values under `key`, each of which is "NAME=VALUE". */
static void add_pairs(struct text *out, const struct metadata *metadata, enum text_key key,
                      bool are_numbers)
{
    json_open(out, metadata_rows[key].name, '{');
    metadata_for_each (pair, metadata, key) {
        size_t length = strcspn(pair, "=");
        const char *value = pair + length + (pair[length] != '\0');

        text_add(out, out->data[out->length - 1] == '{' ? "" : ",");
        text_add_json(out, pair, length);
        text_add_char(out, ':');
        if (are_numbers)
            text_add_signed(out, strtoll(value, NULL, 10));
        else
            text_add_json(out, value, strlen(value));
    }
    text_add_char(out, '}');
}

static void add_capture(struct text *out, const struct reader *reader)
{
    const struct metadata *metadata = &reader->trace->metadata;
    uint64_t window[2];

    find_window(window, reader);
    json_unsigned(out, "window_start_realtime_ns", window[0]);
    json_unsigned(out, "window_end_realtime_ns", window[1]);
    json_string(out, "mode", mode_of(&reader->catalog));
    json_string(out, "sub_mode", sub_mode_of(&reader->catalog));
    add_pairs(out, metadata, META_CONFIG, true);
    add_pairs(out, metadata, META_ENVIRONMENT, false);
    json_unsigned(out, "evicted", metadata_number(metadata, META_EVICTED));
    json_unsigned(out, "past_cap", metadata_number(metadata, META_PAST_CAP));
    json_bool(out, "redacted", metadata_next(metadata, META_REDACTED, NULL));
}

static void add_definitions(struct text *out, const struct catalog *catalog)
{
    const struct event *event;
    struct process_event process;
    struct device_event device;
    struct program_event program;

    json_open(out, "processes", '[');
    for (size_t i = 0; (event = catalog_next_definition(catalog, &process_schema, &i));) {
        event_decode(event, &process);
        json_open(out, NULL, '{');
        json_signed(out, "pid", event->owner.pid);
        if (*event_instance_name(event))
            json_string(out, "instance", event->instance->name);
        json_signed(out, "parent_pid", process.parent_pid);
        json_strings(out, "command", process.command);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    json_open(out, "devices", '[');
    for (size_t i = 0; (event = catalog_next_definition(catalog, &device_schema, &i));) {
        event_decode(event, &device);
        json_open(out, NULL, '{');
        json_string(out, "name", span_string(device.name));
        json_string(out, "vendor", span_string(device.vendor));
        json_string(out, "version", span_string(device.version));
        json_string(out, "driver", span_string(device.driver));
        json_string(out, "platform", span_string(device.platform));
        add_text(out, "runtime", device.runtime);
        add_text(out, "compiler", device.compiler);
        add_text(out, "firmware", device.firmware);
        add_text(out, "pci", device.pci);
        add_hex(out, "uuid", device.uuid);
        json_bool(out, "ignored", device.ignored);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    json_open(out, "programs", '[');
    for (size_t i = 0; (event = catalog_next_definition(catalog, &program_schema, &i));) {
        event_decode(event, &program);
        json_open(out, NULL, '{');
        json_key(out, "hash");
        text_printf(out, "\"%016" PRIx64 "\"", program.hash);
        json_unsigned(out, "bytes", program.bytes);
        json_string(out, "origin", span_string(program.origin));
        add_text(out, "path", program.path);
        add_text(out, "compiler", program.compiler);
        add_hex(out, "sha256", program.sha256);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_container(struct text *out, const struct reader *reader)
{
    const struct dat_file *file = &reader->trace->file;

    json_unsigned(out, "tracedat_version", file->version);
    json_string(out, "byte_order", file->big_endian ? "big" : "little");
    json_unsigned(out, "long_size", file->long_size);
    json_string(out, "compression", compression_names[file->compression]);
    json_string(out, "uname", file->uname);
    json_unsigned(out, "first_ns", reader->catalog.events ? reader->catalog.first_time : 0);
    json_unsigned(out, "last_ns", reader->catalog.last_time);
    json_unsigned(out, "overrun", file->overrun);
    json_open(out, "instances", '[');
    for (const struct instance *instance = file->instances;
         instance < file->instances + file->instance_count; instance++) {
        json_open(out, NULL, '{');
        json_string(out, "name", instance->name);
        json_string(out, "clock", instance->clock);
        json_unsigned(out, "page_size", instance->page_size);
        json_unsigned(out, "cpus", instance->extent_count);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    merged_inputs_add_json(out, &reader->trace->metadata);
}

static void add_json(void *state, struct reader *reader, struct text *out)
{
    const struct trace *trace = reader->trace;
    const struct metadata *metadata = &reader->trace->metadata;
    const struct catalog *catalog = &reader->catalog;
    static const enum text_key strings[] = {
        META_VERSION,        META_DIRECTORY,   META_HOST,    META_SYSTEM,
        META_RECOVERED_FROM, META_CONFIG_FILE, META_STOPPED, META_JOB};
    static const enum number_key numbers[] = {
        META_RANK,   META_EXIT_STATUS,     META_SIGNAL,  META_START_NS, META_START_REALTIME_NS,
        META_END_NS, META_END_REALTIME_NS, META_HUNG_NS, META_JOB_SIZE};
    struct text words = {0};
    char date[32];

    (void)state;
    json_string(out, "file", trace->path);
    json_unsigned(out, "bytes", trace->file.bytes);
    json_unsigned(out, "format_version", trace->file.flyrec_version);
    find_command(&words, reader);
    json_strings(out, "command", text_span(&words));
    text_free(&words);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        json_string(out, metadata_rows[strings[i]].name, metadata_next(metadata, strings[i], NULL));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (metadata_has(metadata, numbers[i]))
            json_unsigned(out, metadata_rows[numbers[i]].name,
                          metadata_number(metadata, numbers[i]));
        else
            json_string(out, metadata_rows[numbers[i]].name, NULL);
    format_date(date, metadata_number(metadata, META_START_REALTIME_NS));
    json_string(out, "started", date);
    json_unsigned(out, "duration_ns", duration_ns(reader));
    json_string(out, "clock", trace_clock_name(trace));
    add_container(out, reader);
    json_open(out, "settings", '{');
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (catalog->recorded.text[setting])
            json_string(out, setting_variable(setting), catalog->recorded.text[setting]);
    text_add_char(out, '}');
    add_capture(out, reader);
    add_definitions(out, catalog);
    json_unsigned(out, "streams", trace->stream_count);
    json_unsigned(out, "events", catalog->events);
    json_unsigned(out, "calls", catalog->calls);
    json_unsigned(out, "lost", catalog->lost);
    retention_add_json(out, metadata);
    json_bool(out, "whole", !(reader->lacks & LACKS_DAMAGED_PART));
}

const struct analysis description_analysis = {.print = print, .json = add_json};
