// SPDX-License-Identifier: MIT
#pragma once

#include "model/sites.h"

/* Says which modules could not be read for the sites that have been shown, and why. */
void say_unresolved(const struct sites *sites);
