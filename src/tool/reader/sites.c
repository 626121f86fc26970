// SPDX-License-Identifier: MIT
#include "tool/reader/sites.h"

#include "tool/reader/ownership.h"
#include "util/alloc.h"
#include "util/paths.h"

#include <stdlib.h>

#define MAX_DEPTH 2048 /* more than the program records */

/* Past this much memory, the definitions go to the store, and come back when they are asked for. */
#define MAX_BYTES (16u << 20)
#define BYTES_OF_DEFINITION 400 /* about, with its strings */

/* A `site` event: one frame, or a stack of others. */
struct site_definition {
    uint32_t process;
    uint32_t caller;
    uint32_t *stack;
    size_t depth;

    /* Of a frame. Until `is_read`, a native one has only its address. */
    char *module;
    struct text build_id;
    uint64_t modified_ns;
    struct frame *frames; /* several where calls were inlined */
    enum frame_owner *judged;
    size_t frame_count;
    bool is_read;

    struct site site;
    bool is_resolved, is_stored;
};

/* A stack as it is put together. */
struct judged_stack {
    const struct frame **frames;
    enum frame_owner *judged;
    size_t count;
    struct site_definition *innermost;
};

static void add_frame(struct site_definition *definition, const struct site_event *event)
{
    struct frame frame = {.line = (int)event->line, .address = event->address};

    if (*span_string(event->file)) {
        frame.function = xstrdup(span_string(event->function));
        frame.file = xstrdup(span_string(event->file));
        definition->is_read = true;
    } else if (*span_string(event->module) || event->address) {
        frame.module = definition->module = xstrdup(span_string(event->module));
        frame.build_id = &definition->build_id;
        definition->modified_ns = event->modified_ns;
        text_add_bytes(&definition->build_id, event->build_id.data, event->build_id.size);
    } else {
        return;
    }
    frame_describe(&frame);
    *APPEND(definition->frames, definition->frame_count) = frame;
}

static void free_frames(struct site_definition *definition)
{
    for (size_t i = 0; i < definition->frame_count; i++)
        frame_free(&definition->frames[i]);
    free(definition->frames);
    free(definition->judged);
}

static void free_definition(void *data)
{
    struct site_definition *definition = data;

    free_frames(definition);
    free(definition->module);
    free(definition->stack);
    free(definition->site.frames);
    text_free(&definition->build_id);
    free(definition);
}

static size_t bytes_of(const struct site_definition *definition)
{
    return BYTES_OF_DEFINITION + definition->depth * (sizeof(uint32_t) + sizeof(struct frame *));
}

static struct site_definition *define(struct sites *sites, const struct stored_site *site)
{
    struct site_definition *definition = xzalloc(sizeof *definition);
    struct span stack = site->event.frames;

    definition->process = site->process;
    definition->caller = site->event.caller;
    definition->depth = min_u64(stack.size / sizeof(uint32_t), MAX_DEPTH);
    if (definition->depth)
        definition->stack = memcpy(xzalloc(definition->depth * sizeof(uint32_t)), stack.data,
                                   definition->depth * sizeof(uint32_t));
    add_frame(definition, &site->event);
    map_set(&sites->by_id, site->event.site, definition);
    sites->bytes += bytes_of(definition);
    return definition;
}

static struct site_definition *find(struct sites *sites, uint32_t id)
{
    struct site_definition *definition = map_get(&sites->by_id, id);
    struct stored_site stored;

    if (!definition && id && site_store_get(&sites->store, id, &stored)) {
        definition = define(sites, &stored);
        definition->is_stored = true;
    }
    return definition;
}

static bool store(struct sites *sites, uint32_t id, const struct site_definition *definition)
{
    struct site_event event = {
        .site = id,
        .caller = definition->caller,
        .frames = {definition->stack, definition->depth * sizeof *definition->stack}};

    if (definition->module) {
        event.module = string_span(definition->module);
        event.address = definition->frames->address;
        event.build_id = text_span(&definition->build_id);
        event.modified_ns = definition->modified_ns;
    } else if (definition->frame_count) {
        event.function = string_span(definition->frames->function);
        event.file = string_span(definition->frames->file);
        event.line = (uint32_t)definition->frames->line;
    }
    return site_store_put(&sites->store,
                          (struct stored_site){.event = event, .process = definition->process});
}

/* Where the disk has no room, they stay in memory. */
static void store_all(struct sites *sites)
{
    sites->bytes = 0;
    map_for_each (slot, &sites->by_id) {
        struct site_definition *definition = slot->value;

        if (!definition->is_stored && !store(sites, (uint32_t)slot->key, definition))
            return;
        definition->is_stored = true;
    }
    map_free(&sites->by_id, free_definition);
}

void sites_add(struct sites *sites, const struct event *event)
{
    struct stored_site site = {.process = event->owner.process};

    event_decode(event, &site.event);
    if (sites->bytes > MAX_BYTES)
        store_all(sites);
    if (!find(sites, site.event.site))
        define(sites, &site);
}

bool sites_has(struct sites *sites, uint32_t id)
{
    return find(sites, id);
}

static const struct settings *settings_with(const struct sites *sites, enum setting setting)
{
    static const struct settings none;

    return sites->given && sites->given->text[setting] ? sites->given
           : sites->recorded                           ? sites->recorded
                                                       : &none;
}

static const char *own_paths(const struct sites *sites)
{
    return settings_with(sites, SETTING_OWN)->text[SETTING_OWN];
}

/* Only frames that have been read are ever shown, so nothing points to those that this replaces. */
static void read_symbols(struct sites *sites, struct site_definition *definition)
{
    if (definition->is_read || !definition->frame_count)
        return;

    const char *problem;
    size_t count;
    struct frame call = definition->frames[0];
    struct frame *frames =
        symbols_resolve(&sites->symbols, call, definition->modified_ns, &count, &problem);

    free_frames(definition);
    definition->frames = frames;
    definition->frame_count = count;
    definition->judged = NULL;
    definition->is_read = true;
    if (problem)
        string_map_set(&sites->problems, definition->module, (void *)problem);
}

/* Reading the symbols of a large library takes long, so that is done only where it can matter. */
static void judge(struct sites *sites, struct site_definition *definition, bool reads_all)
{
    if (definition->judged || !definition->frame_count)
        return;
    if (definition->module &&
        (reads_all || module_may_be_own(definition->module, own_paths(sites))))
        read_symbols(sites, definition);
    definition->judged = xzalloc(definition->frame_count * sizeof *definition->judged);
    for (size_t i = 0; i < definition->frame_count; i++)
        definition->judged[i] = ownership_of(&definition->frames[i], own_paths(sites));
}

/* The definition of a stack's frame at that depth. Release 0.1.0 wrote a chain of callers. */
static struct site_definition *frame_at(struct sites *sites, struct site_definition *top,
                                        size_t depth, const struct site_definition *previous)
{
    if (top->depth)
        return find(sites, top->stack[depth]);
    return !depth ? top : previous && previous->caller ? find(sites, previous->caller) : NULL;
}

static bool is_named(const struct frame *frame, const char *symbol)
{
    return frame->symbol && strcmp(frame->symbol, symbol) == 0;
}

/* The C library's frames below main() or a thread's function are the same in every stack. */
static bool is_start_up(const struct frame *frame)
{
    return is_named(frame, "_start") ||
           (frame->module && strncmp(path_name(frame->module), "libc.so", strlen("libc.so")) == 0);
}

static struct judged_stack gather(struct sites *sites, struct site_definition *top, bool reads_all)
{
    struct judged_stack stack = {0};
    struct site_definition *each = NULL;

    for (size_t depth = 0; depth < (top->depth ? top->depth : MAX_DEPTH); depth++) {
        each = frame_at(sites, top, depth, each);
        if (!each && !top->depth)
            break;
        if (each)
            judge(sites, each, reads_all);
        if (!stack.count)
            stack.innermost = each;
        for (size_t i = 0; each && i < each->frame_count; i++) {
            stack.judged = grow_array(stack.judged, stack.count, sizeof *stack.judged);
            stack.judged[stack.count] = each->judged[i];
            *APPEND(stack.frames, stack.count) = &each->frames[i];
        }
        if (stack.count && is_named(stack.frames[stack.count - 1], "main"))
            break;
    }
    while (stack.count > 1 && is_start_up(stack.frames[stack.count - 1]))
        stack.count--;
    ownership_review_stack(stack.frames, stack.judged, stack.count);
    return stack;
}

static size_t surest_frame(const struct judged_stack *stack)
{
    size_t best = 0;

    for (size_t i = 1; i < stack->count; i++)
        if (stack->judged[i] > stack->judged[best])
            best = i;
    return best;
}

static void resolve(struct sites *sites, struct site_definition *definition)
{
    struct site *site = &definition->site;
    bool is_whole = settings_with(sites, SETTING_STACKS)->stacks;
    struct judged_stack stack = gather(sites, definition, is_whole);
    size_t best = surest_frame(&stack);

    /* With nothing better, the site is the direct caller, whose library must be read after all. */
    if (stack.count && !stack.judged[best] && !stack.innermost->is_read) {
        read_symbols(sites, stack.innermost);
        free(stack.frames);
        free(stack.judged);
        stack = gather(sites, definition, is_whole);
        best = surest_frame(&stack);
    }
    *site = (struct site){.frames = stack.frames, .is_whole = is_whole, .stack_key = HASH_START};
    if (stack.count) {
        site->frame = stack.frames[best];
        site->text = site->frame->text;
        site->calling_module = stack.frames[0]->module;
    }
    for (size_t i = 0; i < stack.count; i++) {
        if (!is_whole && i != best && (i < best || stack.judged[i] < OWNED_WITHOUT_LINE))
            continue;
        site->stack_key = hash_number(site->stack_key, frame_key(stack.frames[i]));
        site->frames[site->frame_count++] = stack.frames[i];
    }
    site->key = is_whole || !site->frame ? site->stack_key : frame_key(site->frame);
    definition->is_resolved = true;
    free(stack.judged);
}

const struct site *sites_resolve(struct sites *sites, uint32_t id)
{
    struct site_definition *definition = find(sites, id);

    if (definition && !definition->is_resolved)
        resolve(sites, definition);
    return definition && definition->site.frame ? &definition->site : NULL;
}

uint64_t sites_key(struct sites *sites, uint32_t id)
{
    const struct site *site = sites_resolve(sites, id);

    return site ? site->key : hash_number(HASH_START, id);
}

void sites_forget_orphans(struct sites *sites, const struct map *processes, uint32_t older_than)
{
    struct map kept = {0};

    map_for_each (slot, &sites->by_id) {
        struct site_definition *definition = slot->value;

        if (slot->key < older_than && !map_get(processes, definition->process))
            continue;
        map_set(&kept, slot->key, definition);
        /* A forked child's stacks have frames that its parent defined. */
        for (size_t i = 0; i < definition->depth; i++)
            map_set(&kept, definition->stack[i], map_get(&sites->by_id, definition->stack[i]));
    }
    map_for_each (slot, &sites->by_id) {
        struct site_definition *definition = slot->value;

        if (!map_get(&kept, slot->key)) {
            sites->bytes -= min_u64(sites->bytes, bytes_of(definition));
            free_definition(definition);
            continue;
        }
        /* It may point to frames that are gone. */
        free(definition->site.frames);
        definition->site = (struct site){0};
        definition->is_resolved = false;
    }
    map_free(&sites->by_id, NULL);
    sites->by_id = kept;
}

void sites_free(struct sites *sites)
{
    map_free(&sites->by_id, free_definition);
    site_store_free(&sites->store);
    symbols_free(&sites->symbols);
    string_map_free(&sites->problems, NULL);
}
