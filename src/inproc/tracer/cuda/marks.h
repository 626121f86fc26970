// SPDX-License-Identifier: MIT
/* The program's events. Each stands for the command that it was last recorded with. */
#pragma once

#include "inproc/tracer/cuda/api.h"

/* For a record that does not prove the end of one stream's commands, as by a launch's attribute. */
void mark_set_without_stream(CUevent event, uint64_t command);
