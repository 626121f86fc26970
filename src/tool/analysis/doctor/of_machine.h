// SPDX-License-Identifier: MIT
/* What this machine says of each layer. */
#pragma once
#include "shared/settings/settings.h"
#include "tool/diagnose/findings.h"

/* flyrec's own files. */
void examine_installation(struct findings *findings);

/* Drivers, devices and shared memory. Drivers may hang or crash, so they start in a child. */
void examine_machine(struct findings *findings, const struct settings *settings);
