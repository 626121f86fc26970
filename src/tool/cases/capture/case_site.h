// SPDX-License-Identifier: MIT
/* The call site of a captured launch, which owns its frames and outlives the run's own sites. */
#pragma once

#include "tool/reader/sites.h"

/* `text` is that of the user's line. It has no frames yet, and its keys stay 0. */
struct site *case_site_new(const char *text);

/* Appends a copy of the caller of the frames so far. Its `text` is not used. */
void case_site_add_frame(struct site *site, const struct frame *frame);

/* Both take NULL, for a site that is not known. */
struct site *case_site_copy(const struct site *site);
void case_site_free(struct site *site);
