// SPDX-License-Identifier: MIT
/* The totals and the findings at the top of the HTML page. A zeroed struct is empty. */
#pragma once

#include "tool/analysis/export/records.h"
#include "util/string_map.h"

enum topic {
    TOPIC_KERNELS,
    TOPIC_TRANSFERS,
    TOPIC_CALLS,
    TOPIC_ERRORS,
    TOPIC_UNFINISHED,
    TOPIC_WARNINGS,
    TOPIC_LEAKS,
    TOPIC_LOSSES,
    TOPICS,
};

struct page_totals {
    struct string_map by_topic[TOPICS];
    struct text key; /* scratch */
};

/* `item` is the index of the record's item on the timeline, or ABSENT. */
void totals_add_call(struct page_totals *totals, const struct call_record *call, uint64_t item);
void totals_add_work(struct page_totals *totals, const struct work_record *work, uint64_t item);
void totals_add_note(struct page_totals *totals, const struct note_record *note, uint64_t item);
void totals_add_object(struct page_totals *totals, const struct object_record *object);

/* Adds a member for each topic to a JSON object. */
void totals_add_json(struct text *out, const struct page_totals *totals);

void totals_free(struct page_totals *totals);
