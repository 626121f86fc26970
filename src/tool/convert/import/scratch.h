// SPDX-License-Identifier: MIT
/* Bytes that are gathered in a file without a name, and then mapped: there may be gigabytes. */
#pragma once

#include "util/text.h"

struct scratch {
    int fd;
    struct text pending; /* add to this, and call scratch_pause() now and then */
    int problem;
    char *data; /* once it is mapped; a NUL follows it */
    size_t size;
};

/* The file goes into the folder of `beside`. A failure shows in scratch_map(). */
void scratch_start(struct scratch *scratch, const char *beside);

/* Moves what is pending to the file, once there is enough of it. */
void scratch_pause(struct scratch *scratch);
bool scratch_map(struct scratch *scratch, struct error *error);
void scratch_free(struct scratch *scratch);
