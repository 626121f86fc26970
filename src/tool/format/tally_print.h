// SPDX-License-Identifier: MIT
/* What a verdict leaves open, as lines or as a JSON array. */
#pragma once
#include "tool/format/tally.h"
#include "util/text.h"

/* "not checked: p of 2@step and 2 more: ..." */
void render_tally(struct text *out, const char *label, const struct tally *tally);
void tally_add_json(struct text *out, const char *key, const struct tally *tally);
