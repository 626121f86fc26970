// SPDX-License-Identifier: MIT
#include "tool/cases/replay/trial.h"

#include "tool/cases/replay/backend.h"
#include "tool/format/values.h"
#include "tool/reader/addresses.h"
#include "util/alloc.h"
#include "util/distribution.h"

#include <inttypes.h>
#include <stdio.h>

struct trial {
    const struct case_folder *folder;
    const struct test_case *test;
    const struct replay_options *options;
    struct verdict *verdict;
    const struct backend *backend;
    void *session;
    struct trial_memory {
        uint8_t *at[2];
        uint8_t *first_run; /* kept only where it is not what was expected */
    } * memory;
    struct relocation {
        struct addresses from;
        struct map to;
    } there, back; /* from the captured addresses to the present ones, and the reverse */
    uint8_t *actual;
    struct text detail;
    bool failed;
};

static void load_contents(struct trial *trial)
{
    const struct test_case *test = trial->test;
    uint64_t largest = 0;
    struct error error;

    trial->memory = xzalloc((test->count + 1) * sizeof *trial->memory);
    for (size_t i = 0; i < test->count; i++) {
        for (size_t when = 0; when < 2; when++) {
            const struct content *content = &test->arguments[i].at[when];

            verdict_enter(trial->verdict, "reading the case");
            if (content_exists(content) &&
                !(trial->memory[i].at[when] = folder_load(trial->folder, content, &error)))
                verdict_conclude(trial->verdict, RESULT_FAIL, "%s: %s", test->arguments[i].name,
                                 error.message);
            largest = max_u64(largest, content->bytes);
        }
    }
    trial->actual = xrealloc(NULL, largest + 1);
}

static void add_move(struct relocation *relocation, uint64_t from, uint64_t to, uint64_t bytes)
{
    addresses_add(&relocation->from, (struct allocation){from, bytes});
    map_set(&relocation->to, from, (void *)to);
}

/* Pointers are aligned words whose values lie in an allocation. Returns whether there were any. */
static bool relocate(const struct relocation *relocation, uint8_t *data, size_t size)
{
    bool any = false;

    for (size_t at = 0; relocation->from.count && at + sizeof(uint64_t) <= size;
         at += sizeof(uint64_t)) {
        uint64_t word = load_unsigned(data + at, sizeof word);
        const struct allocation *target = addresses_find(&relocation->from, word);

        word += target ? (uintptr_t)map_get(&relocation->to, target->address) - target->address : 0;
        memcpy(data + at, &word, sizeof word);
        any |= target != NULL;
    }
    return any;
}

static void refuse_to_guess(const struct trial *trial, size_t index, bool holds_pointers)
{
    const struct case_argument *argument = &trial->test->arguments[index];
    bool is_typed =
        (argument->type && *argument->type) || argument->element.scalar != SCALAR_UNKNOWN;

    if (holds_pointers)
        verdict_conclude(trial->verdict, RESULT_UNSUPPORTED,
                         "the captured addresses could not be had again, and %s seems to hold one",
                         argument->name);
    if (index < trial->test->argument_count && !is_typed &&
        map_get(&trial->there.to, argument->address))
        verdict_conclude(trial->verdict, RESULT_UNSUPPORTED,
                         "the captured addresses could not be had again, and %s only seems to be a "
                         "pointer; --type can say that it is",
                         argument->name);
}

static void set_arguments(struct trial *trial)
{
    const struct test_case *test = trial->test;

    for (size_t i = 0; i < test->count; i++) {
        const struct case_argument *argument = &test->arguments[i];
        uint64_t now =
            argument->kind == CASE_SHARED ? trial->backend->address(trial->session, i) : 0;

        if (now && argument->address && now != argument->address) {
            add_move(&trial->there, argument->address, now, argument->bytes);
            add_move(&trial->back, now, argument->address, argument->bytes);
        }
    }

    for (size_t i = 0; i < test->count; i++) {
        const struct case_argument *argument = &test->arguments[i];
        bool is_own = argument->kind == CASE_VALUE && !test->by_name;
        uint8_t *data = is_own ? (uint8_t *)argument->value.data : trial->memory[i].at[0];
        size_t size = is_own ? argument->value.length : argument->at[0].bytes;
        bool holds_pointers = relocate(&trial->there, data, size);

        if (trial->backend->moves_only_typed_pointers)
            refuse_to_guess(trial, i, holds_pointers);
        if (i < test->argument_count)
            trial->backend->set_argument(trial->session, i, (struct span){data, size});
    }
}

static void report_mismatch(struct trial *trial, const struct case_argument *argument,
                            const struct mismatch *mismatch)
{
    struct verdict *verdict = trial->verdict;

    if (!trial->detail.length) {
        verdict->mismatch = *mismatch;
        snprintf(verdict->argument, sizeof verdict->argument, "%s", argument->name);
    }
    text_add(&trial->detail, trial->detail.length ? "\n" : "");
    if (verdict->runs)
        text_printf(&trial->detail, "run %" PRIu64 ": ", verdict->runs + 1);
    render_mismatch(&trial->detail, argument->name, mismatch, "expected", "got");
}

/* Checks an argument's result. Returns whether it differs from the first run's. */
static bool check_argument(struct trial *trial, size_t index)
{
    const struct case_argument *argument = &trial->test->arguments[index];
    const struct replay_options *options = trial->options;
    struct trial_memory *memory = &trial->memory[index];
    struct comparison comparison = {.element = argument->element,
                                    .tolerance = options->tolerance,
                                    .expected = memory->at[1],
                                    .actual = trial->actual,
                                    .bytes = argument->bytes,
                                    .start = case_start(argument)};

    trial->backend->read(trial->session, index, trial->actual);
    relocate(&trial->back, trial->actual, argument->bytes);
    if (memory->at[1] && !trial->failed) {
        struct mismatch mismatch = compare_values(&comparison);

        if (mismatch.count)
            report_mismatch(trial, argument, &mismatch);
    }
    if (trial->verdict->runs == 0) {
        if (options->repeat > 1 &&
            (!memory->at[1] || memcmp(memory->at[1], trial->actual, argument->bytes) != 0))
            memory->first_run =
                memcpy(xrealloc(NULL, argument->bytes + 1), trial->actual, argument->bytes);
        return false;
    }
    comparison.tolerance = (struct tolerance){0};
    comparison.expected = memory->first_run ? memory->first_run : memory->at[1];
    return compare_values(&comparison).count != 0;
}

static uint64_t run_once(struct trial *trial)
{
    const struct test_case *test = trial->test;
    bool varies = false;

    verdict_enter(trial->verdict, "writing the inputs");
    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]))
            trial->backend->write(trial->session, i, trial->memory[i].at[0]);
    verdict_enter(trial->verdict, "running the kernel");

    uint64_t ns = trial->backend->launch(trial->session);

    verdict_enter(trial->verdict, "comparing the results");
    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]))
            varies |= check_argument(trial, i);
    trial->failed = trial->detail.length != 0;
    trial->verdict->varying_runs += varies;
    trial->verdict->runs++;
    return ns;
}

static bool has_results(const struct test_case *test)
{
    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]) && content_exists(&test->arguments[i].at[1]))
            return true;
    return false;
}

static _Noreturn void conclude(struct trial *trial, const struct program_text *program)
{
    const struct test_case *test = trial->test;
    struct verdict *verdict = trial->verdict;
    struct text *detail = &trial->detail;
    const char *hint = trial->failed && trial->backend->uncaptured_state
                           ? trial->backend->uncaptured_state(program)
                           : NULL;

    if (hint)
        text_printf(detail, "\n%s", hint);
    if (test->by_name && !has_results(test))
        verdict_conclude(verdict, RESULT_UNSUPPORTED, "it has no .out file to compare with");
    if (verdict->varying_runs)
        text_printf(detail,
                    "%sits results vary: %" PRIu64 " of %" PRIu64
                    " later runs differ from the first%s",
                    detail->length ? "\n" : "", verdict->varying_runs, verdict->runs - 1,
                    trial->failed || !has_results(test) ? "" : ", within the tolerance");
    else if (!has_results(test))
        text_printf(detail, "it ran to its end, but nothing was compared: %s",
                    test->outcome == OUTCOME_FINISHED ? "the case has no results"
                    : test->outcome == OUTCOME_FAILED ? "the captured launch failed"
                                                      : "the captured launch never ended");
    verdict_conclude(verdict,
                     trial->failed || (verdict->varying_runs && !has_results(test)) ? RESULT_FAIL
                                                                                    : RESULT_PASS,
                     "%s", text_string(detail));
}

void trial_run(const struct case_folder *folder, struct test_case *test,
               const struct replay_options *options, struct verdict *verdict)
{
    struct trial trial = {.folder = folder,
                          .test = test,
                          .options = options,
                          .verdict = verdict,
                          .backend = backend_of(test)};
    struct distribution times = {0};
    struct program_text program;
    struct error error;

    verdict_enter(verdict, "reading the case");
    if (!program_text_of(&program, folder, test, options, &error))
        verdict_conclude(verdict, RESULT_FAIL, "its program: %s", error.message);
    /*
     * Load the contents before choosing a device, so that damage is reported even with no device.
     */
    if (!test->by_name)
        load_contents(&trial);
    verdict_enter(verdict, "opening the device");
    trial.session = trial.backend->open(test, options, verdict);
    verdict_enter(verdict, "building the program");
    trial.backend->build(trial.session, &program);
    if (!trial.memory)
        load_contents(&trial);
    verdict_enter(verdict, "setting the arguments");
    case_share_storage(test);
    trial.backend->allocate(trial.session);
    set_arguments(&trial);
    while (verdict->runs < options->repeat)
        distribution_add(&times, run_once(&trial));
    verdict->least_ns = distribution_percentile(&times, 0);
    verdict->median_ns = distribution_percentile(&times, 50);
    verdict->most_ns = distribution_percentile(&times, 100);
    conclude(&trial, &program);
}
