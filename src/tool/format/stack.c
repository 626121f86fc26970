// SPDX-License-Identifier: MIT
#include "tool/format/stack.h"

#include "tool/reader/sites.h"

#define LONG_FRAME 80

/* False if the brackets do not pair, as in the name of an operator. */
static bool add_shortened(struct text *out, const char *frame, size_t length)
{
    size_t depth = 0, kept = 0;

    for (size_t at = 0; at < length; at++) {
        if (frame[at] == '<' && depth++ == 0) {
            text_add_safe(out, frame + kept, at - kept);
            text_add(out, "<...>");
        } else if (frame[at] == '>' && depth && --depth == 0) {
            kept = at + 1;
        }
    }
    text_add_safe(out, frame + kept, length - kept);
    return depth == 0;
}

const char *render_first_frame(struct text *out, const char *frames)
{
    const char *end = strstr(frames, SITE_SEPARATOR);
    size_t length = end ? (size_t)(end - frames) : strlen(frames), start = out->length;

    if (length <= LONG_FRAME || !add_shortened(out, frames, length)) {
        out->length = start;
        text_add_safe(out, frames, length);
    }
    return end ? end + strlen(SITE_SEPARATOR) : NULL;
}

void render_frames(struct text *out, const char *lead, const char *frames)
{
    while (frames) {
        text_add(out, lead);
        frames = render_first_frame(out, frames);
        text_add_char(out, '\n');
    }
}
