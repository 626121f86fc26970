// SPDX-License-Identifier: MIT
/* An argument's contents as a NumPy array, format version 1.0. */
#pragma once
#include "tool/cases/capture/case.h"

/* Contents without a NumPy type are bytes. bf16, which NumPy lacks, becomes 16-bit integers. */
void npy_add_header(struct text *out, const struct case_argument *argument);
