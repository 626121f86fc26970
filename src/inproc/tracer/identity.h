// SPDX-License-Identifier: MIT
/* Records a device's identity for `flyrec info`, and tells whether --device selects the device. */
#pragma once
#include "shared/events/events.h"
#include "shared/settings/settings.h"

#define IDENTITY_TEXT_MAX 256
#define PCI_FORMAT "%04x:%02x:%02x.%x"

struct device_choice {
    struct device_choice *next;
    struct device_event *event; /* of its definition */
    bool is_wanted;             /* by --device */
    /* Optional: finds the event's `ordinal`, if that is 0 and --device needs it. */
    uint32_t (*find_ordinal)(struct device_choice *choice);
};

/* Fills in `ignored` and `firmware`, and records `event`. `choice` must never be freed. */
void identity_record(struct device_event event, struct device_choice *choice);

/* Decides again which devices are wanted. */
void identities_select(const struct settings *settings);
