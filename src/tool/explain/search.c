// SPDX-License-Identifier: MIT
#include "tool/explain/search.h"

#include "shared/base/affix.h"
#include "tool/run/signals.h"
#include "util/alloc.h"
#include "util/paths.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <sched.h>
#include <stdlib.h>

#define MAX_JOBS 4
#define POLL_MS 5
#define SLOW_SAMPLE_NS NS_PER_SECOND /* of a kernel that takes this long, one sample is enough */
#define RUNS_OF_A_SAMPLE 4 /* a replay may run it more than once, and on a busier machine */
#define LEAST_CHECK_NS (250 * NS_PER_MS)
#define MOST_CHECK_SHARE 8                   /* of the budget, for one case */
#define LEAST_TIMEOUT_NS (5 * NS_PER_SECOND) /* for the checker, which also has to build */
#define SAMPLES_IN_A_JOB 8
#define OVERTIME_NS (10 * NS_PER_SECOND)

/* A kernel's samples: the spare ones last, and otherwise in the order of the run. */
struct kernel_samples {
    const struct noted_kernel *kernel;
    struct noted_launch **list;
    size_t count;
    size_t given; /* to the checker */
    bool is_guarded, is_checked;
    bool has_answer; /* from the checker */
    char *problem;   /* why one was not replayed */
};

struct sample_set {
    struct fault_search *search;
    struct kernel_samples **kernels; /* in the order of their first launches */
    size_t count;
    size_t turn;
    struct map checked; /* the launches that the checker has answered for */
    struct map by_kernel;
    struct string_map by_file;
    uint64_t device_ns;
};

static struct kernel_samples *samples_of(struct sample_set *set, const struct noted_kernel *kernel)
{
    struct kernel_samples *samples = map_get(&set->by_kernel, (uintptr_t)kernel);

    if (samples)
        return samples;
    samples = *APPEND(set->kernels, set->count) = xzalloc(sizeof *samples);
    samples->kernel = kernel;
    map_set(&set->by_kernel, (uintptr_t)kernel, samples);
    return samples;
}

static int spare_ones_last(const void *first, const void *second)
{
    const struct noted_launch *a = *(struct noted_launch *const *)first,
                              *b = *(struct noted_launch *const *)second;

    if (a->is_spare != b->is_spare)
        return a->is_spare ? 1 : -1;
    return a->launch.command < b->launch.command ? -1 : 1;
}

static void gather(struct sample_set *set)
{
    struct notebook *notebook = &set->search->run->notebook;
    struct noted_launch **all = notebook_sorted(notebook);

    for (size_t i = 0; i < notebook->launches.count; i++) {
        struct noted_launch *noted = all[i];
        struct kernel_samples *samples =
            noted->is_sample ? samples_of(set, notebook_kernel_of(notebook, noted)) : NULL;

        if (!samples || (samples->count && noted->device_ns > SLOW_SAMPLE_NS)) {
            notebook_drop_case(notebook, noted);
            continue;
        }
        *APPEND(samples->list, samples->count) = noted;
        string_map_set(&set->by_file, path_name(noted->path), noted);
        set->device_ns += noted->device_ns;
    }
    for (size_t i = 0; i < set->count; i++) {
        struct kernel_samples *samples = set->kernels[i];

        samples->list[samples->count - 1]->is_spare = false;
        qsort(samples->list, samples->count, sizeof(void *), spare_ones_last);
    }
    free(all);
}

/* Healthy programs compute such values, and throw them away. NaNs were judged in the run. */
static bool is_doubt(json_object *result)
{
    return replayed_failure_is(result, "division") ||
           replayed_failure_is(result, "uninitialized") || replayed_failure_is(result, "crash");
}

static void keep_earlier(struct noted_launch **kept, json_object **kept_result,
                         struct noted_launch *noted, json_object *result)
{
    if (*kept && (*kept)->launch.command <= noted->launch.command)
        return;
    json_object_put(*kept_result);
    *kept = noted;
    *kept_result = json_object_get(result);
}

/* A probe of the device overflows on purpose, but does not divide by zero. */
static bool refutes_probe(const struct nan_answer *nan, const struct noted_launch *noted,
                          json_object *result)
{
    const struct nan_origin *origin = nan && nan->origin_count ? nan->origins[0] : NULL;
    const char *operation = replayed_string(result, "operation");

    return origin && origin_hint(origin) == HINT_MAY_PROBE &&
           origin->first.value.launch == noted->launch.number &&
           strcmp(origin->first.value.kernel, span_string(noted->launch.kernel)) == 0 &&
           replayed_failure_is(result, "nan") &&
           (ends_with(operation, " / 0") || ends_with(operation, " / -0"));
}

static void judge(struct fault_search *search, struct noted_launch *noted, json_object *result)
{
    json_object *others = replayed_member(result, "also");

    search->probe_divides |= refutes_probe(search->run->nan, noted, result);
    if (replayed_fault(result))
        keep_earlier(&search->culprit, &search->finding, noted, result);
    for (size_t i = 0; i <= replayed_count(others); i++) {
        json_object *each = i ? replayed_item(others, i - 1) : result;

        if (is_doubt(each))
            keep_earlier(&search->doubted, &search->doubt, noted, each);
    }
}

static void count(struct search_coverage *coverage, bool *has_kernel)
{
    coverage->launches++;
    coverage->kernels += !*has_kernel;
    *has_kernel = true;
}

static void keep_first(char **kept, const char *text)
{
    if (!*kept && *text)
        *kept = xasprintf("%.*s", (int)strcspn(text, "\n"), text);
}

static void count_guarded(struct sample_set *set, struct kernel_samples *samples,
                          json_object *result)
{
    bool has_ended =
        !replayed_failure_is(result, "crash") && !replayed_failure_is(result, "timeout");

    if (has_ended && !*replayed_problem(result))
        count(&set->search->guarded, &samples->is_guarded);
    else
        keep_first(&samples->problem, replayed_string(result, "detail"));
}

static void count_checked(struct fault_search *search, struct kernel_samples *samples,
                          json_object *result)
{
    json_object *checker = replayed_member(result, "checker");
    int64_t groups = replayed_number(checker, "work_groups_run");

    keep_first(&search->checker, replayed_string(checker, "name"));
    keep_first(&search->checker_problem, replayed_problem(result));
    if (!samples || !groups)
        return;
    count(&search->checked, &samples->is_checked);
    /* The checker counts a work-group that it has stopped in a long loop. */
    search->groups_checked += (uint64_t)groups - (replayed_member(result, "endless") != NULL);
    search->groups += (uint64_t)replayed_number(checker, "work_groups");
}

/* Launches are selected by number, and those of several processes may have the same. */
static bool is_recount(struct sample_set *set, struct noted_launch *noted)
{
    bool is_again = map_get(&set->checked, (uintptr_t)noted);

    if (noted)
        map_set(&set->checked, (uintptr_t)noted, noted);
    return is_again;
}

static void take_results(struct sample_set *set, struct errand *errand, bool is_checker)
{
    struct fault_search *search = set->search;
    json_object *cases = replays_finish(errand);

    for (size_t i = 0; i < replayed_count(cases); i++) {
        json_object *result = replayed_item(cases, i);
        struct noted_launch *noted =
            string_map_get(&set->by_file, path_name(replayed_string(result, "path")));
        struct kernel_samples *samples =
            noted ? samples_of(set, notebook_kernel_of(&search->run->notebook, noted)) : NULL;

        if (noted)
            judge(search, noted, result);
        if (is_checker)
            count_checked(search, is_recount(set, noted) ? NULL : samples, result);
        else if (samples)
            count_guarded(set, samples, result);
        for (size_t k = 0; !is_checker && !samples && k < set->count; k++)
            keep_first(&set->kernels[k]->problem, replayed_problem(result));
    }
    json_object_put(cases);
}

static void replay_with_guards(struct sample_set *set)
{
    struct fault_search *search = set->search;
    uint64_t running_ns = RUNS_OF_A_SAMPLE * set->device_ns;
    struct errand errand;

    observation_say(search->run, "replaying %zu launch%s of %zu kernel%s with guard zones",
                    set->by_file.count, set->by_file.count == 1 ? "" : "es", set->count,
                    plural(set->count));
    replays_start(&errand, &(struct replay_request){
                               .path = search->run->capture.cases.blobs.dataset,
                               .timeout_ns = REPLAY_BUILD_NS + running_ns,
                               .limit_ns = 2 * REPLAY_BUILD_NS + running_ns + search->budget_ns});
    search->was_interrupted = !replays_await(&errand);
    take_results(set, &errand, false);
}

static size_t jobs_at_once(void)
{
    cpu_set_t usable;

    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? min_u64(CPU_COUNT(&usable), MAX_JOBS)
                                                             : 1;
}

/* The kernels take turns. NULL if none has a sample left that is worth giving to the checker. */
static struct kernel_samples *next_kernel(struct sample_set *set)
{
    for (size_t tried = 0; tried < set->count; tried++) {
        struct kernel_samples *samples = set->kernels[set->turn++ % set->count];

        /* What kept the checker from the first sample would keep it from the others. */
        if (samples->given < samples->count && (!samples->has_answer || samples->is_checked))
            return samples;
    }
    return NULL;
}

/* A kernel's first sample is a job of its own, and the others go a few at a time. */
static void start_job(const struct sample_set *set, struct errand *errand,
                      struct kernel_samples *samples, uint64_t case_ns, uint64_t left_ns)
{
    size_t first = samples->given;
    size_t count = first ? min_u64(samples->count - first, SAMPLES_IN_A_JOB) : 1;
    struct replay_request request = {.path = samples->list[0]->path,
                                     .checker_ns = case_ns,
                                     .timeout_ns = max_u64(3 * case_ns, LEAST_TIMEOUT_NS),
                                     .limit_ns = left_ns + OVERTIME_NS};
    struct text launches = {0};

    if (first) {
        for (size_t i = 0; i < count; i++)
            text_printf(&launches, "%s%" PRIu64, i ? "," : "",
                        samples->list[first + i]->launch.number);
        request.path = set->search->run->capture.cases.blobs.dataset;
        request.kernel = samples->kernel->name;
        request.launches = text_string(&launches);
        request.checker_ns = min_u64(case_ns, left_ns / (count + 1) + 1);
    }
    samples->given += count;
    replays_start(errand, &request);
    text_free(&launches);
}

static void replay_under_checker(struct sample_set *set)
{
    struct fault_search *search = set->search;
    size_t jobs = jobs_at_once(), running = 0;
    bool has_more = true;
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + search->budget_ns;
    uint64_t case_ns = max_u64(
        min_u64(search->budget_ns * jobs / (2 * set->count), search->budget_ns / MOST_CHECK_SHARE),
        LEAST_CHECK_NS);
    struct errand errands[MAX_JOBS] = {0};
    struct kernel_samples *of[MAX_JOBS] = {0};

    observation_say(search->run, "running them under the checker, for races and invalid accesses");
    for (size_t i = 0; running || has_more; i = (i + 1) % jobs) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);

        search->was_interrupted |= signals_take_stop_request();
        if (search->was_interrupted)
            errand_stop(&errands[i]);
        if (search->was_interrupted || search->culprit || now >= deadline)
            has_more = false;
        if (of[i] && !errand_poll(&errands[i], POLL_MS)) {
            take_results(set, &errands[i], true);
            of[i]->has_answer = true;
            of[i] = NULL;
            running--;
        } else if (!of[i] && has_more) {
            of[i] = next_kernel(set);
            has_more = of[i];
            running += has_more;
            if (of[i])
                start_job(set, &errands[i], of[i], case_ns, deadline - now);
        }
    }
}

static void list_unreplayed(struct sample_set *set)
{
    struct fault_search *search = set->search;

    map_for_each (slot, &search->run->notebook.kernels) {
        const struct noted_kernel *kernel = slot->value;
        const struct kernel_samples *samples = map_get(&set->by_kernel, (uintptr_t)kernel);

        if (!samples || (!samples->is_guarded && !samples->is_checked))
            caveats_add(&search->unreplayed, kernel->name,
                        samples ? samples->list[0]->launch.number : 1, "the accesses",
                        samples && samples->problem ? samples->problem : NOT_KEPT_REASON);
    }
}

void fault_search_run(struct fault_search *search)
{
    struct sample_set set = {.search = search};

    gather(&set);
    if (set.count)
        replay_with_guards(&set);
    if (set.count && search->budget_ns && !search->culprit && !search->was_interrupted)
        replay_under_checker(&set);
    list_unreplayed(&set);
    for (size_t i = 0; i < set.count; i++) {
        free(set.kernels[i]->list);
        free(set.kernels[i]->problem);
    }
    free(set.kernels);
    map_free(&set.by_kernel, free);
    map_free(&set.checked, NULL);
    string_map_free(&set.by_file, NULL);
}

void fault_search_free(struct fault_search *search)
{
    json_object_put(search->finding);
    json_object_put(search->doubt);
    free(search->checker);
    free(search->checker_problem);
    caveats_free(&search->unreplayed);
}
