// SPDX-License-Identifier: MIT
#include "tool/explain/notebook.h"

#include "tool/format/launch.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

#define SHOWN_VALUES "4"
#define MAX_SUSPECTS 64 /* of each kind: unfinished, and failed */
#define MAX_LAUNCHES 4096

/* Samples are saved until the cases take this much of the disk. A kernel's first has more room. */
#define SAMPLES_BYTES (256u << 20)
#define FIRST_SAMPLES_BYTES (1u << 30)

static uint64_t kernel_key(const char *name, uint64_t program)
{
    return hash_string(hash_number(HASH_START, program), name);
}

struct noted_kernel *notebook_kernel_of(const struct notebook *notebook,
                                        const struct noted_launch *noted)
{
    return map_get(&notebook->kernels,
                   kernel_key(span_string(noted->launch.kernel), noted->program));
}

static void count_launch(struct notebook *notebook, const struct launch_event *launch,
                         uint64_t device_ns)
{
    const struct kernel_signature *signature =
        catalog_signature(&notebook->reader->catalog, launch->signature);
    uint64_t key = signature ? kernel_key(signature->name, signature->program) : 0;
    struct noted_kernel *kernel = map_get(&notebook->kernels, key);

    notebook->launch_count++;
    if (!signature)
        return;
    if (!kernel) {
        map_set(&notebook->kernels, key, kernel = xzalloc(sizeof *kernel));
        *kernel = (struct noted_kernel){.name = signature->name, .program = signature->program};
    }
    kernel->launches++;
    kernel->longest_ns = max_u64(kernel->longest_ns, device_ns);
}

uint64_t notebook_longest_ns(const struct notebook *notebook, const struct event *launch)
{
    const struct kernel_signature *signature =
        catalog_signature(&notebook->reader->catalog, (uint32_t)named_number(launch, "signature"));
    const struct noted_kernel *kernel =
        signature ? map_get(&notebook->kernels, kernel_key(signature->name, signature->program))
                  : NULL;

    return kernel ? kernel->longest_ns : 0;
}

static uint64_t work_key(const struct notebook *notebook, const struct launch_event *launch)
{
    const struct catalog *catalog = &notebook->reader->catalog;
    struct display display = {.asked = &catalog->recorded, .catalog = catalog};
    struct grid grid = launch_grid(launch);
    uint64_t key = hash_number(HASH_START, launch->signature);

    for (size_t axis = 0; axis < COUNT_OF(grid.global); axis++)
        key = hash_number(hash_number(key, grid.global[axis]), grid.local[axis]);
    for (struct launch_argument argument = {0};
         launch_next_argument(&display, launch, &argument);) {
        if (argument.kind == ARGUMENT_MEMORY)
            key = hash_number(key, argument.object.bytes);
        for (size_t i = 0; argument.kind == ARGUMENT_BYTES && i < argument.data.size; i++)
            key = hash_number(key, ((const uint8_t *)argument.data.data)[i]);
    }
    return key;
}

static void remember_end(struct notebook *notebook, const struct launch_event *launch,
                         uint64_t device_ns)
{
    uint64_t key = work_key(notebook, launch);

    if (!notebook->ended)
        notebook->ended = xzalloc(REMEMBERED_LAUNCHES * sizeof *notebook->ended);

    struct ended_launch *ended = &notebook->ended[key % REMEMBERED_LAUNCHES];

    ended->longest_ns = max_u64(ended->key == key ? ended->longest_ns : 0, device_ns);
    ended->key = key;
}

bool notebook_has_seen_end(const struct notebook *notebook, const struct launch_event *launch,
                           uint64_t *longest_ns)
{
    uint64_t key = work_key(notebook, launch);

    if (!notebook->ended || notebook->ended[key % REMEMBERED_LAUNCHES].key != key)
        return false;
    *longest_ns = notebook->ended[key % REMEMBERED_LAUNCHES].longest_ns;
    return true;
}

static struct display display_of(const struct notebook *notebook, struct settings *asked)
{
    struct error ignored;

    settings_init(asked);
    settings_set(asked, SETTING_VALUES, SHOWN_VALUES, &ignored);
    return (struct display){.asked = asked, .catalog = &notebook->reader->catalog};
}

/* The writers are those of now. The texts come later, if the launch turns out to matter. */
static struct noted_launch *note(struct notebook *notebook, const struct event *event)
{
    struct noted_launch *noted = xzalloc(sizeof *noted);
    struct settings asked;
    struct display display = display_of(notebook, &asked);

    noted->event = event_clone(event);
    event_decode(noted->event, &noted->launch);

    const struct kernel_signature *signature =
        catalog_signature(display.catalog, noted->launch.signature);

    noted->program = signature ? signature->program : 0;
    for (struct launch_argument argument = {0};
         launch_next_argument(&display, &noted->launch, &argument);)
        *APPEND(noted->inputs, noted->input_count) =
            (struct noted_input){.writer = last_writer_of(&notebook->writers, event, &argument)};
    map_set(&notebook->launches, noted->launch.command, noted);
    noted->slot = stash_file_find(notebook->stash, noted->launch.command);
    if (noted->slot)
        *APPEND(notebook->waiting, notebook->waiting_count) = noted;
    return noted;
}

static void describe_input(struct noted_input *input, const struct display *display,
                           const struct launch_argument *argument, const struct stash_view *view)
{
    const struct stash_region *region = stash_view_region(view, argument->index);
    const struct object_argument *object = &argument->object;
    const struct parameter *parameter = &argument->parameter;
    bool is_memory = argument->kind == ARGUMENT_MEMORY;
    bool has_values = is_memory && region && region->results[0] == SNAPSHOT_TAKEN;
    struct span data = has_values ? stash_view_contents(view, region, false) : (struct span){0};
    uint64_t start = memory_has_address(object->kind) ? min_u64(object->offset, data.size) : 0;
    struct values_event values = {.total = data.size - start};
    struct text declaration = {0}, value = {0};

    if (has_values)
        values.data = (struct span){(const char *)data.data + start, values.total};
    render_declaration(&declaration, parameter);
    render_argument(&value, display, argument, has_values ? &values : NULL);
    input->name = xstrdup(parameter->name);
    input->declaration = (char *)text_string(&declaration);
    input->value = (char *)text_string(&value);
    input->memory = is_memory ? object->object : OBJECT_NONE;
    input->bytes = is_memory ? object->bytes
                   : argument->kind == ARGUMENT_LOCAL
                       ? load_unsigned(argument->data.data, argument->data.size)
                       : 0;
    input->element_bytes = parameter->element.scalar == SCALAR_UNKNOWN
                               ? parameter->layout.size
                               : element_size(parameter->element);
    input->is_read = parameter_may_read(parameter);
}

static void describe_inputs(const struct notebook *notebook, struct noted_launch *noted,
                            const struct stash_view *view)
{
    struct settings asked;
    struct display display = display_of(notebook, &asked);
    struct launch_argument argument = {0};

    for (size_t i = 0; i < noted->input_count && !noted->inputs[i].name &&
                       launch_next_argument(&display, &noted->launch, &argument);
         i++)
        describe_input(&noted->inputs[i], &display, &argument, view);
}

void notebook_drop_case(struct notebook *notebook, struct noted_launch *noted)
{
    if (!noted->item)
        return;
    case_store_drop(&notebook->capture->cases, noted->item);
    case_store_take(&notebook->capture->cases, noted->item);
    free(noted->path);
    noted->item = NULL;
    noted->path = NULL;
}

static void save(struct notebook *notebook, struct noted_launch *noted)
{
    enum case_outcome outcome = noted->is_unfinished ? OUTCOME_UNFINISHED
                                : noted->failure     ? OUTCOME_FAILED
                                                     : OUTCOME_FINISHED;
    struct stash_view view;

    if (noted->item || !noted->slot || !stash_view_open(&view, notebook->stash, noted->slot))
        return;
    noted->never_began = outcome != OUTCOME_FINISHED && !stash_view_has_inputs(&view);
    noted->was_reached = view.count && !noted->never_began;
    describe_inputs(notebook, noted, &view);
    if (!noted->never_began)
        noted->item =
            stashed_case_save(notebook->capture, notebook->drain, &view, noted->event, outcome);
    if (noted->item)
        noted->path = stashed_case_path(notebook->capture, noted->item);
    /* A launch that was running may have ended meanwhile, and given up its slot. */
    if (stash_state_of(noted->slot, noted->launch.command) == STASH_FREE)
        notebook_drop_case(notebook, noted);
    stash_view_close(&view);
}

static void free_noted(void *given)
{
    struct noted_launch *noted = given;

    for (size_t i = 0; i < noted->input_count; i++) {
        free(noted->inputs[i].name);
        free(noted->inputs[i].declaration);
        free(noted->inputs[i].value);
    }
    free(noted->inputs);
    free(noted->event);
    free(noted->path);
    free(noted);
}

static bool is_suspect(const struct noted_launch *noted)
{
    return noted->is_unfinished || noted->failure || noted->is_origin;
}

static bool has_room_for_sample(const struct notebook *notebook, const struct noted_kernel *kernel)
{
    return kernel && notebook->launches.count < MAX_LAUNCHES &&
           notebook->capture->cases.blobs.bytes <
               (kernel->samples ? SAMPLES_BYTES : FIRST_SAMPLES_BYTES);
}

/* The launch is done with the stash. */
static void settle(struct notebook *notebook, struct noted_launch *noted, bool is_sample)
{
    struct noted_kernel *kernel = notebook_kernel_of(notebook, noted);

    is_sample = is_sample && !noted->is_void && has_room_for_sample(notebook, kernel);
    if (is_sample || is_suspect(noted))
        save(notebook, noted);
    if (is_sample && noted->item) {
        noted->is_sample = true;
        noted->is_spare = noted->slot && noted->slot->sample == SAMPLE_SPARE;
        kernel->samples++;
    }
    if (noted->slot)
        stash_change_tag(noted->slot, stash_tag(noted->launch.command, STASH_KEPT), 0);
    noted->slot = NULL;
    if (is_suspect(noted) || noted->item) {
        describe_inputs(notebook, noted, &(struct stash_view){0});
        return;
    }
    map_set(&notebook->launches, noted->launch.command, NULL);
    free_noted(noted);
}

static void claim(const struct noted_launch *noted)
{
    stash_change_tag(noted->slot, stash_tag(noted->launch.command, STASH_LATEST),
                     stash_tag(noted->launch.command, STASH_KEPT));
}

void notebook_keep_up(struct notebook *notebook)
{
    size_t kept = 0;

    for (size_t i = 0; i < notebook->waiting_count; i++) {
        struct noted_launch *noted = notebook->waiting[i];

        if (is_suspect(noted))
            claim(noted);

        enum stash_state state = stash_state_of(noted->slot, noted->launch.command);

        if (noted->is_unfinished || state == STASH_FILLING || state == STASH_LATEST) {
            notebook->waiting[kept++] = noted;
            continue;
        }
        noted->slot = state == STASH_KEPT ? noted->slot : NULL;
        settle(notebook, noted, noted->slot && noted->slot->sample);
    }
    notebook->waiting_count = kept;
}

/* The process may have died before it heard of the launch's end. */
static bool was_passed(const struct notebook *notebook, const struct noted_launch *noted)
{
    map_for_each (slot, &notebook->launches) {
        const struct noted_launch *later = slot->value;

        if (later->was_reached && later->launch.command > noted->launch.command &&
            later->launch.queue == noted->launch.queue &&
            thread_key(later->event) == thread_key(noted->event) &&
            !(later->launch.flags & (COMMAND_OUT_OF_ORDER | COMMAND_IN_BATCH)))
            return true;
    }
    return false;
}

void notebook_finish(struct notebook *notebook, bool wants_samples)
{
    for (size_t i = 0; i < notebook->waiting_count; i++) {
        struct noted_launch *noted = notebook->waiting[i];

        claim(noted);
        if (stash_state_of(noted->slot, noted->launch.command) == STASH_FREE)
            noted->slot = NULL;
        settle(notebook, noted, wants_samples && !noted->is_unfinished);
    }
    notebook->waiting_count = 0;
    map_for_each (slot, &notebook->launches) {
        struct noted_launch *noted = slot->value;

        if (noted->is_unfinished && was_passed(notebook, noted))
            noted->is_unfinished = false;
    }
}

struct noted_launch *notebook_add_running(struct notebook *notebook, const struct event *event)
{
    struct noted_launch *noted = map_get(&notebook->launches, named_number(event, "command"));

    noted = noted ? noted : note(notebook, event);
    noted->is_unfinished = true;
    save(notebook, noted);
    describe_inputs(notebook, noted, &(struct stash_view){0});
    return noted;
}

static bool is_seen_in(const struct sighting *value, const struct event *event,
                       const struct launch_event *launch)
{
    return value->kernel && !value->is_of_operator && value->launch == launch->number &&
           value->pid == event->owner.pid &&
           strcmp(value->kernel, span_string(launch->kernel)) == 0;
}

static bool is_origin(const struct notebook *notebook, const struct event *event,
                      const struct launch_event *launch)
{
    string_map_for_each (entry, &notebook->flow->origins.by_kernel)
        if (is_seen_in(&((const struct nan_origin *)entry->value)->first.value, event, launch))
            return true;
    return false;
}

/* A launch whose results were read has ended, even if the process died before it could say so. */
static bool has_results(const struct operation *operation)
{
    for (const struct part *part = operation->parts; part; part = part->next)
        if (event_is(&part->event, &digest_schema) &&
            named_number(&part->event, "when") == MOMENT_AFTER &&
            named_number(&part->event, "result") == SNAPSHOT_TAKEN)
            return true;
    return false;
}

static void add_launch(struct notebook *notebook, const struct operation *operation,
                       const struct event *event)
{
    struct complete_event end = operation_end(operation);
    struct launch_event launch;

    event_decode(event, &launch);

    struct noted_launch *noted = map_get(&notebook->launches, launch.command);
    bool is_queued = operation_was_queued(operation);
    bool is_cancelled =
        notebook->has_cancellations && operation_api(operation)->rules.failure_cancels;
    bool has_failed = is_queued && end.status && !is_cancelled && notebook->failed++ < MAX_SUSPECTS;
    bool is_unfinished = operation_awaits_end(operation) && !has_results(operation) &&
                         (noted || notebook->unfinished++ < MAX_SUSPECTS);
    bool is_first = is_origin(notebook, event, &launch);
    struct stash_slot *slot = stash_file_find(notebook->stash, launch.command);

    if (is_queued && !operation->is_covered && !(end.status && is_cancelled))
        count_launch(notebook, &launch, end.device_ns);
    if (!noted && (slot || has_failed || is_unfinished || is_first))
        noted = note(notebook, event);
    if (is_queued)
        last_writers_add_launch(&notebook->writers, &notebook->reader->catalog, event);
    if (end.device_ns && !end.status)
        remember_end(notebook, &launch, end.device_ns);
    if (!noted)
        return;
    if (!is_unfinished)
        notebook_drop_case(notebook, noted);
    noted->is_unfinished = is_unfinished;
    noted->is_origin = is_first;
    noted->failure = has_failed ? end.status : 0;
    noted->is_bystander = end.bystander;
    noted->device_ns = end.device_ns;
    noted->is_void = !is_queued || end.status;
    if (!noted->slot)
        settle(notebook, noted, false);
}

void notebook_add_event(struct notebook *notebook, const struct event *event)
{
    if (event->format->role == FORMAT_CALL_ENTRY &&
        format_has_flag(event->format, CALL_SETS_USER_EVENT))
        notebook->has_cancellations |= (int32_t)named_number(event, "execution_status") < 0;
}

void notebook_add_operation(struct notebook *notebook, const struct operation *operation)
{
    for (const struct part *part = operation->parts; part; part = part->next) {
        if (event_is(&part->event, &launch_schema))
            add_launch(notebook, operation, &part->event);
        else if (!operation->status)
            last_writers_add_event(&notebook->writers, &part->event);
    }
}

struct noted_launch *notebook_find(const struct notebook *notebook, const struct sighting *value)
{
    map_for_each (slot, &notebook->launches) {
        struct noted_launch *noted = slot->value;

        if (is_seen_in(value, noted->event, &noted->launch))
            return noted;
    }
    return NULL;
}

static int by_id(const void *first, const void *second)
{
    const struct noted_launch *a = *(struct noted_launch *const *)first,
                              *b = *(struct noted_launch *const *)second;

    return a->launch.command < b->launch.command ? -1 : 1;
}

struct noted_launch **notebook_sorted(const struct notebook *notebook)
{
    return map_sorted_values(&notebook->launches, by_id);
}

void notebook_keep_only(struct notebook *notebook, const struct noted_launch *kept)
{
    map_for_each (slot, &notebook->launches)
        if (slot->value != kept)
            notebook_drop_case(notebook, slot->value);
}

void notebook_close_cases(struct notebook *notebook)
{
    map_for_each (slot, &notebook->launches) {
        struct noted_launch *noted = slot->value;

        if (noted->item)
            case_store_take(&notebook->capture->cases, noted->item);
        noted->item = NULL;
    }
}

void notebook_free(struct notebook *notebook)
{
    map_free(&notebook->launches, free_noted);
    map_free(&notebook->kernels, free);
    last_writers_free(&notebook->writers);
    free(notebook->waiting);
    free(notebook->ended);
}
