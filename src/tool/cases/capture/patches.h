// SPDX-License-Identifier: MIT
/*
 * A kernel often changes little of a buffer, and is given much the same the next time. So the last
 * input of each argument is kept, for new blobs to be patches of (tool/cases/capture/blob.h).
 */
#pragma once
#include "tool/cases/capture/blob.h"

/* All zero is empty. */
struct patches {
    struct map bases; /* by the argument's key */
    uint64_t bytes;
    struct text packed;
};

void patches_keep(struct patches *patches, uint64_t argument, const struct content *content,
                  struct span data);

/* Replaces `packed`, which is `data` compressed by itself, if a patch is clearly smaller. */
void patches_improve(struct patches *patches, void *compressor, const char *root, uint64_t argument,
                     struct span data, struct text *packed);

void patches_free(struct patches *patches);
