// SPDX-License-Identifier: MIT
/*
 * The one place where the bytes of a user's file become text: UTF-8 without NULs or byte-order
 * marks, whose lines end in a line feed alone. Nothing is guessed or repaired.
 */
#pragma once

#include "util/text.h"

#include <iconv.h>

struct text_decoder {
    /* Set by the caller: */
    const char *name;     /* of the file, for errors */
    const char *encoding; /* an iconv name, or NULL for UTF-8; a byte-order mark overrides it */
    bool has_option;      /* errors may suggest --encoding */

    iconv_t converter;
    uint64_t whole_lines;
    bool after_return, in_line;
};

/*
 * Moves the next part of a file from `bytes` to the end of `out`. An incomplete last character
 * stays in `bytes`. The first part must have at least four bytes, unless it is the whole file.
 */
bool text_decoder_add(struct text_decoder *decoder, struct text *bytes, bool is_last,
                      struct text *out, struct error *error);

void text_decoder_free(struct text_decoder *decoder);

/* Replaces the bytes of a whole file by their text. `name` is the file's, for errors. */
bool text_decode(struct text *file, const char *name, struct error *error);
