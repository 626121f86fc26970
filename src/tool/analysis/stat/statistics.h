// SPDX-License-Identifier: MIT
/* Totals by kernel, by function and by direction of transfer. */
#pragma once

#include "tool/analysis/stat/command_statistics.h"
#include "tool/analysis/stat/device_statistics.h"
#include "tool/analysis/stat/foreign_statistics.h"
#include "tool/reader/filter.h"
#include "tool/reader/messages.h"

struct kernel_statistics {
    char *name;
    uint64_t launches; /* queued, whether they finished or not */
    uint64_t finished;
    uint64_t failed; /* on the device */
    struct distribution device_ns;
};

struct call_statistics {
    char *name;
    uint64_t count, errors, unfinished, host_ns;
};

struct transfer_statistics {
    uint64_t count, bytes;
    uint64_t timed_bytes, device_ns;
};

/* All zero is empty. */
struct statistics {
    struct map kernels, calls; /* by the hash of the name */
    struct transfer_statistics transfers[DIRECTION_COUNT];
    unsigned __int128 launch_times; /* their sum */
    struct message_statistics messages;
    struct foreign_statistics foreign;
    struct device_statistics devices;
    struct command_statistics commands; /* statistics_add() gives it only those of libraries */
};

/* For an operation that has passed the filter. */
void statistics_add(struct statistics *statistics, const struct filter *filter,
                    const struct operation *operation);

void statistics_add_standalone(struct statistics *statistics, const struct catalog *catalog,
                               const struct event *event);

void statistics_add_calls_and_transfers(struct statistics *to, const struct statistics *from);

/* Arrays on the heap, as long as the maps, with the most time first. */
struct kernel_statistics **statistics_kernels(const struct statistics *statistics);
struct call_statistics **statistics_calls(const struct statistics *statistics);

void statistics_free(struct statistics *statistics);
