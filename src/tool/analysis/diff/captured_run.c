// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/runs.h"

#include "tool/reader/addresses.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void remove_addresses(const struct test_case *test, uint8_t *data, size_t size)
{
    struct addresses addresses = {0};

    for (size_t i = 0; i < test->count; i++)
        if (test->arguments[i].kind == CASE_SHARED)
            addresses_add(&addresses, (struct allocation){test->arguments[i].address,
                                                          test->arguments[i].bytes});
    addresses_remove_from(&addresses, data, size);
    free(addresses.list);
}

static struct span describe(const struct test_case *test, const struct case_argument *argument)
{
    const uint32_t *constants = argument->constants;
    const uint64_t *pixels = argument->pixels;

    if (argument->kind == CASE_VALUE && argument->value.length) {
        uint8_t *value =
            memcpy(xzalloc(argument->value.length), argument->value.data, argument->value.length);

        remove_addresses(test, value, argument->value.length);
        return (struct span){value, argument->value.length};
    }
    if (argument->kind == CASE_IMAGE)
        return string_span(xasprintf("%" PRIu64 "x%" PRIu64 "x%" PRIu64 " %s %s", pixels[0],
                                     pixels[1], pixels[2], constant_name(constants[IMAGE_ORDER]),
                                     constant_name(constants[IMAGE_CHANNEL])));
    if (argument->kind == CASE_SAMPLER)
        return string_span(xasprintf("%snormalized %s %s",
                                     constants[SAMPLER_NORMALIZED] ? "" : "un",
                                     constant_name(constants[SAMPLER_ADDRESSING]),
                                     constant_name(constants[SAMPLER_FILTER])));
    return string_span(NULL);
}

static struct run_argument argument_from(const struct folder_case *entry, size_t index)
{
    static const enum argument_kind kinds[] = {
        [CASE_VALUE] = ARGUMENT_BYTES,   [CASE_NULL] = ARGUMENT_NULL,
        [CASE_LOCAL] = ARGUMENT_LOCAL,   [CASE_SAMPLER] = ARGUMENT_SAMPLER,
        [CASE_OTHER] = ARGUMENT_POINTER, [CASE_BUFFER] = ARGUMENT_MEMORY,
        [CASE_IMAGE] = ARGUMENT_MEMORY,  [CASE_SHARED] = ARGUMENT_MEMORY};
    const struct case_argument *argument = &entry->test.arguments[index];
    struct run_argument to = {
        .name = argument->name,
        .index = (uint32_t)index,
        .kind = kinds[argument->kind],
        .element = argument->element,
        .writable = argument->writable,
        .readable = true,
        .value = describe(&entry->test, argument),
        .bytes = argument->bytes,
        .offset = case_start(argument),
        .memory = case_is_memory(argument) ? run_memory(entry->test.process, argument->memory) : 0,
        .view_offset = argument->kind == CASE_BUFFER ? argument->offset : 0,
        .origin = entry,
    };

    for (size_t when = 0; when < 2; when++) {
        to.at[when].present = true;
        to.at[when].result = content_exists(&argument->at[when]) ? SNAPSHOT_TAKEN : SNAPSHOT_FAILED;
        sscanf(argument->at[when].sha256, "%16" SCNx64, &to.at[when].digest);
    }
    return to;
}

static uint64_t hash_of_code(const struct test_case *test)
{
    uint64_t hash = HASH_START;

    for (size_t i = 0; i < test->unit_count; i++) {
        const struct case_unit *unit = &test->units[i];

        hash =
            hash_string(hash_string(hash, unit->code.sha256), unit->options ? unit->options : "");
        for (size_t j = 0; j < unit->include_count; j++)
            hash = hash_string(hash, unit->includes[j].content.sha256);
    }
    return hash;
}

void captured_run_of(const struct case_folder *folder, struct compared_run *run)
{
    for (const struct folder_case *entry = folder->cases; entry < folder->cases + folder->count;
         entry++) {
        const struct test_case *test = &entry->test;
        if (entry->status != MANIFEST_SOUND)
            continue;

        if (!run->launches.count && test->selection)
            settings_from_text(&run->selection, test->selection);
        run->lacks_start |= test->among_last;
        run->lacks_results |= test->unsupported && (strstr(test->unsupported, TOO_LARGE_REASON) ||
                                                    strstr(test->unsupported, IN_GRAPH_REASON));
        if (test->device)
            run_add_device(run, test->device, test->platform, test->driver);

        struct run_launch *launch = &(struct run_launch){
            .kernel = test->kernel,
            .number = test->launch,
            .lane = run_lane(test->process, test->queue, test->thread),
            .program = hash_of_code(test),
            .site = (uint32_t)(entry - folder->cases) + 1,
            .from_source = test->unit_count && test->units[0].origin == CODE_SOURCE,
            .out_of_order = test->out_of_order,
            .finished = test->outcome == OUTCOME_FINISHED || test->unsupported,
            .may_reach_further = test->doubt != NULL,
            .grid = test->grid,
            .count = test->count,
            .arguments = xzalloc((test->count + 1) * sizeof *launch->arguments),
        };
        for (size_t i = 0; i < test->count; i++)
            launch->arguments[i] = argument_from(entry, i);
        if (test->symbol && test->unsupported && !test->count)
            launch->arguments[launch->count++] =
                (struct run_argument){.name = INDIRECT_NAME,
                                      .kind = ARGUMENT_MEMORY,
                                      .writable = true,
                                      .readable = true,
                                      .element = element_named("", 0),
                                      .at = {{.result = SNAPSHOT_NO_LAYOUT, .present = true},
                                             {.result = SNAPSHOT_NO_LAYOUT, .present = true}}};
        map_set(&run->case_sites, launch->site, test->site);
        run_add_launch(run, launch);
        run_launch_free_parts(launch);
    }
}

struct captured_pair {
    const struct case_argument *arguments[2];
    uint8_t *now[2], *earlier[2]; /* the contents; `earlier`, from before the launch, may be NULL */
    uint64_t unwritten; /* values that differ where neither run is known to have written */
};

static bool is_unchanged(const struct captured_pair *pair, uint64_t offset, size_t size)
{
    for (size_t side = 0; side < 2; side++)
        if (pair->earlier[side] &&
            memcmp(pair->earlier[side] + offset, pair->now[side] + offset, size) != 0)
            return false;
    return true;
}

static bool is_unwritten(const struct captured_pair *pair, uint64_t offset, size_t size)
{
    for (size_t side = 0; side < 2; side++) {
        uint64_t end;

        if (extents_at(&pair->arguments[side]->written, offset, &end) || end < offset + size)
            return false;
    }
    return true;
}

/* What a launch left as it was in both runs is not its result. */
static bool is_excused(void *context, uint64_t offset, size_t size)
{
    struct captured_pair *pair = context;

    if (!is_unchanged(pair, offset, size))
        return false;

    bool unwritten = is_unwritten(pair, offset, size);

    pair->unwritten += unwritten;
    return unwritten || pair->earlier[0];
}

static uint8_t *load(struct capture_comparison *comparer, size_t side,
                     const struct folder_case *entry, const struct content *content)
{
    struct error error;
    uint8_t *data = folder_load(comparer->folders[side], content, &error);

    if (data)
        remove_addresses(&entry->test, data, content->bytes);
    else if (!comparer->problem.message[0])
        error_set(&comparer->problem, "%s/%s: %.800s", comparer->folders[side]->root, entry->path,
                  error.message);
    return data;
}

enum contents_match compare_captured(void *context, const struct run_argument *a,
                                     const struct run_argument *b, enum moment when,
                                     struct mismatch *mismatch)
{
    if (!a->origin || !b->origin)
        return CONTENTS_UNREAD;

    struct capture_comparison *comparer = context;
    const struct folder_case *entries[] = {a->origin, b->origin};
    struct captured_pair pair = {.arguments = {&entries[0]->test.arguments[a->index],
                                               &entries[1]->test.arguments[b->index]}};
    const struct content *contents[] = {&pair.arguments[0]->at[when == MOMENT_AFTER],
                                        &pair.arguments[1]->at[when == MOMENT_AFTER]};
    bool loaded = true;

    if (!content_exists(contents[0]) || !content_exists(contents[1]))
        return CONTENTS_UNREAD;
    if (strcmp(contents[0]->sha256, contents[1]->sha256) == 0)
        return CONTENTS_EQUAL;
    for (size_t side = 0; side < 2; side++) {
        const struct case_argument *argument = pair.arguments[side];

        loaded &= (pair.now[side] = load(comparer, side, entries[side], contents[side])) != NULL;
        if (when == MOMENT_AFTER && content_exists(&pair.arguments[0]->at[0]) &&
            content_exists(&pair.arguments[1]->at[0]))
            loaded &= (pair.earlier[side] =
                           load(comparer, side, entries[side], &argument->at[0])) != NULL;
    }
    if (loaded)
        *mismatch = compare_values(
            &(struct comparison){.element = a->element.scalar ? a->element : b->element,
                                 .tolerance = comparer->tolerance,
                                 .expected = pair.now[0],
                                 .actual = pair.now[1],
                                 .bytes = a->bytes,
                                 .start = a->offset,
                                 .excuses = is_excused,
                                 .context = &pair});
    for (size_t side = 0; side < 2; side++) {
        free(pair.now[side]);
        free(pair.earlier[side]);
    }
    if (!loaded)
        return CONTENTS_UNREAD;
    if (!mismatch->count)
        return pair.unwritten      ? CONTENTS_EQUAL_WHERE_WRITTEN
               : mismatch->excused ? CONTENTS_EQUAL_WHERE_CHANGED
                                   : CONTENTS_EQUAL;
    /* Doubtful cases may hold pointers to memory that was not captured, which differ by run. */
    if (entries[0]->test.doubt && entries[1]->test.doubt && (when == MOMENT_BEFORE || !a->writable))
        return CONTENTS_MAY_DIFFER_IN_POINTERS;
    return (when == MOMENT_AFTER && pair.unwritten) || pair.arguments[0]->guessed ||
                   pair.arguments[1]->guessed
               ? CONTENTS_MAY_DIFFER
               : CONTENTS_DIFFER;
}
