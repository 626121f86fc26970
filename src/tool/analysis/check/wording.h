// SPDX-License-Identifier: MIT
/* The words for a finding. */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "util/text.h"

/* These two are in JSON and in files of suppressions, so they never change. */
const char *flaw_kind_name(enum flaw_kind kind);
const char *cause_name(enum cause cause);

/* NULL for DOUBT_NONE. */
const char *doubt_text(enum doubt doubt);

/* "3@scale", or the name of a function. */
void mention_add_name(struct text *out, const struct mention *mention);

/* Each adds one sentence, without a full stop. */
void flaw_add_detail(struct text *out, const struct flaw *flaw);
void flaw_add_remedy(struct text *out, const struct flaw *flaw);
