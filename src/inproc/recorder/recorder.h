// SPDX-License-Identifier: MIT
/*
 * The recorder as the tracer uses it. Nothing here exits, allocates from the heap or changes errno,
 * and a recorded event survives any death of the process.
 */
#pragma once

#include "inproc/recorder/clock.h"
#include "inproc/recorder/payload.h"
#include "shared/settings/settings.h"

/*
 * Joins the launcher's arena, or keeps one of its own and says how to recover it. Call it once,
 * before anything else here. Returns the settings; or NULL without an arena, and then events are
 * ignored. With a standby arena they are ignored too, except during a visit.
 */
const struct settings *recorder_start(void);

/* A visit of `flyrec -p` begins with `settings`, which must stay valid; or with NULL it ends. */
void recorder_set_visit(const char *settings);

/* Records the process again, and calls `restate` as record_definition() does. */
void recorder_restate(void (*restate)(void));

/* A number that is unique in the run. */
uint64_t recorder_next(enum arena_counter counter);

/* The arena's flags ARENA_CAPTURES and ARENA_HOLDS_LAUNCHES; 0 once the collector has gone. */
uint32_t recorder_capture_flags(void);

/* Whether old events are overwritten, as in a flight recorder, unless a collector attaches. */
bool recorder_overwrites(void);

/* Whether the time is within --delay and --duration, which count from the making of the arena. */
bool recorder_window_is_open(const struct settings *settings);

/*
 * Records an event that later ones refer to. Now and then it calls `restate`, which must pass every
 * definition that is still needed, including this one, to record_definition_again().
 */
void record_definition(struct event_type *type, const void *event, void (*restate)(void));
void record_definition_again(struct event_type *type, const void *event);

/* How many bytes of definitions the tracer should keep alive, since each is recorded again and
 * again. */
size_t recorder_room_for_definitions(void);

/* Records one of the structs of shared/events/events.h. See also inline_write.h. */
void record_event(struct event_type *type, uint64_t time, const void *event);

/*
 * Records an event in this thread's ring, whatever the state of the thread, the ring and the type.
 * `fixed` holds the fields of fixed size, and `spans` the others, which may have any length.
 */
void record_slowly(struct event_type *type, uint64_t time, struct span fixed,
                   const struct span *spans);
