// SPDX-License-Identifier: MIT
/* Questions that load other people's libraries, and are therefore asked in a child. */
#pragma once
#include "util/text.h"

typedef void probe_fn(struct text *out, const void *context);

/* The error says what became of the child: "has crashed" or the like. */
bool probe_in_child(probe_fn *probe, const void *context, struct text *out, struct error *error);

/* A line "INDEX\tNAME\tPLATFORM\tPCI" for each device of OpenCL, and then of CUDA. */
void probe_devices(struct text *out, const void *unused);
