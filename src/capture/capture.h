// SPDX-License-Identifier: MIT
/* Turns the live events of a run into cases in a store. */
#pragma once
#include "capture/programs.h"
#include "model/addresses.h"

#define CAPTURE_DEFAULT_BUDGET (4ull << 30)

struct saved_case;

struct capture {
    /* Set `last` and the store's budget, and zero the rest. */
    uint64_t last; /* how many cases to keep; 0 for all */
    struct store store;
    const struct catalog *catalog; /* fed each event before this is */

    uint64_t cases, unsupported, unfinished; /* that are there now */
    uint64_t too_large;                      /* launches, for the budget */
    uint64_t incomplete;                     /* launches whose inputs never came whole */
    bool stopped;                            /* the program need send no more */

    struct programs programs;
    struct address_book addresses;
    struct map devices, processes;
    struct map open;  /* by the launch's id */
    struct map calls; /* by thread: the launches of the call that it is in */
    struct saved_case *oldest, *newest;
    uint64_t ends;
};

bool capture_open(struct capture *capture, const char *root, const char *dataset,
                  struct error *error);
void capture_feed(struct capture *capture, const struct event *event);

/* Saves, as unfinished, the launches that began before `time` and have their inputs. */
void capture_save_open(struct capture *capture, uint64_t time);

/* No more is to come. */
void capture_finish(struct capture *capture);
void capture_close(struct capture *capture);
