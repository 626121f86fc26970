// SPDX-License-Identifier: MIT
/* Commands in the terms of <flyrec/command.h>, on which the probes and `flyrec stat` must agree. */
#pragma once

#include "shared/events/events.h"

#include <flyrec/command.h>

#define COMMAND_PROVIDER "flyrec"

const char *command_kind_name(enum flyrec_command_kind kind);

enum flyrec_command_kind kind_of_command(enum command_kind kind);
enum flyrec_command_kind kind_of_transfer(enum direction direction);

/* From a launch's global sizes, which may be unaligned. */
uint64_t work_items_of(struct span sizes);

/* The bytes of a transfer. An unmap whose map was not seen has 0, and gives FLYREC_ABSENT. */
uint64_t bytes_of_transfer(enum direction direction, uint64_t bytes);

/* For a command whose call began at `start`, and whose end was `seen` at that time. */
void performance_set_times(struct flyrec_performance *performance, uint64_t start,
                           const struct complete_event *end, uint64_t seen);
