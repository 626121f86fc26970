// SPDX-License-Identifier: MIT
/* Runs a case on Oclgrind, in a replayer of its own, for as many work-groups as there is time for.
 */
#include "shared/base/affix.h"
#include "tool/cases/checker/lines.h"
#include "tool/cases/checker/logs.h"
#include "tool/cases/checker/oclgrind.h"
#include "tool/cases/replay/fresh.h"
#include "tool/cases/replay/opencl/session.h"
#include "tool/cases/replay/symptom.h"
#include "tool/reader/known_kernels.h"
#include "util/alloc.h"
#include "util/io.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_LOG_BYTES (16u << 20)

/* The time is looked at between launches, so each is sized to take about this long. */
#define LAUNCH_NS (100 * NS_PER_MS)

/* If the device can locate the symptom, guesses get this fraction of the budget first. */
#define GUESSES_SHARE 5

/* One run of Oclgrind. The replayer shares it. */
static struct attempt {
    const char *runtime, *version;
    int log;
    struct extent first; /* the groups that the device has located */
    bool may_locate;     /* the replayer clears it unless it stops early for that */
    /* An infinity may be meant, and must not hide a NaN. It is second best, if no NaN is made. */
    bool passed_over_infinities, takes_infinities;
    struct error no_plugin;
    struct defects defects;
} * attempt;

static struct plugin_request request;

static void prepare_program(struct built_program *program, struct verdict *verdict)
{
    for (size_t i = 0; i < program->text.count; i++) {
        struct program_unit *unit = &program->text.units[i];
        struct text options = {0};

        if (unit->origin != CODE_SOURCE)
            verdict_conclude(verdict, RESULT_UNSUPPORTED, "it has no source");
        lines_prepare(&unit->code, i);
        oclgrind_add_options(&options, unit->options.data, attempt->version);
        text_string(&options);
        text_free(&unit->options);
        unit->options = options;
    }
    program->text.link_options = NULL;
}

/*
 * Oclgrind has no SVM. A buffer can stand for an allocation that is an argument from its start, as
 * long as nothing else points into it; refuse_pointers() sees to that.
 */
static void replace_svm(struct test_case *test)
{
    for (size_t i = 0; i < test->count; i++)
        if (test->arguments[i].kind == CASE_SHARED &&
            (i >= test->argument_count || test->arguments[i].offset))
            return;
    for (size_t i = 0; i < test->count; i++)
        if (test->arguments[i].kind == CASE_SHARED)
            test->arguments[i].kind = CASE_BUFFER;
}

static bool points_into(struct span data, const struct case_argument *target)
{
    for (size_t at = 0; target->address && at + sizeof(uint64_t) <= data.size;
         at += sizeof(uint64_t))
        if (load_unsigned((const char *)data.data + at, sizeof(uint64_t)) - target->address <=
            target->bytes)
            return true;
    return false;
}

static void refuse_pointers(const struct trial *trial)
{
    const struct test_case *test = trial->test;

    for (size_t i = 0; i < test->count; i++) {
        const struct case_argument *holder = &test->arguments[i];
        struct span data = holder->kind == CASE_VALUE
                               ? text_span(&holder->value)
                               : (struct span){trial->memory[i].input, holder->at[0].bytes};

        for (size_t j = 0; j < test->count; j++)
            if (points_into(data, &test->arguments[j]))
                verdict_conclude(trial->verdict, RESULT_UNSUPPORTED,
                                 "%s holds a pointer into SVM, which this device does not have",
                                 holder->name);
    }
}

static void load_oclgrind(struct test_case *test, const struct replay_options *options,
                          struct verdict *verdict)
{
    const struct verdict *device = current_check->verdict;
    struct extents *unwritten = xzalloc((test->count + 1) * sizeof *unwritten);
    uint64_t bytes = 0;
    struct error error;

    case_share_storage(test);
    for (size_t i = 0; i < test->count; i++) {
        const struct case_argument *argument = &test->arguments[i];

        bytes += argument->bytes;
        /* It costs much memory, and the device has shown whether they matter. */
        if (!is_fresh(test, i) || argument->kind != CASE_BUFFER || device->result != RESULT_FAIL ||
            device->failure != FAILURE_UNINITIALIZED)
            continue;
        extents_set(&unwritten[i], (struct extent){0, argument->bytes}, true);
        for (size_t j = 0; j < argument->written.count; j++)
            extents_set(&unwritten[i], argument->written.list[j], false);
    }
    request = (struct plugin_request){.defects = &attempt->defects,
                                      .unwritten = unwritten,
                                      .argument_count = test->argument_count,
                                      .allows_infinities = kernel_is_probe(test->kernel),
                                      .patience_ns = options->timeout_ns / 2};
    verdict_enter(verdict, "starting", FAILURE_CRASH);
    if (!oclgrind_load(attempt->runtime, &request, attempt->log, bytes, &attempt->no_plugin,
                       &error))
        verdict_conclude(verdict, RESULT_UNSUPPORTED, "it does not load: %s", error.message);
}

static void read_log(struct defects *defects)
{
    struct text log = {0};
    char path[64];

    snprintf(path, sizeof path, "/proc/self/fd/%d", attempt->log);
    read_file(path, MOST_LOG_BYTES, &log);
    oclgrind_read_log(defects, text_string(&log));
    text_free(&log);
}

static bool can_locate(struct wrong_scalar scalar)
{
    const struct verdict *device = current_check->verdict;

    return scalar.is_abnormal ||
           (device->result == RESULT_FAIL &&
            (device->failure == FAILURE_CRASH || device->failure == FAILURE_TIMEOUT ||
             (device->failure == FAILURE_BAD_ACCESS && device->access.is_write)));
}

static void run_groups(struct trial *trial, struct group_order *order, uint64_t budget_ns)
{
    struct defects *defects = &attempt->defects;
    uint64_t start = clock_ns(CLOCK_PROCESS_CPUTIME_ID), spent = 0, most = 1;

    while (spent <= budget_ns && group_order_next(order, most, trial->test->groups.list)) {
        verdict_enter(trial->verdict, STAGE_RUNNING, FAILURE_CRASH);
        trial->backend->launch(trial->session);
        if (*attempt->no_plugin.message) {
            defects->groups_run += trial->test->groups.list->end - trial->test->groups.list->start;
            read_log(defects);
        }
        if (defects_suffice(defects) || *defects->trouble)
            return;
        spent = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start;
        most = LAUNCH_NS / (spent / max_u64(defects->groups_run, 1) + 1) + 1;
    }
}

static void run_on_oclgrind(const struct case_folder *folder, struct test_case *test,
                            const struct replay_options *options, struct verdict *verdict)
{
    struct extents selected = test->groups;
    struct extent running = {0, 1};
    struct group_order order;
    struct trial trial;

    /* The kernel has printed on the device already, and the verdict tells the compiler's errors. */
    silence_output();
    test->groups = (struct extents){.list = &running, .count = 1};
    prepare_program(built_program_of(folder, test, options, verdict), verdict);
    replace_svm(test);
    load_oclgrind(test, options, verdict);
    trial_open(&trial, folder, test, options, verdict);
    refuse_pointers(&trial);
    if (trial.program->uncaptured_state)
        verdict_conclude(verdict, RESULT_UNSUPPORTED, "%s", trial.program->uncaptured_state);
    check_write_inputs(&trial);

    struct wrong_scalar scalar = symptom_find_scalar(&trial, current_check->verdict);

    if (scalar.is_abnormal && !attempt->defects.sought)
        attempt->defects.sought = 1u << DEFECT_NAN | 1u << DEFECT_ACCESS;
    attempt->passed_over_infinities = scalar.is_among_infinities && !attempt->takes_infinities;
    request.allows_infinities |= attempt->passed_over_infinities;
    attempt->may_locate &= !selected.count && can_locate(scalar);
    group_order_begin(&order, &test->grid, &selected);
    order.first = attempt->first;
    symptom_suspect(&order, &trial, scalar);
    run_groups(&trial, &order, options->budget_ns / (attempt->may_locate ? GUESSES_SHARE : 1));
    group_order_free(&order);
    verdict_conclude(verdict, RESULT_PASS, "%s", "");
}

/* The plug-in ends the replayer when it has seen enough, so the replayer's verdict may say
 * anything. */
static void run_attempt(const struct case_check *check, struct verdict *ending)
{
    const struct replay_options *options = check->plan->options;

    attempt->defects = check->checked->defects;
    if (ftruncate(attempt->log, 0) != 0)
        check_set_problem(check, "cannot empty Oclgrind's log: %s", strerror(errno));
    check_run_job(check, run_on_oclgrind, OCLGRIND_NAME, check_timeout_ns(options), ending);
    defects_mend(&attempt->defects);
    attempt->no_plugin.message[sizeof attempt->no_plugin.message - 1] = '\0';
    if (*attempt->no_plugin.message)
        read_log(&attempt->defects);
}

static void resolve_line(void *context, struct source_line *line)
{
    const struct case_check *check = current_check;
    const struct program_text *program = context;
    size_t index = lines_unit(line);
    struct error error;

    if (index >= program->count)
        return;

    const struct program_unit *unit = &program->units[index];

    lines_resolve(line, unit->code.data, unit->path ? unit->path : PROGRAM_NAME);
    if (strcmp(line->file, PROGRAM_NAME) != 0)
        return;

    char *source = (char *)folder_load(check->plan->folder, &unit->captured->code, &error);

    if (!source || !lines_find_file(line, source, check->test->site, unit->options.data))
        snprintf(line->file, sizeof line->file, "<source of %s>", check->test->kernel);
    free(source);
}

static void resolve_lines(const struct case_check *check)
{
    struct program_text program;
    struct error error;

    current_check = check;
    if (program_text_of(&program, check->plan->folder, check->test, check->plan->options, &error))
        defects_each_line(&check->checked->defects, resolve_line, &program);
    program_text_free(&program);
    current_check = NULL;
}

static bool did_not_build(const struct verdict *ending)
{
    return ending->result != RESULT_PASS && ending->concluded && ending->failure == FAILURE_BUILD;
}

static void explain_ending(const struct case_check *check, const struct verdict *ending)
{
    const struct defects *defects = &check->checked->defects;
    const char *error = strstr(ending->detail, "error: ");
    const char *reason = error ? error + strlen("error: ") : ending->detail;
    int length = (int)strcspn(reason, "\n;");

    if (*defects->trouble)
        check_set_problem(check, "Oclgrind gave up: %s", defects->trouble);
    else if (did_not_build(ending))
        check_set_problem(check, "Oclgrind could not build the kernel: %.*s", length, reason);
    else if (ending->result != RESULT_PASS && !defects_suffice(defects))
        check_set_problem(check, "Oclgrind %s%.*s",
                          starts_with(reason, "crashed") || starts_with(reason, "timed out")
                              ? ""
                              : "could not run the case: ",
                          length, reason);
    if (*attempt->no_plugin.message)
        check_set_problem(check,
                          "%s; so NaNs, divisions, loops, uninitialised reads and races in global "
                          "memory were not looked for",
                          attempt->no_plugin.message);
}

static bool has_source(const struct case_check *check)
{
    const struct test_case *test = check->test;
    bool all = true;

    for (size_t i = 0; i < test->unit_count; i++)
        all &= test->units[i].origin == CODE_SOURCE;
    return all || check->plan->options->source;
}

static bool has_whole_groups(const struct grid *grid)
{
    struct group_layout layout = groups_layout(grid);
    bool all = true;

    for (size_t axis = 0; axis < grid->dimensions; axis++)
        all &= grid->global[axis] % layout.size[axis] == 0;
    return all;
}

static bool has_waited(void)
{
    return strcmp(attempt->defects.trouble, OCLGRIND_WAITS) == 0;
}

/*
 * A work-group may wait for earlier ones, as in a chained scan. If the device has hung, the first
 * wait stays the likeliest loop, unless this run finds a defect or comes to the end.
 */
static void run_in_order(const struct case_check *check, struct verdict *ending)
{
    struct defects *defects = &attempt->defects, first = *defects;

    attempt->first = (struct extent){0, UINT64_MAX};
    attempt->may_locate = false;
    run_attempt(check, ending);
    if (defects_kinds(&first) & 1u << DEFECT_LOOP && !defects->count &&
        defects->groups_run < defects->groups) {
        *defects = first;
        for (uint32_t i = 0; i < defects->count; i++)
            defects->list[i].course = COURSE_UNKNOWN;
    }
}

/* Work-groups can meet at a barrier of their own making only if the device runs them all at once.
 */
static void rule_out_meeting(struct defects *defects, uint64_t groups_at_once)
{
    for (uint32_t i = 0; i < defects->count; i++)
        if (defects->list[i].course == COURSE_MEETS &&
            (defects->groups == 1 || (groups_at_once && defects->groups > groups_at_once)))
            defects->list[i].course = COURSE_WAITS;
}

static void run_attempts(const struct case_check *check)
{
    struct defects *defects = &attempt->defects;
    struct verdict ending, second;

    /* Oclgrind cannot run the generic pointers of 2.0, and few programs need that version. */
    attempt->version = has_whole_groups(&check->test->grid) ? "1.2" : "2.0";
    attempt->may_locate = true;
    run_attempt(check, &ending);
    if (did_not_build(&ending)) {
        attempt->version = "2.0";
        run_attempt(check, &second);
        ending = did_not_build(&second) ? ending : second;
    }
    if (attempt->may_locate && ending.result == RESULT_PASS && !defects_suffice(defects) &&
        !*defects->trouble && defects->groups_run < defects->groups) {
        attempt->first = symptom_locate(check);
        attempt->may_locate = false;
        run_attempt(check, &ending);
    }
    if (has_waited() && defects->groups > 1)
        run_in_order(check, &ending);
    if (attempt->passed_over_infinities && ending.result == RESULT_PASS && !defects->count) {
        attempt->takes_infinities = true;
        attempt->may_locate = false;
        run_attempt(check, &ending);
    }
    /* A lock that is never given back stops only the work-groups that come after it. */
    if (attempt->may_locate && ending.result == RESULT_PASS && !defects->count &&
        defects->sought & 1u << DEFECT_LOOP && defects->groups > 2) {
        attempt->first = (struct extent){0, defects->groups};
        run_attempt(check, &ending);
    }
    /* A wait is no obstacle once the defect has been found. */
    if (has_waited() && defects_suffice(defects))
        *defects->trouble = '\0';
    rule_out_meeting(defects, check->verdict->groups_at_once);
    check->checked->defects = *defects;
    explain_ending(check, &ending);
    if (defects->count)
        resolve_lines(check);
}

void opencl_check(const struct case_check *check)
{
    struct error error;
    char *runtime = oclgrind_find(&error);
    int log = memfd_create("oclgrind", MFD_CLOEXEC);

    attempt =
        mmap(NULL, sizeof *attempt, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!has_source(check)) {
        check_set_problem(check, "the case has no source, only a binary; --source would do");
    } else if (!runtime) {
        check_set_problem(check, "%s", error.message);
    } else if (log < 0 || attempt == MAP_FAILED) {
        check_set_problem(check, "cannot start Oclgrind: %s", strerror(errno));
    } else {
        attempt->runtime = runtime;
        attempt->log = log;
        run_attempts(check);
    }
    if (attempt != MAP_FAILED)
        munmap(attempt, sizeof *attempt);
    close_quietly(log);
    free(runtime);
}
