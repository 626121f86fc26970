// SPDX-License-Identifier: MIT
/* The cases of a capture on the disk: saving them, and under --last making way for newer ones. */
#pragma once
#include "tool/cases/capture/programs.h"

struct shelved_case {
    struct test_case test; /* it holds a reference to each of its blobs */
    uint32_t build;
    int64_t device;
    bool open;    /* its launch may have more to say */
    bool dropped; /* it is off the disk for good, and holds no blobs */

    /* The shelf's own: */
    bool has_units, on_disk;
    uint64_t manifest_bytes;
    uint64_t *counted_in; /* one of the shelf's counts, or NULL */
    struct shelved_case *older, *newer;
};

/* Set `last` and the store's budget, and zero the rest. */
struct shelf {
    uint64_t last; /* how many cases to keep; 0 for all */
    struct store store;
    struct programs programs;

    uint64_t cases, unsupported, unfinished; /* that are there now */
    uint64_t ends;
    struct shelved_case *oldest, *newest; /* under --last */
};

bool shelf_open(struct shelf *shelf, const char *root, const char *dataset, struct error *error);

/* Writes its manifest, or writes it again. Results count only if it has finished. */
bool shelf_save(struct shelf *shelf, struct shelved_case *item, enum case_outcome outcome);

/* For one that is open. */
void shelf_drop(struct shelf *shelf, struct shelved_case *item);

/* It is no longer open, and the shelf takes it over. It is on the heap. */
void shelf_take(struct shelf *shelf, struct shelved_case *item);

/* All have been taken. `whole`: no launch that was selected is missing. */
void shelf_finish(struct shelf *shelf, bool whole);
void shelf_close(struct shelf *shelf);
