// SPDX-License-Identifier: MIT
/* Records what a device is, for `info`, and tells whether --device means it. */
#pragma once
#include "shared/events/events.h"

#define IDENTITY_TEXT_MAX 256
#define PCI_FORMAT "%04x:%02x:%02x.%x"

/* `event` lacks only `ignored` and `firmware`. Returns whether its commands are to be traced. */
bool identity_record(struct device_event event);
