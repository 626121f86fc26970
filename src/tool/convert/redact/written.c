// SPDX-License-Identifier: MIT
#include "tool/convert/redact/written.h"

#include "tool/convert/conversion.h"
#include "tracedat/context.h"
#include "tracedat/written_type.h"
#include "util/io.h"

#include <stdlib.h>

bool trace_is_written(const struct trace *trace)
{
    const struct formats *formats = &trace->formats;
    size_t count = 0;

    if (trace->has_recording || metadata_has(&trace->metadata, META_INPUT))
        return false;
    for (size_t id = 0; id <= formats->highest; id++) {
        const struct format *format = formats->by_id[id];

        if (format && !(format->foreign && format->foreign->type_metadata))
            return false;
        count += format != NULL;
    }
    return count != 0;
}

static bool copy_event(struct writer *writer, struct map *types, const struct event *event,
                       struct error *error)
{
    const struct format *format = event->format;
    int instance = writer_instance(writer, event_instance_name(event));
    struct writer_stream *stream =
        instance < 0 ? NULL : writer_stream(writer, (uint32_t)instance, event_cpu(event));
    struct written_type *type = map_get(types, format->id);

    if (!stream || !tasks_name(&writer->tasks, ANY_INSTANCE, event->owner.tid, event->owner.pid, 0,
                               "redacted"))
        return fail(error, "the trace has more CPUs or tasks than a copy can hold");
    if (!type &&
        !(type = written_type_define(writer, format->system, format->name, NULL, 0, error)))
        return false;
    map_set(types, format->id, type);
    if (event->lost)
        writer_lose(stream, 0, event->lost_uncounted && event->lost == 1 ? 0 : event->lost);

    struct common_fields *record =
        written_type_append(type, writer, stream, event->time, event->owner.tid, NULL, error);

    if (record)
        context_store(record, context_of(event));
    return record != NULL;
}

bool redact_written_trace(struct trace *trace, struct output *output, struct error *error)
{
    int scratch = open_scratch_beside(output->scratch);
    struct map types = {0};
    struct writer writer;
    bool sound = true;

    if (scratch < 0)
        return output_fail(output, error);
    writer_start(&writer, scratch, true, PAGE_BYTES, trace_clock_name(trace));
    metadata_add_number(&writer.metadata, META_REDACTED, 1);
    for (const struct event *event; sound && !writer.problem && (event = trace_next(trace));)
        sound = copy_event(&writer, &types, event, error);
    map_free(&types, free);
    if (sound)
        return conversion_finish(&writer, output, error);
    writer_free(&writer);
    return false;
}
