// SPDX-License-Identifier: MIT
/* The stack of a call site, a frame to a line. In a long frame, template arguments become <...>. */
#pragma once

#include "util/text.h"

/* Writes the innermost frame. Returns the frames of its callers, or NULL. */
const char *render_first_frame(struct text *out, const char *frames);

/* Writes a line that begins with `lead` for each frame. `frames` may be NULL. */
void render_frames(struct text *out, const char *lead, const char *frames);
