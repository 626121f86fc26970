// SPDX-License-Identifier: MIT
#include "tool/cases/replay/reduce/oracle.h"

#include "tool/cases/replay/isolate.h"
#include "tool/cases/replay/judge.h"
#include "tool/cases/replay/sanitize.h"
#include "util/alloc.h"
#include "util/io.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LEAST_PATIENCE_NS NS_PER_SECOND

static const struct oracle *current_oracle; /* for the replayers */

/* A replayer outlasts many candidates, so it reads each from the disk. */
static struct test_case *read_candidate(struct case_folder *candidate, const char *root,
                                        struct verdict *verdict)
{
    struct error error;

    /* What the kernel and its compiler print would come once for each run. */
    silence_output();
    verdict_enter(verdict, "reading the case", FAILURE_DAMAGED);
    if (!folder_open(candidate, root, &error) || candidate->cases->status != MANIFEST_SOUND)
        verdict_conclude(verdict, RESULT_FAIL, "the reduced case cannot be read");
    return &candidate->cases->test;
}

static void judge_candidate(const struct case_folder *folder, struct test_case *stale,
                            const struct replay_options *options, struct verdict *verdict)
{
    struct case_folder candidate;

    (void)stale;
    judge_case(&candidate, read_candidate(&candidate, folder->root, verdict), options, verdict);
    folder_close(&candidate);
}

/* Runs the candidate as a reference, which passes if its results can be relied on. */
static void collect_results(const struct case_folder *folder, struct test_case *stale,
                            const struct replay_options *options, struct verdict *verdict)
{
    const struct oracle *oracle = current_oracle;
    struct case_folder candidate;
    struct test_case *read = read_candidate(&candidate, folder->root, verdict), test = *read;
    uint8_t *out = oracle->results;
    struct trial trial;

    (void)stale;
    for (size_t i = 0; i < test.count; i++)
        test.arguments[i].at[1] = (struct content){0};
    if (oracle->has_reference) {
        test = oracle->folder->cases[oracle->index].test;
        test.arguments = read->arguments;
        test.grid = read->grid;
        test.groups = read->groups;
        /* The trial then finds it loaded, and does not look for it in the draft. */
        built_program_of(oracle->folder, &test, options, verdict);
    }
    trial_open(&trial, &candidate, &test, options, verdict);
    trial_run(&trial);
    for (size_t i = 0; i < test.count; i++)
        if (trial.memory[i].actual)
            out = mempcpy(out, trial.memory[i].actual, test.arguments[i].bytes);
    judge_trial(&trial);
    if (!verdict->spoils_process)
        trial_close(&trial);
    folder_close(&candidate);
}

static struct replay_options reference_options(const struct oracle *oracle)
{
    struct replay_options options = oracle->options;

    options.device = oracle->has_reference ? NULL : options.device;
    options.repeat = 1;
    return options;
}

static bool is_difference(const struct verdict *verdict)
{
    return verdict->result == RESULT_FAIL &&
           (verdict->failure == FAILURE_MISMATCH || verdict->failure == FAILURE_ROUNDING);
}

static bool reference_passes(const struct oracle *oracle)
{
    struct replay_options options = reference_options(oracle);
    struct replay_plan plan = {.folder = oracle->folder, .options = &options, .job = judge_case};
    struct replayer replayer = {0};
    struct verdict verdict;

    replay_case(&replayer, &plan, oracle->index, &verdict);
    replayer_stop(&replayer);
    /* Sums that atomics make may vary by rounding, and still tell a wrong answer. */
    return verdict.result == RESULT_PASS ||
           (verdict.concluded && verdict.failure == FAILURE_ROUNDING &&
            oracle->original.device.failure != FAILURE_ROUNDING);
}

void oracle_open(struct oracle *oracle)
{
    const struct test_case *test = &oracle->folder->cases[oracle->index].test;
    const struct verdict *device = &oracle->original.device;
    bool has_defect = checked_cause(&oracle->original.checked) != NULL;
    bool hangs = verdict_is_hang(device);

    current_oracle = oracle;
    oracle->options = without_changes(*oracle->given);
    oracle->has_reference = !has_defect && (changes_program(oracle->given) ||
                                            (oracle->given->device && device->is_other_device));
    oracle->has_reference = oracle->has_reference && reference_passes(oracle);
    /* A mismatch without a differing value is one between the runs of --repeat. */
    oracle->expectation = has_defect || !is_difference(device) || !device->mismatch.count
                              ? EXPECT_NOTHING
                          : oracle->has_reference ? EXPECT_REFERENCE
                                                  : EXPECT_CAPTURED;
    /* A runtime may compile at the first launch, so the build's time counts too. */
    oracle->patience_ns = LEAST_PATIENCE_NS + (hangs ? 0 : 2 * device->wall_ns + NS_PER_SECOND);
    for (size_t i = 0; i < test->count; i++)
        oracle->result_bytes += case_is_memory(&test->arguments[i]) ? test->arguments[i].bytes : 0;
    oracle->results = mmap(NULL, oracle->result_bytes + 1, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (oracle->results == MAP_FAILED)
        out_of_memory();
}

static void stop_replayers(struct oracle *oracle)
{
    replayer_stop(&oracle->tested);
    replayer_stop(&oracle->reference);
}

void oracle_adopt(struct oracle *oracle, struct draft *draft)
{
    const struct failing *original = &oracle->original;
    struct test_case *test = draft->test;

    stop_replayers(oracle);
    oracle->draft = draft;
    free(test->reduced_for);
    test->reduced_for = xstrdup(failure_name(original->overall.failure));
    test->needs_checker = checked_cause(&original->checked) != NULL;
    if (original->device.is_other_device) {
        free(test->device);
        free(test->platform);
        free(test->driver);
        test->device = xstrdup(original->device.device);
        test->platform = test->driver = NULL;
    }
    if (original->overall.failure == FAILURE_UNINITIALIZED)
        return;
    /* Otherwise a result that some work-groups leave alone would seem to be read from there. */
    for (size_t i = 0; i < test->count; i++)
        if (case_is_memory(&test->arguments[i]))
            extents_set(&test->arguments[i].written, (struct extent){0, test->arguments[i].bytes},
                        true);
}

/*
 * Without a reference, some work-groups can be compared with the capture only if what they change
 * is what the whole launch leaves there, and if the fault is never to leave a value unchanged.
 * Replaces `part`, their results, by those that they should have.
 */
static bool expect_part_of_whole(const struct draft_values *input, const uint8_t *whole,
                                 const uint8_t *captured, uint8_t *part)
{
    for (uint64_t at = 0; at < input->bytes; at += input->unit) {
        const uint8_t *before = input->data + at;
        bool is_changed = memcmp(part + at, before, input->unit) != 0;

        if (is_changed ? memcmp(part + at, whole + at, input->unit) != 0
                       : memcmp(whole + at, before, input->unit) == 0 &&
                             memcmp(captured + at, before, input->unit) != 0)
            return false;
        if (is_changed)
            memcpy(part + at, captured + at, input->unit);
    }
    return true;
}

static bool set_captured_result(struct oracle *oracle, size_t index, uint64_t at, bool is_whole)
{
    const struct test_case *original = &oracle->folder->cases[oracle->index].test;
    struct error error;
    uint8_t *captured = folder_load(oracle->folder, &original->arguments[index].at[1], &error);
    bool is_sound = captured && (is_whole || expect_part_of_whole(&oracle->draft->values[index],
                                                                  oracle->whole_results + at,
                                                                  captured, oracle->results + at));

    if (is_sound)
        draft_set_result(oracle->draft, index, is_whole ? captured : oracle->results + at);
    free(captured);
    return is_sound;
}

static bool has_original_groups(const struct oracle *oracle)
{
    const struct extents *now = &oracle->draft->test->groups;
    const struct extents *then = &oracle->folder->cases[oracle->index].test.groups;

    return now->count == then->count &&
           (!now->count || memcmp(now->list, then->list, now->count * sizeof *now->list) == 0);
}

static bool set_results(struct oracle *oracle)
{
    struct draft *draft = oracle->draft;
    uint64_t at = 0;

    /* The first candidate is the original. */
    if (oracle->expectation == EXPECT_CAPTURED && !oracle->whole_results)
        oracle->whole_results =
            memcpy(xrealloc(NULL, oracle->result_bytes + 1), oracle->results, oracle->result_bytes);
    for (size_t i = 0; i < draft->test->count; i++) {
        if (!case_is_memory(&draft->test->arguments[i]))
            continue;
        if (oracle->expectation == EXPECT_REFERENCE)
            draft_set_result(draft, i, oracle->results + at);
        else if (!set_captured_result(oracle, i, at, has_original_groups(oracle)))
            return false;
        at += draft->values[i].bytes;
    }
    return draft_save(draft);
}

static bool is_finite_value(const struct mismatch *mismatch, uint64_t bits)
{
    enum scalar_type scalar = mismatch->element.scalar % SCALAR_TYPES;

    return !scalar_is_real(scalar) || isfinite(real_value(scalar, bits));
}

/* A compiler's message follows the file's name, which changes from one build to the next. */
static bool has_first_error(const char *log, const char *original)
{
    const char *line = strstr(original, "error"), *end = line + strcspn(line, "\n");
    const char *message = memrchr(line, ':', (size_t)(end - line));

    message = message ? message : line;
    return memmem(log, strlen(log), message, (size_t)(end - message)) != NULL;
}

static bool is_same_failure(const struct verdict *a, const struct verdict *b)
{
    size_t length = strcspn(a->detail, ";\n");

    if (a->result != b->result || a->failure != b->failure)
        return false;
    if (a->wrong_argument && a->failure == FAILURE_MISMATCH) {
        if (a->wrong_argument != b->wrong_argument)
            return false;
        /* The first argument that differs may do so by rounding alone. */
        if (strcmp(a->argument, b->argument) != 0)
            return true;
    }
    if (is_difference(a))
        return strcmp(a->argument, b->argument) == 0 &&
               is_finite_value(&a->mismatch, a->mismatch.actual) ==
                   is_finite_value(&b->mismatch, b->mismatch.actual) &&
               is_finite_value(&a->mismatch, a->mismatch.expected) ==
                   is_finite_value(&b->mismatch, b->mismatch.expected);
    if (a->failure == FAILURE_BAD_ACCESS)
        return strcmp(a->access.argument, b->access.argument) == 0 &&
               a->access.is_write == b->access.is_write &&
               (a->access.offset < 0) == (b->access.offset < 0);
    if (a->failure == FAILURE_BUILD && strstr(a->detail, "error"))
        return has_first_error(b->detail, a->detail);
    /* The details begin with the signal or the status, or with the buffer that is read. */
    if (a->failure == FAILURE_UNINITIALIZED)
        return strncmp(a->detail, b->detail, strcspn(a->detail, "[,\n")) == 0;
    return strcmp(a->stage, b->stage) == 0 &&
           (a->failure == FAILURE_TIMEOUT || strncmp(a->detail, b->detail, length) == 0);
}

/* A line's file and number depend on where its source is found, and the draft has no site. */
static bool is_same_line(const struct defect_side *a, const struct defect_side *b)
{
    const struct source_line *one = a->lines, *other = b->lines;

    if (!a->line_count || !b->line_count)
        return a->line_count == b->line_count;
    return strcmp(one->text, other->text) == 0 && one->column == other->column &&
           (one->line == other->line || (*one->text && strcmp(one->file, other->file) != 0));
}

static bool is_same_defect(const struct defect *a, const struct defect *b)
{
    return b && a->kind == b->kind && a->memory.argument == b->memory.argument &&
           ((is_same_line(&a->at, &b->at) && is_same_line(&a->other, &b->other)) ||
            (is_same_line(&a->at, &b->other) && is_same_line(&a->other, &b->at)));
}

static void check_draft(const struct oracle *oracle, struct verdict *verdict,
                        struct checked *checked)
{
    struct replay_plan plan = {.folder = &oracle->draft->folder, .options = &oracle->options};

    setenv(CHECK_FOLDER_VARIABLE, plan.folder->root, true);
    sanitize_case(&plan, 0, verdict, checked);
    unsetenv(CHECK_FOLDER_VARIABLE);
}

static bool run_reference(struct oracle *oracle, struct replay_plan plan)
{
    struct replay_options options = reference_options(oracle);
    struct verdict verdict;

    plan.options = &options;
    plan.job = collect_results;
    replayer_run(&oracle->reference, &plan, 0, &verdict);
    return verdict.result == RESULT_PASS &&
           (oracle->expectation == EXPECT_NOTHING || set_results(oracle));
}

bool oracle_fails(struct oracle *oracle, enum rigour rigour)
{
    const struct verdict *wanted = &oracle->original.device;
    const struct defect *defect = checked_cause(&oracle->original.checked);
    struct failing *latest = &oracle->latest;
    struct replay_plan plan = {.folder = &oracle->draft->folder,
                               .options = &oracle->options,
                               .job = judge_candidate,
                               .run_timeout_ns = rigour == RIGOUR_FULL ? 0 : oracle->patience_ns};

    oracle->runs++;
    if (rigour != RIGOUR_QUICK)
        stop_replayers(oracle);
    if (!draft_save(oracle->draft) ||
        ((oracle->has_reference || oracle->expectation == EXPECT_CAPTURED) &&
         !run_reference(oracle, plan)))
        return false;
    /* Where only the checker has something to say, the device's run would double the cost. */
    if (defect && wanted->result == RESULT_PASS && rigour == RIGOUR_QUICK)
        latest->device = *wanted;
    else
        replayer_run(&oracle->tested, &plan, 0, &latest->device);
    latest->overall = latest->device;
    if (!defect)
        return is_same_failure(wanted, &latest->device);
    /* What the device showed too is what a reproducer can show. */
    if (wanted->result == RESULT_FAIL && !is_difference(wanted)
            ? !is_same_failure(wanted, &latest->device)
            : verdict_is_hang(&latest->device))
        return false;
    check_draft(oracle, &latest->overall, &latest->checked);
    return is_same_defect(defect, checked_cause(&latest->checked));
}

bool oracle_is_sound(struct oracle *oracle)
{
    static struct checked checked;
    struct verdict verdict = {.result = RESULT_PASS};

    if (oracle->expectation != EXPECT_REFERENCE)
        return true;
    check_draft(oracle, &verdict, &checked);

    uint32_t kinds = defects_kinds(&checked.defects);

    if (kinds && !oracle->knows_defects) {
        struct replay_plan plan = {.folder = oracle->folder, .options = oracle->given};

        verdict = (struct verdict){.result = RESULT_PASS};
        sanitize_case(&plan, oracle->index, &verdict, &checked);
        oracle->original_defects = defects_kinds(&checked.defects);
        oracle->knows_defects = true;
    }
    return !(kinds & ~oracle->original_defects);
}

void oracle_close(struct oracle *oracle)
{
    stop_replayers(oracle);
    munmap(oracle->results, oracle->result_bytes + 1);
    free(oracle->whole_results);
    current_oracle = NULL;
}
