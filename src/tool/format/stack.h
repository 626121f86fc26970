// SPDX-License-Identifier: MIT
/* A site's text with a line for each frame. A long frame loses its templates' arguments. */
#pragma once

#include "util/text.h"

/* The innermost frame. Returns the frames of its callers, or NULL. */
const char *render_first_frame(struct text *out, const char *frames);

/* Whole lines, each of which begins with `lead`; none for NULL. */
void render_frames(struct text *out, const char *lead, const char *frames);
