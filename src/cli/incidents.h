// SPDX-License-Identifier: MIT
/* Saves an incident as a folder, which is whole or absent, and on the disk when it is reported. */
#pragma once

#include "collect/launch.h"
#include "collect/tail.h"
#include "model/triggers.h"

/* Set the first four, and zero the rest. */
struct incidents {
    const struct launch *launch;
    const struct drain *drain;
    const char *beside; /* a path, in whose folder they go; NULL for the working one */
    const char *cases;  /* the folder of a capture, or NULL */
    struct tail tail;
    unsigned count;
};

/* Says what has happened, and where it is saved or why not. */
void incidents_save(struct incidents *incidents, struct triggers *triggers,
                    const struct firing *firing);
