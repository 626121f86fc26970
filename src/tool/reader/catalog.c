// SPDX-License-Identifier: MIT
#include "tool/reader/catalog.h"

#include "shared/settings/selection.h"
#include "tool/reader/names.h"
#include "tracedat/device_format.h"
#include "tracedat/point_format.h"
#include "util/alloc.h"
#include "util/text.h"

#include <stdlib.h>

void catalog_init(struct catalog *catalog)
{
    *catalog = (struct catalog){.first_time = UINT64_MAX, .device_api = DEFAULT_API};
    settings_init(&catalog->recorded);
}

static void add_signature(struct catalog *catalog, const struct event *event)
{
    struct signature_event defined;

    event_decode(event, &defined);
    if (catalog_signature(catalog, defined.signature))
        return;

    struct kernel_signature *signature = xzalloc(sizeof *signature);

    signature->name = xstrdup(span_string(defined.kernel));
    signature->symbol = defined.symbol.size ? xstrdup(span_string(defined.symbol)) : NULL;
    signature->program = hash_number(defined.program, defined.options);
    signature->code = defined.program;
    signature->text = xstrdup(span_string(defined.parameters));
    signature->count = parameters_count(signature->text);
    signature->parameters = xzalloc(parameters_size(signature->text));
    parameters_parse(signature->text, signature->parameters);
    map_set(&catalog->signatures, defined.signature, signature);
    if (!string_map_get(&catalog->names_met, signature->name)) {
        string_map_set(&catalog->names_met, signature->name, signature->name);
        kernel_short_name(signature->name); /* names are given in the order of definition */
        *APPEND(catalog->kernel_names, catalog->kernel_count) = signature->name;
    }
}

struct event *event_clone(const struct event *event)
{
    struct event *copy = xzalloc(sizeof *copy + event_copy_size(event));

    event_copy(copy, event, copy + 1);
    return copy;
}

/* Returns false for a repeat: several processes may define the same device or program. */
static bool keep_definition(struct catalog *catalog, const struct event *event)
{
    size_t common = sizeof(struct common_fields);
    struct text fields = {0};

    text_add_bytes(&fields, &event->format->id, sizeof event->format->id);
    text_add_bytes(&fields, event->payload + common, event->size - common);

    struct span key = {fields.data, fields.length};
    bool is_new = !string_map_get_bytes(&catalog->definitions_met, key);

    if (is_new && catalog->definition_count < CATALOG_MAX_DEFINITIONS) {
        struct event *copy = event_clone(event);

        string_map_set_bytes(&catalog->definitions_met, key, copy);
        *APPEND(catalog->definitions, catalog->definition_count) = copy;
    }
    text_free(&fields);
    return is_new;
}

struct file_settings {
    struct settings settings;
    char text[]; /* `settings` points into this */
};

const struct settings *catalog_settings_of(const struct catalog *catalog, const struct event *event)
{
    return event->instance ? map_get(&catalog->settings_by_instance, event->instance->index) : NULL;
}

static void add_file_settings(struct catalog *catalog, uint32_t instance, const char *text)
{
    struct file_settings *file = xzalloc(sizeof *file + strlen(text) + 1);

    settings_init(&file->settings);
    settings_from_text(&file->settings, memcpy(file->text, text, strlen(text)));
    map_set(&catalog->settings_by_instance, instance, file);
}

/* Returns whether the event only announces a visit of -p to a process that is known already. */
static bool note_visit(struct catalog *catalog, const struct process_event *process)
{
    char *text = xstrdup(span_string(process->settings));
    struct process_event known;
    struct settings settings;
    bool is_known = false;

    settings_init(&settings);
    settings_from_text(&settings, text);
    for (size_t i = 0; settings.attached && !is_known &&
                       catalog_decode_next(catalog, &process_schema, &i, &known);)
        is_known = known.process == process->process;
    catalog->was_narrowed |=
        is_known && (selection_leaves_calls_out(&settings) || settings_have_window(&settings));
    free(text);
    return is_known;
}

static void add_process(struct catalog *catalog, const struct event *event)
{
    struct process_event process;

    event_decode(event, &process);
    if (*event_instance_name(event) && !catalog_settings_of(catalog, event))
        add_file_settings(catalog, event->instance->index, span_string(process.settings));
    /* A process repeats its definitions before a ring overwrites them, so count it once. */
    if (!note_visit(catalog, &process) && keep_definition(catalog, event) &&
        catalog->processes++ == 0) {
        catalog->recorded_text = xstrdup(span_string(process.settings));
        settings_from_text(&catalog->recorded, catalog->recorded_text);
    }
}

static void add_program(struct catalog *catalog, const struct event *event)
{
    struct program_event program;

    event_decode(event, &program);
    catalog->has_image |= strcmp(span_string(program.origin), ORIGIN_IMAGE) == 0;
    if (strcmp(span_string(program.origin), "binary") == 0)
        map_set(&catalog->binaries, program.hash, catalog);
    keep_definition(catalog, event);
}

static void add_device(struct catalog *catalog, const struct event *event)
{
    if (catalog->device_api == DEFAULT_API)
        catalog->device_api = event_api(event);
    keep_definition(catalog, event);
}

static void add_untraced(struct catalog *catalog, const struct event *event)
{
    struct untraced_event untraced;

    event_decode(event, &untraced);
    if (!catalog->untraced)
        catalog->untraced = xstrdup(span_string(untraced.function));
    keep_definition(catalog, event);
}

static void add_exit(struct catalog *catalog, const struct event *event)
{
    int64_t status = exit_status(event->format, event->payload);
    const struct api *api = event->format->api;

    catalog->called[api->id] = true;
    if (status && status == api->statuses.no_platform)
        catalog->no_platform = api;
    if (status &&
        (status == api->statuses.no_driver || format_has_flag(event->format, CALL_STARTS_API))) {
        catalog->not_started = api;
        catalog->start_status = status;
    }
}

void catalog_define(struct catalog *catalog, const struct event *event)
{
    if (event_is(event, &signature_schema))
        add_signature(catalog, event);
    else if (event_is(event, &process_schema))
        add_process(catalog, event);
    else if (event_is(event, &program_schema))
        add_program(catalog, event);
    else if (event_is(event, &device_schema))
        add_device(catalog, event);
    else if (event_is(event, &instrumentation_schema) || event_is(event, &unread_python_schema))
        keep_definition(catalog, event);
    else if (event_is(event, &untraced_schema))
        add_untraced(catalog, event);
}

static void add_warning(struct catalog *catalog, const struct event *event)
{
    struct warning_event warning;

    event_decode(event, &warning);
    if (strncmp(span_string(warning.message), WHOLE_GRAPH_NOTICE, strlen(WHOLE_GRAPH_NOTICE)) ==
            0 &&
        !catalog->whole_graphs++)
        catalog->whole_graph = xstrdup(span_string(warning.message));
}

void catalog_feed(struct catalog *catalog, const struct event *event)
{
    catalog->events++;
    catalog->lost += event->lost;
    if (event->lost && event_is_from_device(event))
        catalog->device_lost += event->lost;
    else if (event->lost && event_is_from_system(event))
        catalog->system_lost += event->lost;
    catalog->first_time = min_u64(catalog->first_time, event->time);
    catalog->last_time = max_u64(catalog->last_time, event->time);
    if (event->format->role == FORMAT_CALL_ENTRY)
        catalog->calls++;
    else if (event->format->role == FORMAT_CALL_EXIT)
        add_exit(catalog, event);
    else if (format_is_device_point(event->format) || event_is(event, &device_record_schema))
        catalog->device_points++;
    else if (event_is_from_system(event))
        catalog->system_events++;
    else if (event_is_message(event))
        catalog->messages++;
    else if (event_is(event, &launch_schema))
        catalog->launches++;
    else if (event_is(event, &operator_schema))
        catalog->operators++;
    else if (event_is_offload(event))
        catalog->offloads++;
    else if (event_is(event, &fault_schema) && !catalog->fault)
        catalog->fault = event_clone(event);
    else if (event_is(event, &warning_schema))
        add_warning(catalog, event);
    else
        catalog_define(catalog, event);
}

const struct event *catalog_next_definition(const struct catalog *catalog,
                                            const struct event_type *schema, size_t *index)
{
    while (*index < catalog->definition_count)
        if (event_is(catalog->definitions[(*index)++], schema))
            return catalog->definitions[*index - 1];
    return NULL;
}

bool catalog_decode_next(const struct catalog *catalog, const struct event_type *schema,
                         size_t *index, void *decoded)
{
    const struct event *event = catalog_next_definition(catalog, schema, index);

    if (event)
        event_decode(event, decoded);
    return event;
}

const struct kernel_signature *catalog_signature(const struct catalog *catalog, uint32_t id)
{
    return map_get(&catalog->signatures, id);
}

static void free_signature(void *data)
{
    struct kernel_signature *signature = data;

    free(signature->name);
    free(signature->symbol);
    free(signature->text);
    free(signature->parameters);
    free(signature);
}

void catalog_free(struct catalog *catalog)
{
    map_free(&catalog->signatures, free_signature);
    string_map_free(&catalog->names_met, NULL);
    map_free(&catalog->binaries, NULL);
    map_free(&catalog->settings_by_instance, free);
    string_map_free(&catalog->definitions_met, free);
    free(catalog->fault);
    free(catalog->whole_graph);
    free(catalog->untraced);
    free(catalog->kernel_names);
    free(catalog->definitions);
    free(catalog->recorded_text);
}
