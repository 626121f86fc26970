// SPDX-License-Identifier: MIT
/* dat_repeater IN OUT EVENTS makes a long kernel trace, by repeating a short one. */
#include "tracedat/reader.h"
#include "tracedat/writer.h"
#include "util/io.h"

#include <fcntl.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    struct error error = {"usage: dat_repeater IN OUT EVENTS"};
    struct trace *trace = argc == 4 ? trace_open_any(argv[1], &error) : NULL;
    struct writer writer;
    uint64_t offset = 0;

    if (!trace) {
        say("%s", error.message);
        return 1;
    }
    writer_start(&writer, open_scratch_beside(argv[2]), true, PAGE_BYTES, "local");
    for (enum tracedat_id id = ID_KALLSYMS; id <= ID_PRINTK; id++) {
        struct text body = {0};

        if (file_load_section(&trace->file, id, &body, &error) && body.length > 4)
            text_add_bytes(id == ID_KALLSYMS ? &writer.symbols : &writer.strings, body.data + 4,
                           body.length - 4);
        text_free(&body);
    }
    for (int64_t left = strtoll(argv[3], NULL, 10); left > 0; offset += 100 * NS_PER_SECOND) {
        trace_seek(trace, 0);
        for (const struct event *event; left > 0 && (event = trace_next(trace)); left--) {
            const struct foreign_format *format = event->format->foreign;
            uint16_t id = (uint16_t)writer_add_format(&writer, format->stored_system, format->text,
                                                      (struct format_metadata){0}, 0);
            uint8_t *payload = writer_reserve(&writer, writer_stream(&writer, 0, event_cpu(event)),
                                              event->time + offset, event->size);

            memcpy(memcpy(payload, event->payload, event->size), &id, sizeof id);
            tasks_name(&writer.tasks, ANY_INSTANCE, event->owner.tid, event->owner.tid, 0,
                       event->comm);
        }
    }

    bool written = writer_finish(&writer, open(argv[2], O_RDWR | O_CREAT | O_TRUNC, 0666));

    writer_free(&writer);
    trace_close(trace);
    return !written;
}
