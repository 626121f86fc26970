// SPDX-License-Identifier: MIT
/* Which calls and launches the user wants: the same answers when recording and when reading. */
#pragma once

#include "shared/settings/settings.h"

struct call_selection {
    bool succeeded; /* wanted if it succeeds, or has not returned */
    bool failed;
    bool spelled_out; /* selected by name or by `all`, not through a class */
};

/* Without -e, everything is selected. Of the terms that match a call, the last one decides. */
struct call_selection selection_of_call(const struct settings *settings, const char *function);

/* selection_of_call(), plus what triggers need: commands, waits, allocations and failures. */
struct call_selection selection_to_record(const struct settings *settings, const char *function);

/* Whether -e selects the events of libflyrec's channels. */
bool selection_has_logs(const struct settings *settings);

/* For trace points in device code: `failed` selects FLYREC_CRIT, and `succeeded` the others. */
struct call_selection selection_of_device_points(const struct settings *settings);

/* For the commands that libraries report through <flyrec/command.h>. */
struct call_selection selection_of_offloads(const struct settings *settings);

/* What --device can match. An unknown `index` is -1, and an unknown `pci` address is "". */
struct device_identity {
    int index;
    const char *name, *platform, *pci;
};

bool selection_has_device(const struct settings *settings, const struct device_identity *device);

/* Whether --kernel, --launch or LD_KERNEL_FILTER is in force. */
bool selection_limits_launches(const struct settings *settings);

/* Whether a recording with these settings lacks commands, or calls that can order them. */
bool selection_leaves_calls_out(const struct settings *settings);

/*
 * Whether any launch of this kernel can be selected. In --kernel, a !GLOB leaves kernels out
 * wherever it stands in the list, and a list of only such terms selects all other kernels.
 */
bool selection_has_kernel(const struct settings *settings, const char *kernel);

bool selection_has_launch(const struct settings *settings, const char *kernel, uint64_t number);

/* These validate the value of -e, of --launch, and of LD_KERNEL_FILTER. */
bool selection_check_events(const char *text, struct error *error);
bool selection_check_launches(const char *text, struct error *error);
bool selection_check_kernel_filter(const char *text, struct error *error);
