// SPDX-License-Identifier: MIT
/*
 * A gate marks what may depend on a user event that has not been set, and so must not be waited
 * for. All gates open together, when no such event is left. 0 is no gate.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The gate of what the program releases by means that flyrec cannot see. */
#define GATE_FOR_GOOD UINT64_MAX

bool gate_is_closed(uint64_t gate);

/* For each user event: when it is made, which gives its gate, and when it has been set. */
uint64_t gate_close(void);
void gate_open(void);

/*
 * A hazard (see inproc/tracer/values/hidden_dependencies.h) that counts only once its gate is open.
 * Until then, whatever it can hold up is behind the gate too.
 */
void gated_hazard_begin(uint64_t gate);
void gated_hazard_end(uint64_t gate);

/* Whether the process has ever had one. */
bool gated_hazards_have_begun(void);
