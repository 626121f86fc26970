// SPDX-License-Identifier: MIT
#include "tool/reader/lacks.h"

#include "tracedat/history.h"

#include "shared/api/api.h"
#include "shared/settings/selection.h"

unsigned what_is_lacking(const struct catalog *catalog, const struct trace *trace)
{
    const struct metadata none = {{0}}, *metadata = trace ? &trace->metadata : &none;
    const struct settings *recorded = &catalog->recorded;
    const char *stopped = metadata_text(metadata, META_STOPPED);
    unsigned lacks = 0;

    if (trace && trace->problem.message[0])
        lacks |= LACKS_DAMAGED_PART;
    if (catalog_host_lost(catalog) || (catalog->lost && trace && !trace->has_recording))
        lacks |= LACKS_LOST_EVENTS;
    if (settings_have_window(recorded) || catalog->was_narrowed)
        lacks |= LACKS_OUTSIDE_WINDOW;
    if (recorded->attached)
        lacks |= LACKS_OUTSIDE_WINDOW | LACKS_START | LACKS_LIFETIMES;
    if (stopped && strcmp(stopped, STOPPED_AT_DETACH) == 0)
        lacks |= LACKS_LIFETIMES;
    if (stopped)
        lacks |= LACKS_END;
    if (recorded->delay_ns || ((lacks & LACKS_HISTORY) && (recorded->on_full == ON_FULL_OVERWRITE ||
                                                           metadata_has(metadata, META_EVICTED))))
        lacks |= LACKS_START;
    if (metadata_number(metadata, META_PAST_CAP) || metadata_number(metadata, META_EVICTED) ||
        metadata_number(metadata, META_OVERWRITTEN) ||
        metadata_number(metadata, META_DAMAGED_PAGES))
        lacks |= LACKS_PAGES;
    if (selection_leaves_calls_out(recorded))
        lacks |= LACKS_DESELECTED;
    if (catalog->untraced)
        lacks |= LACKS_UNTRACED_CALLS;
    if (metadata_has(metadata, META_REDACTED))
        lacks |= LACKS_REDACTED_VALUES;
    return lacks;
}
