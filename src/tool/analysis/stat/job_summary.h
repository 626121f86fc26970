// SPDX-License-Identifier: MIT
/* `flyrec stat` over many files: each kernel's spread across them, and the straggler. */
#pragma once

#include "tool/analysis/stat/job.h"
#include "tool/output/printer.h"

void job_summary_print(struct printer *printer, const struct job *job);

/* Members of a JSON object. */
void job_summary_add_json(struct text *out, const struct job *job);
