// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/run.h"

#include "shared/settings/selection.h"
#include "util/alloc.h"

#include <stdlib.h>

/* The launch, its arguments, and their values, without the pointers that lead to those. */
static struct text pack(const struct run_launch *launch)
{
    struct text packed = {0};
    struct run_launch head = *launch;

    head.arguments = NULL;
    text_add_bytes(&packed, &head, sizeof head);
    for (size_t i = 0; i < launch->count; i++) {
        struct run_argument argument = launch->arguments[i];

        argument.value.data = NULL;
        text_add_bytes(&packed, &argument, sizeof argument);
    }
    for (size_t i = 0; i < launch->count; i++)
        text_add_bytes(&packed, launch->arguments[i].value.data, launch->arguments[i].value.size);
    return packed;
}

void run_add_launch(struct compared_run *run, const struct run_launch *launch)
{
    struct text packed = pack(launch);

    records_add(&run->launches, text_span(&packed));
    text_free(&packed);
}

static void free_revision(void *packed)
{
    text_free(packed);
    free(packed);
}

void run_revise_launch(struct compared_run *run, size_t index, const struct run_launch *launch)
{
    struct text *packed = map_get(&run->revised, index);

    if (packed)
        text_free(packed);
    else
        map_set(&run->revised, index, packed = xzalloc(sizeof *packed));
    *packed = pack(launch);
}

void run_launch_free_parts(struct run_launch *launch)
{
    for (size_t i = 0; i < launch->count; i++)
        free((void *)launch->arguments[i].value.data);
    free(launch->arguments);
}

static struct span packed_launch(struct compared_run *run, size_t index)
{
    const struct text *revised = map_get(&run->revised, index);

    return revised ? text_span(revised) : records_get(&run->launches, index);
}

struct run_launch *run_load_launch(struct compared_run *run, size_t index)
{
    struct span packed = packed_launch(run, index);
    struct run_launch *launch = memcpy(xrealloc(NULL, packed.size), packed.data, packed.size);

    launch->arguments = (struct run_argument *)(launch + 1);

    const char *value = (const char *)(launch->arguments + launch->count);

    for (size_t i = 0; i < launch->count; value += launch->arguments[i++].value.size)
        launch->arguments[i].value.data = launch->arguments[i].value.size ? value : NULL;
    return launch;
}

const struct run_launch *run_peek_launch(struct compared_run *run, size_t index)
{
    return packed_launch(run, index).data;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void run_add_device(struct compared_run *run, const char *name, const char *platform,
                    const char *driver)
{
    char *device = xasprintf("%s (%s, driver %s)", name, platform && *platform ? platform : "?",
                             driver && *driver ? driver : "?");

    for (size_t i = 0; i < run->device_count; i++) {
        if (strcmp(run->devices[i], device) == 0) {
            free(device);
            return;
        }
    }
    *APPEND(run->devices, run->device_count) = device;
    qsort(run->devices, run->device_count, sizeof *run->devices, by_text);
}

bool runs_differ_in_devices(const struct compared_run runs[static 2])
{
    if (runs[0].device_count != runs[1].device_count)
        return runs[0].device_count && runs[1].device_count;
    for (size_t i = 0; i < runs[0].device_count; i++)
        if (strcmp(runs[0].devices[i], runs[1].devices[i]) != 0)
            return true;
    return false;
}

const struct site *run_site(const struct compared_run *run, uint32_t id)
{
    return run->sites ? sites_resolve(run->sites, id) : map_get(&run->case_sites, id);
}

void run_free(struct compared_run *run)
{
    for (size_t i = 0; i < run->device_count; i++)
        free(run->devices[i]);
    free(run->devices);
    free(run->left_out);
    map_free(&run->revised, free_revision);
    map_free(&run->case_sites, NULL);
    records_free(&run->launches);
    records_free(&run->transfers);
}

#define WORD_BITS (8 * sizeof(uintptr_t))

/* The launches of one kernel in a run. */
struct launch_numbers {
    struct map words; /* a bit for each number */
    uint64_t highest;
};

static void free_numbers(void *numbers)
{
    map_free(&((struct launch_numbers *)numbers)->words, NULL);
    free(numbers);
}

static uintptr_t word_of(const struct launch_numbers *numbers, uint64_t number)
{
    return numbers ? (uintptr_t)map_get(&numbers->words, number / WORD_BITS) : 0;
}

static void index_launches(struct compared_run *run, struct string_map *kernels)
{
    for (size_t i = 0; i < run->launches.count; i++) {
        const struct run_launch *launch = run_peek_launch(run, i);
        struct launch_numbers *numbers = string_map_get(kernels, launch->kernel);
        uintptr_t bit = (uintptr_t)1 << launch->number % WORD_BITS;

        if (!numbers)
            string_map_set(kernels, launch->kernel, numbers = xzalloc(sizeof *numbers));
        map_set(&numbers->words, launch->number / WORD_BITS,
                (void *)(word_of(numbers, launch->number) | bit));
        numbers->highest = max_u64(numbers->highest, launch->number);
    }
}

static size_t trim(struct compared_run *run, const struct compared_run *other,
                   const struct string_map *others)
{
    bool other_has_begun = !other->lacks_start;
    size_t removed = 0;

    run->left_out = xzalloc(run->launches.count + 1);
    for (size_t i = 0; i < run->launches.count; i++) {
        const struct run_launch *launch = run_peek_launch(run, i);
        const struct launch_numbers *numbers = string_map_get(others, launch->kernel);
        bool is_shared = word_of(numbers, launch->number) >> launch->number % WORD_BITS & 1;

        other_has_begun |= is_shared;
        run->left_out[i] =
            !is_shared &&
            (!other_has_begun || launch->number <= (numbers ? numbers->highest : 0) ||
             !selection_has_launch(&other->selection, launch->kernel, launch->number));
        removed += run->left_out[i];
    }
    return removed;
}

void runs_keep_overlap(struct compared_run runs[static 2], size_t removed[static 2])
{
    for (size_t side = 0; side < 2; side++) {
        struct string_map kernels = {0};

        index_launches(&runs[!side], &kernels);
        removed[side] = trim(&runs[side], &runs[!side], &kernels);
        string_map_free(&kernels, free_numbers);
    }
}
