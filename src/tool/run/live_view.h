// SPDX-License-Identifier: MIT
/* One of the texts that are written while a program runs: the live view, or the log. */
#pragma once

#include "shared/arena/arena.h"
#include "tool/analysis/view.h"
#include "tool/collect/feed.h"
#include "tool/options/command.h"
#include "tool/reader/elf_formats.h"
#include "util/output_file.h"
#include "util/worker.h"

/* Set the first seven, and zero the rest. */
struct sink {
    struct output *output; /* NULL for standard error */
    struct printer printer;
    struct worker *worker;
    const struct elf_formats *image; /* or NULL */
    uint64_t cap;                    /* 0 for none */
    bool evicts;
    struct arena_header *arena; /* whose writers wait while the text is being written */
    bool is_full;
    uint64_t written;
    struct feed feed;
    struct view view;
    struct tracker tracker;
    uint64_t until;
};

/* It points into itself, so it must stay where it is. */
void sink_start(struct sink *sink, const struct request *request, const struct formats *formats,
                enum view_kind kind, bool brief);

/* Has its worker write the feed's events up to `until`. Wait for that worker afterwards. */
void sink_write(struct sink *sink, uint64_t until);

/* Returns false, having said why, if it could not all be written. A closed pipe is no failure. */
bool sink_finish(struct sink *sink);

void sink_free(struct sink *sink);
