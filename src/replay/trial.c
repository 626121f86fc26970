// SPDX-License-Identifier: MIT
#include "replay/trial.h"

#include "model/addresses.h"
#include "model/distribution.h"
#include "render/values.h"
#include "replay/opencl/session.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct trial {
    const struct case_folder *folder;
    struct session session;
    struct trial_memory {
        uint8_t *at[2];
        uint8_t *first_run; /* kept only where it is not what was expected */
    } * memory;
    struct relocation {
        struct addresses from;
        struct map to;
    } there, back; /* from the captured addresses of SVM to the present ones, and the reverse */
    uint8_t *actual;
    struct text detail;
    bool failed;
};

static void load_contents(struct trial *trial)
{
    const struct test_case *test = trial->session.test;
    uint64_t largest = 0;
    struct error error;

    trial->memory = xzalloc((test->count + 1) * sizeof *trial->memory);
    for (size_t i = 0; i < test->count; i++) {
        for (size_t when = 0; when < 2; when++) {
            const struct content *content = &test->arguments[i].at[when];

            verdict_enter(trial->session.verdict, "reading the case");
            if (content_exists(content) &&
                !(trial->memory[i].at[when] = folder_load(trial->folder, content, &error)))
                verdict_conclude(trial->session.verdict, RESULT_FAIL, "%s: %s",
                                 test->arguments[i].name, error.message);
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

/* Pointers into SVM are aligned words whose values lie in it. */
static void relocate(const struct relocation *relocation, uint8_t *data, size_t size)
{
    for (size_t at = 0; relocation->from.count && at + sizeof(uint64_t) <= size;
         at += sizeof(uint64_t)) {
        uint64_t word = load_unsigned(data + at, sizeof word);
        const struct allocation *target = addresses_find(&relocation->from, word);

        word += target ? (uintptr_t)map_get(&relocation->to, target->address) - target->address : 0;
        memcpy(data + at, &word, sizeof word);
    }
}

static void set_arguments(struct trial *trial)
{
    const struct test_case *test = trial->session.test;

    for (size_t i = 0; i < test->count; i++) {
        const struct case_argument *argument = &test->arguments[i];

        if (argument->kind == CASE_SHARED && argument->address) {
            add_move(&trial->there, argument->address, (uintptr_t)trial->session.memory[i],
                     argument->bytes);
            add_move(&trial->back, (uintptr_t)trial->session.memory[i], argument->address,
                     argument->bytes);
        }
    }

    for (size_t i = 0; i < test->count; i++) {
        const struct case_argument *argument = &test->arguments[i];
        bool is_own = argument->kind == CASE_VALUE && !test->by_name;
        uint8_t *data = is_own ? (uint8_t *)argument->value.data : trial->memory[i].at[0];
        size_t size = is_own ? argument->value.length : argument->at[0].bytes;

        relocate(&trial->there, data, size);
        if (i < test->argument_count)
            session_set_argument(&trial->session, i, (struct span){data, size});
    }
}

static void report_mismatch(struct trial *trial, const struct case_argument *argument,
                            const struct mismatch *mismatch)
{
    struct verdict *verdict = trial->session.verdict;

    if (!trial->detail.length) {
        verdict->mismatch = *mismatch;
        snprintf(verdict->argument, sizeof verdict->argument, "%s", argument->name);
    }
    text_add(&trial->detail, trial->detail.length ? "\n" : "");
    if (verdict->runs)
        text_printf(&trial->detail, "run %" PRIu64 ": ", verdict->runs + 1);
    render_mismatch(&trial->detail, argument->name, mismatch, "expected", "got");
}

/* Returns whether it differs from what the first run gave. */
static bool check_argument(struct trial *trial, size_t index)
{
    const struct case_argument *argument = &trial->session.test->arguments[index];
    const struct replay_options *options = trial->session.options;
    struct trial_memory *memory = &trial->memory[index];
    struct comparison comparison = {argument->element, options->tolerance, memory->at[1],
                                    trial->actual,     argument->bytes,    case_start(argument)};

    session_read(&trial->session, index, trial->actual);
    relocate(&trial->back, trial->actual, argument->bytes);
    if (memory->at[1] && !trial->failed) {
        struct mismatch mismatch = compare_values(&comparison);

        if (mismatch.count)
            report_mismatch(trial, argument, &mismatch);
    }
    if (trial->session.verdict->runs == 0) {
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
    struct session *session = &trial->session;
    const struct test_case *test = session->test;
    bool varies = false;

    verdict_enter(session->verdict, "writing the inputs");
    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]))
            session_write(session, i, trial->memory[i].at[0]);
    verdict_enter(session->verdict, "running the kernel");

    uint64_t ns = session_launch(session);

    verdict_enter(session->verdict, "comparing the results");
    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]))
            varies |= check_argument(trial, i);
    trial->failed = trial->detail.length != 0;
    session->verdict->varying_runs += varies;
    session->verdict->runs++;
    return ns;
}

static bool has_results(const struct test_case *test)
{
    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]) && content_exists(&test->arguments[i].at[1]))
            return true;
    return false;
}

static _Noreturn void conclude(struct trial *trial)
{
    const struct test_case *test = trial->session.test;
    struct verdict *verdict = trial->session.verdict;
    struct text *detail = &trial->detail;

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
    struct trial trial = {folder, {test, options, verdict}};
    struct distribution times = {0};
    struct program_text program;
    struct error error;

    verdict_enter(verdict, "reading the case");
    if (!program_text_of(&program, folder, test, options, &error))
        verdict_conclude(verdict, RESULT_FAIL, "its program: %s", error.message);
    /* Damage shows on any device, and so before one is chosen. */
    if (!test->by_name)
        load_contents(&trial);
    verdict_enter(verdict, "opening the device");
    session_open_device(&trial.session);
    verdict_enter(verdict, "building the program");
    session_build(&trial.session, &program);
    if (!trial.memory)
        load_contents(&trial);
    verdict_enter(verdict, "setting the arguments");
    case_share_storage(test);
    session_allocate(&trial.session);
    set_arguments(&trial);
    while (verdict->runs < options->repeat)
        distribution_add(&times, run_once(&trial));
    verdict->least_ns = distribution_percentile(&times, 0);
    verdict->median_ns = distribution_percentile(&times, 50);
    verdict->most_ns = distribution_percentile(&times, 100);
    conclude(&trial);
}
