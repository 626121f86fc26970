// SPDX-License-Identifier: MIT
/* Turns the live events of a run into cases on a shelf. */
#pragma once
#include "tool/cases/capture/case_store.h"
#include "tool/reader/addresses.h"

#define CAPTURE_DEFAULT_BUDGET (4ull << 30)

/* Open the shelf, set the catalog, and zero the rest. */
struct capture {
    struct shelf shelf;
    const struct catalog *catalog; /* fed each event before this is */

    uint64_t too_large;  /* launches, for the budget */
    uint64_t incomplete; /* launches whose inputs never came whole */
    bool stopped;        /* the program need send no more */

    struct address_book addresses;
    struct map devices, processes;
    struct map open;  /* by the launch's id */
    struct map calls; /* by thread: the launches of the call that it is in */
};

void capture_feed(struct capture *capture, const struct event *event);

/* Saves, as unfinished, the launches that began before `time` and have their inputs. */
void capture_save_open(struct capture *capture, uint64_t time);

/* No more is to come. Only the shelf is then left to close. */
void capture_finish(struct capture *capture);
