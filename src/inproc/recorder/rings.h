// SPDX-License-Identifier: MIT
/* How a writer gets a ring from the arena, and what it does when that ring is full. */
#pragma once

#include "shared/arena/arena.h"
#include "shared/ring/writer.h"

/* The rings that serve one purpose, such as a channel or the formats, and their settings. */
struct ring_group {
    enum ring_kind kind;
    uint32_t slot;                 /* as in struct ring */
    struct arena_channel *channel; /* or NULL */
    uint32_t page_limit;           /* of each ring of events */
    uint32_t batch_pages;          /* wake the collector when more pages than this are unread */
    uint64_t needed_from; /* for definitions: pages with an earlier sequence may be reused */
    uint64_t opened_at;   /* when the channel was reopened; rings left earlier are reused first */
};

/*
 * Gives `writer` a ring of this group: a new one, or one whose writer has gone. `self` is from
 * arena_owner_self(). Returns false when the arena has none left.
 */
bool rings_claim(struct arena *arena, const struct ring_group *group, uint64_t self,
                 struct ring_writer *writer);

void rings_give_back(struct ring_writer *writer, uint64_t time);

/* Frees those of a thread's rings whose channels are closed, for whoever writes there next. */
void rings_give_back_closed(struct arena *arena, struct ring_writer *writers, uint32_t count);

/* Frees the rings that this process held before it called exec. */
void rings_give_back_stale(struct arena *arena, uint64_t self);

/* Whether a collector takes the pages of such rings, so that writers may wait for it. */
bool rings_are_drained(const struct arena *arena, enum ring_kind kind);

/* The fewest pages of definitions that a process writes before it rewrites the live ones. */
uint32_t rings_definition_pages(const struct arena *arena);

/*
 * Grows, waits or overwrites until the ring can turn. False if the event must be dropped. `process`
 * is the writer's number.
 */
bool rings_make_room(struct arena *arena, const struct ring_group *group,
                     struct ring_writer *writer, uint32_t process);
