// SPDX-License-Identifier: MIT
#include "inproc/tracer/points.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/objects/definitions.h"
#include "inproc/tracer/objects/table.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/visit.h"
#include "shared/settings/selection.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool points_in_use;

bool points_are_wanted(void)
{
    return (session_start() || visits_are_allowed()) && !session_captures &&
           device_kinds_wanted(&session_own_settings);
}

bool points_are_wanted_of(const struct signature *signature, uint64_t number)
{
    return session_is_recording() && points_are_wanted() &&
           device_kinds_wanted(&session_settings) && session_window_is_open() &&
           (!signature || selection_has_launch(&session_settings, signature->name, number));
}

struct device_buffer *points_device_buffer(int64_t device, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table device_buffers;
    uint64_t key = (uint64_t)getpid() << 32 | (uint32_t)device;
    struct device_buffer *device_buffer = table_find(&device_buffers, key);

    if (device_buffer)
        return device_buffer;
    if (!lock_with_timeout(&lock)) {
        error_set(error, "another thread has been setting them up for too long");
        return NULL;
    }
    device_buffer = table_find(&device_buffers, key);
    if (!device_buffer &&
        (device_buffer = device_buffers_open(session_settings.region_bytes, 0, error)) &&
        !(device_buffer = table_add(&device_buffers, key, device_buffer)))
        error_set(error, "there is no memory for them");
    pthread_mutex_unlock(&lock);
    return device_buffer;
}

void points_scope_init(uint32_t scope[static FLYREC_SCOPE_WORDS],
                       const struct device_region *region, uint64_t command,
                       const struct signature *signature, uint64_t number)
{
    device_scope_init(scope, &session_settings, region);
    scope[FLYREC_SCOPE_COMMAND] = (uint32_t)command;
    scope[FLYREC_SCOPE_SIGNATURE] = signature ? signature->id : 0;
    scope[FLYREC_SCOPE_LAUNCH] = (uint32_t)number;
}

static bool note(const struct instrumentation_event *event)
{
    uint64_t key = hash_number(hash_string(event->program, span_string(event->detail)),
                               event->outcome << 8 | event->transport);
    struct definition *known = definition_find(DEFINED_INSTRUMENTATION, key);

    definition_release(known ? known
                             : definition_add(DEFINED_INSTRUMENTATION, key,
                                              (struct definition){.type = &instrumentation_schema,
                                                                  .event = (void *)event}));
    return !known;
}

void points_note_on(uint64_t program, enum transport transport)
{
    /* Relaxed: see points_are_in_use(). */
    __atomic_store_n(&points_in_use, true, __ATOMIC_RELAXED);
    note(&(struct instrumentation_event){
        .program = program, .outcome = INSTRUMENTED, .transport = transport});
}

void points_note_off(uint64_t program, enum instrumentation_outcome outcome, const char *format,
                     ...)
{
    char detail[480];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    if (note(&(struct instrumentation_event){.program = program,
                                             .outcome = outcome,
                                             .transport = session_settings.transport,
                                             .detail = string_span(detail)}))
        session_warn(OBJECT_NONE, "trace points are off: %s", detail);
}

bool points_drain(struct device_buffer *device_buffer, const struct device_region *mirror,
                  mirror_copy *copy, void *context)
{
    struct region_progress progress = {0};
    size_t head = region_head_bytes(mirror);

    if (!copy(context, 0, head, mirror->words, false))
        return false;
    for (uint32_t shard = 0; shard < mirror->shards; shard++) {
        size_t first = region_slot_offset(mirror, shard, 0),
               annex = region_annex_offset(mirror, shard, 0);
        size_t count = min_u64(region_counter(mirror, shard, FLYREC_SHARD_HEAD), mirror->slots);

        if (count && (!copy(context, first * sizeof(uint32_t), count * SLOT_BYTES,
                            mirror->words + first, false) ||
                      !copy(context, annex * sizeof(uint32_t), count * ANNEX_BYTES,
                            mirror->words + annex, false)))
            return false;
    }
    device_buffer_forward(device_buffer, mirror, &progress, FORWARD_AND_CLOSE);
    memset(mirror->words, 0, head);
    return copy(context, 0, head, mirror->words, true);
}
