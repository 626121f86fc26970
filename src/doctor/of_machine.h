// SPDX-License-Identifier: MIT
/* What this machine says of each layer. */
#pragma once
#include "doctor/findings.h"
#include "schema/settings.h"

/* flyrec's own files. */
void examine_installation(struct findings *findings);

/* Drivers, devices and shared memory. The drivers are started in a child, which may hang or crash.
 */
void examine_machine(struct findings *findings, const struct settings *settings);
