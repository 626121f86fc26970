// SPDX-License-Identifier: MIT
/* The explanation of a run that showed no symptom: what the search finds, or what was examined. */
#include "tool/explain/following.h"
#include "tool/format/launch.h"
#include "tool/format/retention.h"
#include "tool/format/site.h"

#include <inttypes.h>
#include <json-c/json.h>

#define SHOWN_CAVEATS 3

bool follow_hidden_fault(struct explanation *explanation)
{
    struct fault_search *search = &explanation->search;

    fault_search_run(search);
    if (!search->culprit)
        return false;
    explanation_blame(explanation, search->culprit);
    if (replayed_member(search->finding, "source"))
        explanation->finding = json_object_get(search->finding);
    else
        explanation_conclude(explanation, explanation_check(explanation, search->culprit),
                             json_object_get(search->finding));

    json_object *checked = replayed_fault(explanation->finding);
    json_object *named =
        replayed_failure_is(checked, "bad-access") ? checked : replayed_fault(search->finding);

    explanation->symptom = replayed_failure_is(named, "bad-access") ? SYMPTOM_BAD_ACCESS
                           : replayed_failure_is(named, "division") ? SYMPTOM_DIVISION
                                                                    : SYMPTOM_RACE;
    text_add_char(&explanation->headline, ' ');
    finding_add_summary(&explanation->headline, named);
    explanation_add_cause(explanation);
    return true;
}

static void add_extent(struct text *out, uint64_t launches, uint64_t kernels)
{
    text_printf(out, "%" PRIu64 " launch%s of %" PRIu64 " kernel%s", launches,
                launches == 1 ? "" : "es", kernels, plural(kernels));
}

static void describe_search(struct explanation *explanation)
{
    const struct fault_search *search = &explanation->search;
    struct text *details = &explanation->details, *notes = &explanation->notes;

    if (search->guarded.launches) {
        text_add(details, "  replayed with guard zones: ");
        add_extent(details, search->guarded.launches, search->guarded.kernels);
        text_add_char(details, '\n');
    }
    if (search->checked.launches) {
        text_add(details, "  checked for races and invalid accesses by ");
        text_add_name(details, search->checker ? search->checker : "the checker");
        text_add(details, ": ");
        add_extent(details, search->checked.launches, search->checked.kernels);
        text_printf(details, ", %" PRIu64 " of their %" PRIu64 " work-groups\n",
                    search->groups_checked, search->groups);
    }
    if (search->checked.kernels < search->guarded.kernels && !search->was_interrupted) {
        uint64_t left = search->guarded.kernels - search->checked.kernels;

        text_printf(notes, "not checked for races: %" PRIu64 " kernel%s: ", left, plural(left));
        text_add_name(notes, search->checker_problem ? search->checker_problem
                                                     : "--budget gives the checker more time");
        text_add_char(notes, '\n');
    }
    for (size_t i = 0; i < min_u64(search->unreplayed.count, SHOWN_CAVEATS); i++)
        render_caveat(notes, "not checked", search->unreplayed.entries[i]);
    if (search->unreplayed.count > SHOWN_CAVEATS)
        text_printf(notes, "not checked: the accesses of %zu more kernels\n",
                    search->unreplayed.count - SHOWN_CAVEATS);
}

static void add_hints(struct explanation *explanation)
{
    const struct fault_search *search = &explanation->search;
    const struct failed_call *call = failed_calls_doubt(&run_of(explanation)->failures);
    struct text *notes = &explanation->notes;

    if (call) {
        text_add(notes, "hint: ");
        failed_call_add_summary(notes, call);
        site_add_line(notes, ", at ", site_of(explanation, call->site));
        text_add(notes, "; the program went on\n");
    }
    if (!search->doubted)
        return;
    text_add(notes, "hint: in a replay, ");
    render_launch_name(notes, &search->doubted->launch);
    text_add_char(notes, ' ');
    finding_add_line(notes, search->doubt);
}

/* All that `flyrec nan` would say, but for its verdict's word. */
static void add_nan_caveats(struct explanation *explanation)
{
    struct observation *run = run_of(explanation);
    struct printer printer = {.fd = -1};

    nan_answer_print(run->nan, &run->reader, &printer, NAN_BRIEF);

    const char *rest = strchr(text_string(&printer.text), '\n');

    text_add(&explanation->notes, rest ? rest + 1 : "");
    text_free(&printer.text);
}

static bool has_checked_all(const struct fault_search *search)
{
    return search->checked.launches >= search->run->notebook.launch_count &&
           search->groups_checked >= search->groups;
}

/* A reader may stop at the first line, so that says what "clean" does not cover. */
static void qualify_clean(struct explanation *explanation)
{
    const struct fault_search *search = &explanation->search;
    struct text *headline = &explanation->headline;
    const struct observation *run = run_of(explanation);
    uint64_t replayed = max_u64(search->guarded.launches, search->checked.launches);

    if (!has_checked_all(search)) {
        text_printf(headline, "; stray writes were sought in %" PRIu64 " of the launches",
                    replayed);
        if (search->checked.launches)
            text_printf(headline, ", and races and stray reads in %s%" PRIu64,
                        search->groups_checked < search->groups ? "parts of " : "",
                        search->checked.launches);
    }
    if (search->checked.kernels < search->guarded.kernels)
        text_add(headline, search->checked.kernels ? "; not every kernel was checked for races"
                                                   : "; races were not checked");
    if (children_are_in_doubt(&run->children, &run->launch.arena))
        text_add(headline, "; it is not known how every process ended");
    if (search->doubted)
        text_add(headline, "; but see the hint");
}

void describe_no_symptom(struct explanation *explanation)
{
    struct observation *run = run_of(explanation);
    const struct nan_flow *flow = run->notebook.flow;
    bool is_nan_open = run->nan && run->nan->verdict != NAN_CLEAN;
    bool has_ended_well = run->launch.status == 0 && !run->launch.interrupted;
    bool has_work = run->notebook.launch_count || flow->operators.calls;
    const struct traced_child *cut_short = children_cut_short(&run->children, &run->launch.arena);
    struct text *headline = &explanation->headline;

    explanation->is_unknown = !has_work || is_nan_open || !has_ended_well || cut_short ||
                              explanation->search.unreplayed.count ||
                              explanation->search.was_interrupted;
    if (run->launch.interrupted) {
        text_add(headline, "the program was stopped");
        if (run->open_call.function)
            describe_host(explanation);
    } else if (!has_ended_well) {
        text_add(headline, "the program ");
        render_program_end(headline, &run->file.metadata);
    } else if (cut_short) {
        text_printf(headline, "process %d of the program ended inside %s", cut_short->pid,
                    cut_short->open_call.function);
    } else if (explanation->search.was_interrupted) {
        text_add(headline, "the replays were stopped");
    } else if (explanation->is_unknown && has_work) {
        text_add(headline, "not everything could be checked");
    }
    text_add(headline, headline->length ? "; " : "");
    text_add(headline, !has_work ? "no launch was seen"
                       : has_checked_all(&explanation->search)
                           ? "no symptom in "
                           : "no NaN, crash, hang or failed call in ");
    if (flow->operators.calls)
        text_printf(headline, "%" PRIu64 " operator%s%s", flow->operators.calls,
                    plural(flow->operators.calls), run->notebook.launch_count ? " and " : "");
    if (run->notebook.launch_count)
        add_extent(headline, run->notebook.launch_count, run->notebook.kernels.count);
    if (!has_work)
        return;
    if (!explanation->is_unknown)
        qualify_clean(explanation);
    text_printf(&explanation->details,
                "  watched for NaNs, crashes, hangs and failed calls: %" PRIu64 " calls, %" PRIu64
                " floating-point %s%s\n",
                run->reader.catalog.calls, flow->checked + flow->operators.checked,
                flow->operators.calls ? "tensor" : "buffer",
                plural(flow->checked + flow->operators.checked));
    if (is_nan_open)
        add_nan_caveats(explanation);
    describe_search(explanation);
    add_hints(explanation);
}
