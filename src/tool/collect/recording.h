// SPDX-License-Identifier: MIT
/* From an arena's rings, through a spool, to a finished trace. */
#pragma once

#include "tool/collect/cap.h"
#include "tool/collect/drain.h"
#include "tool/collect/thread_names.h"
#include "util/output_file.h"
#include "util/worker.h"

/*
 * Writers call when they have a batch; this is for the pages of those that never get one together.
 */
#define HOUSEKEEPING_NS NS_PER_SECOND

struct recording {
    struct drain *drain;
    struct output output;
    struct spool spool;
    struct cap cap; /* these two may be set after recording_start() */
    struct worker *writer;
    struct thread_names names;
    struct page *batch;
    uint64_t last_housekeeping;
    int problem;      /* the errno of the first write that failed; nothing is written after it */
    uint64_t bytes;   /* of the finished trace */
    bool is_left_out; /* it has no events, and would have displaced a file */
};

/* `uses` is as for output_prepare(). */
bool recording_start(struct recording *recording, struct arena *arena, const char *path,
                     struct file_uses *uses, struct error *error);

/* For pages that the caller has read from the drain. False once there is a `problem`. */
bool recording_store(struct recording *recording, const struct drain_stream *stream,
                     const struct page *pages, size_t count);

/*
 * Spools the full pages of the rings that have asked for it; or of all, now and then or if told.
 * Returns whether there is more already.
 */
bool recording_collect(struct recording *recording, bool all);

/* Spools the full pages that all rings hold now, however many there are. */
void recording_catch_up(struct recording *recording);

/*
 * Takes in what an earlier collector spooled from the same arena. False if that is not to be
 * found.
 */
bool recording_resume(struct recording *recording, const char *spool_path);

/* After drain_end(), for a caller whose facts depend on the last events. */
void recording_take_the_rest(struct recording *recording);

/* The facts of who wrote a trace of that arena, and where and when its run began. */
void recording_add_origin(struct metadata *metadata, const struct arena_header *header);

/*
 * Takes the rest, and writes the trace with these facts and the arena's. False if it has a
 * `problem`.
 */
bool recording_finish(struct recording *recording, struct metadata *metadata);

void recording_close(struct recording *recording, bool keep_spool);
