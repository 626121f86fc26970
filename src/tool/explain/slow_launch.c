// SPDX-License-Identifier: MIT
/* Examines a launch that runs for long, while the program goes on, and decides if it has hung. */
#include "tool/explain/observation.h"

#include "tool/host/processes.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <json-c/json.h>
#include <stdlib.h>

#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define FIRST_CHECK_NS (8 * NS_PER_SECOND)
#define CHECKS 3                      /* of one launch */
#define GROWTH 4                      /* of the time for each, and of the time until it begins */
#define QUIET_NS (10 * NS_PER_SECOND) /* without a call, before the host counts as blocked */

const struct pending_command *slow_launch_command(const struct observation *run)
{
    return run->slow.id ? map_get(&run->watch.triggers.hang.pending.by_id, run->slow.id) : NULL;
}

void slow_launch_forget(struct observation *run)
{
    errand_free(&run->checker);
    json_object_put(run->slow.checked);
    run->slow = (struct slow_launch){0};
}

static struct noted_launch *noted_of(const struct observation *run)
{
    return map_get(&run->notebook.launches, run->slow.id);
}

static char *name_of(const struct observation *run)
{
    return noted_of(run) ? noted_launch_name(noted_of(run)) : xstrdup("a graph or command buffer");
}

static void take(struct observation *run, const struct event *command)
{
    if (run->slow.id == named_number(command, "command"))
        return;
    slow_launch_forget(run);
    run->slow.id = named_number(command, "command");
    run->culprit = command->owner.pid;
    if (event_is(command, &launch_schema))
        notebook_add_running(&run->notebook, command);
}

static void start_check(struct observation *run)
{
    const struct noted_launch *noted = noted_of(run);
    uint64_t scale = 1;

    for (unsigned i = 0; i < run->slow.checks; i++)
        scale *= GROWTH;
    run->slow.checks++;
    run->slow.next_check_ns = scale * HANG_GRACE_NS;
    if (noted && noted->path)
        replays_start(&run->checker, &(struct replay_request){.path = noted->path,
                                                              .checker_ns = scale * FIRST_CHECK_NS,
                                                              .timeout_ns = scale * HUNG_REPLAY_NS,
                                                              .limit_ns = scale * HANG_GRACE_NS});
}

/* A kernel that was as slow before, and ended, is not worth the copy and the processor again. */
static bool is_unusually_slow(const struct observation *run, const struct pending_command *command)
{
    uint64_t examined_ns = (uintptr_t)map_get(&run->examined, command->id) * NS_PER_SECOND;

    if (command->id == run->slow.id ||
        command->proven_ns < max_u64(SLOW_LAUNCH_NS, GROWTH * examined_ns))
        return false;
    return !event_is(&command->event, &launch_schema) ||
           command->proven_ns / 2 > notebook_longest_ns(&run->notebook, &command->event);
}

static void find_suspect(struct observation *run)
{
    const struct pending_command *suspect = NULL;

    map_for_each (slot, &run->watch.triggers.hang.pending.by_id) {
        const struct pending_command *command = slot->value;

        if (is_unusually_slow(run, command) &&
            (!suspect || command->proven_ns > suspect->proven_ns))
            suspect = command;
    }
    if (!suspect)
        return;
    map_set(&run->examined, suspect->id, (void *)(uintptr_t)(suspect->proven_ns / NS_PER_SECOND));
    take(run, &suspect->event);
    start_check(run);

    char *name = name_of(run);

    observation_say(run, "%s is taking long; looking for evidence of a hang while it goes on",
                    name);
    free(name);
}

static void declare_hang(struct observation *run, enum hang_sign sign)
{
    const struct pending_command *command = slow_launch_command(run);
    char *name = name_of(run);

    run->slow.has_hung = true;
    run->slow.sign = sign;
    run->slow.hung_at = clock_ns(TRACE_CLOCK);
    run->slow.waited_ns = command ? command->proven_ns : run->hang_ns;
    observation_say(run, "%s %s; ending the program", name,
                    sign == SIGN_GAVE_UP ? "shows no progress" : "has hung");
    observation_end_program(run);
    free(name);
}

void slow_launch_on_firing(void *context, const struct trigger_hit *hit)
{
    struct observation *run = context;

    if (hit->trigger != TRIGGER_HANG || !hit->ends_program || run->ended_at)
        return;
    take(run, hit->events);
    declare_hang(run, SIGN_PAST_LIMIT);
}

static bool is_host_blocked(struct observation *run, uint64_t until)
{
    bool is_in_call = false;

    map_for_each (slot, &run->reader.joiner.calls) {
        const struct event *entry = ((const struct operation *)slot->value)->entry;

        is_in_call |= entry && entry->owner.pid == run->culprit;
    }
    return is_in_call && until > run->last_event_at + QUIET_NS &&
           !processes_has_sleeper(processes_find_writer(&run->launch.arena, run->culprit));
}

static bool has_rival(const struct observation *run)
{
    map_for_each (slot, &run->watch.triggers.hang.pending.by_id)
        if (slot->key != run->slow.id && ((const struct pending_command *)slot->value)->stalled_ns)
            return true;
    return false;
}

static void mention_lack_of_evidence(struct observation *run)
{
    json_object *source = replayed_member(run->slow.checked, "source");
    const char *problem = replayed_problem(run->slow.checked);
    char *name = name_of(run);
    struct text where = {0};

    if (source) {
        text_add(&where, " (at ");
        finding_add_place(&where, source);
        text_add_char(&where, ')');
    } else if (*problem) {
        text_add(&where, " (");
        text_add_safe(&where, problem, strcspn(problem, "\n"));
        text_add_char(&where, ')');
    }
    observation_say(run,
                    "%s still runs, and nothing shows that it has hung%s; Ctrl-C ends the program "
                    "with an answer, and --hang TIME sets a limit",
                    name, text_string(&where));
    if (!hang_check_saw_progress(run->slow.checked))
        observation_say(run, "unless it shows progress, flyrec gives up after %d minutes",
                        HANG_PATIENCE_MINUTES);
    run->slow.was_mentioned = true;
    text_free(&where);
    free(name);
}

static void judge(struct observation *run, const struct pending_command *command, uint64_t until)
{
    const struct noted_launch *noted = noted_of(run);
    bool is_overdue = command->proven_ns >= HANG_GRACE_NS;
    struct hang_facts facts = {.checked = run->slow.checked,
                               .running_ns = command->proven_ns,
                               .has_rival = has_rival(run),
                               .is_host_blocked = is_overdue && is_host_blocked(run, until)};

    facts.has_run_before =
        noted && notebook_has_seen_end(&run->notebook, &noted->launch, &facts.earlier_ns);

    enum hang_sign sign = hang_sign_of(&facts);

    if (!sign && hang_exhausts_patience(&facts))
        sign = SIGN_GAVE_UP;
    /* The user's limit gives way only to a proof. */
    if (sign == SIGN_ENDLESS || (sign && !run->hang_ns))
        declare_hang(run, sign);
    else if (run->slow.checked && run->slow.checks < CHECKS &&
             command->proven_ns >= run->slow.next_check_ns &&
             hang_check_was_short(run->slow.checked))
        start_check(run);
    else if (is_overdue && !run->hang_ns && !run->slow.was_mentioned)
        mention_lack_of_evidence(run);
}

/* Whether the launch keeps the checker from others: it does until its evidence has been weighed. */
static bool is_under_examination(const struct observation *run)
{
    const struct pending_command *command = slow_launch_command(run);

    return command && (run->checker.pid || !run->slow.was_mentioned);
}

void slow_launch_watch(struct observation *run, uint64_t until)
{
    if (run->slow.has_hung)
        return;
    if (run->slow.has_ended)
        slow_launch_forget(run);
    if (run->checker.pid && !errand_poll(&run->checker, 0)) {
        json_object_put(run->slow.checked);
        run->slow.checked = replays_finish_one(&run->checker);
    }
    triggers_keep_up(&run->watch.triggers, until);
    if (run->ended_at || until < run->looked_at + LOOK_EVERY_NS)
        return;
    run->looked_at = until;
    if (!is_under_examination(run))
        find_suspect(run);
    if (slow_launch_command(run) && !run->checker.pid)
        judge(run, slow_launch_command(run), until);
}
