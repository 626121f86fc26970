// SPDX-License-Identifier: MIT
/* The checks of `flyrec doctor` that look at this machine, and not at a trace. */
#pragma once
#include "shared/settings/settings.h"
#include "tool/diagnose/findings.h"

/* Checks that flyrec's own files are installed and load. */
void examine_installation(struct findings *findings);

/* Drivers, devices and shared memory. Drivers may hang or crash, so they start in a child. */
void examine_machine(struct findings *findings, const struct settings *settings);
