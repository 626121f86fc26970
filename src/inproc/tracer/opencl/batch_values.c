// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/batch_values.h"

#include <stdlib.h>

/* An event to be recorded. Its bytes are in `probe`, from `offset` on. */
struct awaited_value {
    struct values_event event;
    const struct readback *readback; /* NULL if there are none */
    uint64_t offset;
};

/* The snapshot's owner. The batch may be gone by the time that the snapshot ends. */
struct reading {
    struct memory *sources; /* what the probes read */
    char ignored[16];       /* one pixel or byte of each borrowed memory is read into it */
    size_t count;
    struct awaited_value values[];
};

static void finish(struct snapshot *snapshot, bool copied)
{
    struct reading *reading = snapshot->owner;

    for (size_t i = 0; i < reading->count; i++) {
        struct awaited_value *value = &reading->values[i];
        const struct readback *readback = value->readback;

        if (readback && copied && readback->result == SNAPSHOT_TAKEN)
            value->event.data.data = (const char *)readback->data + value->offset;
        else
            value->event.data.size = 0;
        if (readback)
            value->event.result =
                (uint16_t)(copied || readback->result != SNAPSHOT_TAKEN ? readback->result
                                                                        : SNAPSHOT_FAILED);
        record_event(&values_schema, clock_now(), &value->event);
    }
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct readback *readback = &snapshot->readbacks[i];

        if (readback->data && readback->data != reading->ignored) {
            staging_return(readback->bytes);
            free(readback->data);
        }
    }
    free(reading->sources);
    free(reading);
    free(snapshot);
}

static struct readback *add_probe(struct snapshot *snapshot, const struct memory *memory,
                                  uint64_t bytes)
{
    struct reading *reading = snapshot->owner;
    struct readback *readback = &snapshot->readbacks[snapshot->count];

    reading->sources[snapshot->count] = *memory;
    *readback = (struct readback){
        .memory = &reading->sources[snapshot->count++], .region = {1, 1, 1}, .bytes = bytes};
    return readback;
}

/* NULL unless one of the values is in that stage. */
static const struct readback *read_stage(struct snapshot *snapshot,
                                         const struct staged_values *values, struct memory stage)
{
    bool is_used = false;

    for (size_t i = 0; i < values->count; i++)
        is_used |= values->list[i].result == SNAPSHOT_TAKEN &&
                   values->list[i].is_svm == (stage.kind == MEMORY_SHARED);
    if (!is_used)
        return NULL;

    struct readback *readback = add_probe(snapshot, &stage, stage.bytes);

    readback_allocate(readback);
    return readback;
}

static void add_launch(struct snapshot *snapshot, const struct shadow *shadow,
                       const struct staged_values *values, uint64_t launch)
{
    struct reading *reading = snapshot->owner;
    const struct readback *of_buffer = NULL, *of_host = NULL;

    if (shadow) {
        of_buffer = read_stage(snapshot, values,
                               (struct memory){.handle = values->buffer,
                                               .kind = MEMORY_BUFFER,
                                               .bytes = values->buffer_bytes});
        of_host = read_stage(snapshot, values,
                             (struct memory){.handle = values->host,
                                             .kind = MEMORY_SHARED,
                                             .bytes = values->host_bytes,
                                             .reader = shadow->route->real[FN_clEnqueueSVMMemcpy]});
    }
    for (const struct staged_value *value = values->list; value < values->list + values->count;
         value++)
        reading->values[reading->count++] = (struct awaited_value){
            .event = {.command = snapshot->command,
                      .launch = launch,
                      .total = value->total,
                      .argument = value->argument,
                      .when = (uint16_t)value->when,
                      .result = SNAPSHOT_FAILED,
                      .data.size = value->bytes},
            .readback = value->result != SNAPSHOT_TAKEN ? NULL
                        : value->is_svm                 ? of_host
                                                        : of_buffer,
            .offset = value->offset,
        };
}

struct snapshot *batch_values_plan(struct command *command, const struct batch_contents *contents,
                                   const struct launch_ids *turns)
{
    const struct shadow *shadow = contents->shadow;
    size_t readbacks = shadow ? shadow->borrowed_count : 0, events = 0;

    for (size_t i = 0; i < contents->launch_count; i++) {
        if (turns[i].id && contents->launches[i].values) {
            readbacks += 2;
            events += contents->launches[i].values->count;
        }
    }
    if (!readbacks)
        return NULL;

    struct snapshot *snapshot = snapshot_new(command->id, MOMENT_AFTER, readbacks);
    struct reading *reading = calloc(1, sizeof *reading + events * sizeof reading->values[0]);
    struct memory *sources = malloc(readbacks * sizeof *sources);

    if (!snapshot || !reading || !sources) {
        free(snapshot);
        free(reading);
        free(sources);
        return NULL;
    }
    reading->sources = sources;
    snapshot->owner = reading;
    snapshot->finish = finish;
    for (size_t i = 0; i < contents->launch_count; i++)
        if (turns[i].id && contents->launches[i].values)
            add_launch(snapshot, shadow, contents->launches[i].values, turns[i].id);
    /* These reads follow the shadow, so their loans keep the memory for its copies too. */
    for (size_t i = 0; shadow && i < shadow->borrowed_count; i++) {
        const struct memory *memory = &shadow->borrowed[i].memory;

        add_probe(snapshot, memory, max_u64(memory->pixel_bytes, 1))->data = reading->ignored;
    }
    /* The command counts each probe as one event, so this difference may be negative. */
    command->digests += events - snapshot->count;
    return snapshot;
}
