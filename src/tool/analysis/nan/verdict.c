// SPDX-License-Identifier: MIT
#include "tool/analysis/nan/verdict.h"

#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

static void find_gaps(struct nan_answer *answer, const struct reader *reader)
{
    const struct settings *recorded = &reader->catalog.recorded;
    uint64_t lost = catalog_host_lost(&reader->catalog);
    const struct {
        bool applies;
        const char *words;
    } gaps[] = {
        {reader->lacks & LACKS_DAMAGED_PART, "the launches in the damaged part of the file"},
        {!lost && (reader->lacks & LACKS_PAGES), "the launches in pages that were not kept"},
        {recorded->attached, "the launches before flyrec came to the program"},
        {(reader->lacks & LACKS_OUTSIDE_WINDOW) && !recorded->attached,
         "the launches outside --delay and --duration"},
        {reader->lacks & LACKS_END, "the launches after the recording stopped"},
        {reader->lacks & LACKS_UNTRACED_CALLS, "what ran through functions that are not traced"},
        {recording_omits_launches(recorded), "the launches that the recording did not select"},
    };

    if (lost)
        *APPEND(answer->gaps, answer->gap_count) =
            xasprintf("the launches among %" PRIu64 " lost event%s", lost, plural(lost));
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i].applies)
            *APPEND(answer->gaps, answer->gap_count) = xstrdup(gaps[i].words);
    if (!answer->gap_count && !answer->flow->launches && !answer->flow->operators.calls)
        *APPEND(answer->gaps, answer->gap_count) = xstrdup("anything, since there is no launch");
}

bool recording_omits_launches(const struct settings *recorded)
{
    return selection_limits_launches(recorded) || recorded->text[SETTING_DEVICE] ||
           !selection_to_record(recorded, DEFAULT_API->usual_launch).succeeded;
}

struct nan_answer nan_answer_of(const struct nan_flow *flow, const struct reader *reader)
{
    struct nan_answer answer = {.flow = flow};

    answer.origins = nan_origins_ranked(&flow->origins, &answer.origin_count);
    find_gaps(&answer, reader);

    enum origin_hint hint = answer.origin_count ? origin_hint(answer.origins[0]) : HINT_UNUSED;

    answer.verdict = hint == HINT_NONE ? NAN_FOUND
                     : hint <= HINT_UNSEEN || flow->unchecked.count || answer.gap_count
                         ? NAN_UNKNOWN
                         : NAN_CLEAN;
    return answer;
}

void nan_answer_free(struct nan_answer *answer)
{
    for (size_t i = 0; i < answer->gap_count; i++)
        free(answer->gaps[i]);
    free(answer->gaps);
    free(answer->origins);
}
