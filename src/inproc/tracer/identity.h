// SPDX-License-Identifier: MIT
/* Records a device's identity for `flyrec info`, and tells whether --device selects the device. */
#pragma once
#include "shared/events/events.h"

#define IDENTITY_TEXT_MAX 256
#define PCI_FORMAT "%04x:%02x:%02x.%x"

/* Fills in `ignored` and `firmware`, and records `event`. Returns whether to trace the device. */
bool identity_record(struct device_event event);
