// SPDX-License-Identifier: MIT
#include "tool/reader/frame.h"

#include "shared/base/affix.h"
#include "util/alloc.h"
#include "util/paths.h"

#include <inttypes.h>
#include <stdlib.h>

#define LONG_FUNCTION 48
#define ANONYMOUS "(anonymous namespace)::"

/* Leaves out what stands between the brackets. False if they do not pair, as in `operator<`. */
static bool add_without_brackets(struct text *out, const char *function)
{
    size_t depth = 0;

    for (const char *at = function; *at; at++) {
        if (!depth && starts_with(at, ANONYMOUS)) {
            at += strlen(ANONYMOUS) - 1;
        } else if (*at == '<' || *at == '(') {
            if (depth++ == 0)
                text_add(out, *at == '<' ? "<...>" : at[1] == ')' ? "()" : "(...)");
        } else if (*at == '>' || *at == ')') {
            depth -= depth != 0;
        } else if (!depth) {
            text_add_char(out, *at);
        }
    }
    return depth == 0;
}

void frame_describe(struct frame *frame)
{
    const char *function = frame->function;
    struct text shortened = {0};

    if (function && frame->module && strlen(function) > LONG_FUNCTION &&
        add_without_brackets(&shortened, function))
        function = text_string(&shortened);
    /* Line 0 is a compiler's mark for a call that stands for those of several lines. */
    if (frame->file && !frame->line)
        frame->text = xasprintf("%s (%s)", function ? function : "?", path_name(frame->file));
    else if (frame->file)
        frame->text =
            xasprintf("%s (%s:%d)", function ? function : "?", path_name(frame->file), frame->line);
    else
        frame->text = xasprintf("%s%s%s+0x%" PRIx64 "%s", function ? function : "",
                                function ? " (" : "", frame->module ? path_name(frame->module) : "",
                                frame->address, function ? ")" : "");
    text_free(&shortened);
}

uint64_t frame_key(const struct frame *frame)
{
    const char *place = frame->file ? frame->file : frame->module;

    return hash_string(hash_string(HASH_START, place ? place : ""), frame->text);
}

void frame_free(struct frame *frame)
{
    free(frame->function);
    free(frame->file);
    free(frame->text);
}
