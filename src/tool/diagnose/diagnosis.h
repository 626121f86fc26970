// SPDX-License-Identifier: MIT
/* Says why a result is empty or doubtful, and what to try next. */
#pragma once

#include "tool/reader/filter.h"
#include "tool/reader/sites.h"
#include "util/text.h"

/* For a run, or a trace, without a single accelerator call or without a platform. */
void diagnose_emptiness(const struct catalog *catalog, const char *program);

/*
 * `launches` passed the selection. Returns false if the user has named a kernel that is not
 * there.
 */
bool diagnose_selection(const struct catalog *catalog, const struct settings *settings,
                        uint64_t launches);

/* For what is asked of a trace but was not recorded. `calls` passed the selection. */
void diagnose_recording(const struct catalog *catalog, const struct settings *settings,
                        uint64_t calls);

/* For a trace that is not one run's recording. Returns what diagnose_selection() does. */
bool diagnose_mixture(const char *path, const struct filter *filter);

/* For a program that opened channels, and has not one event in them. */
void diagnose_silence(const struct catalog *catalog, const struct metadata *metadata);

/* For a selection of channels or levels that nothing passed. */
void diagnose_messages(const struct filter *filter, const struct metadata *metadata);

/*
 * For a capture that is empty, or lacks the trace points that it should have: what the doctor would
 * say. Returns false if that has explained a lack of launches.
 */
bool diagnose_capture(const struct catalog *catalog, const struct metadata *metadata);

/* Whether a device could not do what --sub-mode asked. */
bool diagnose_refusal(const struct catalog *catalog);

/* How many events were lost, and which option keeps more. `facts` may be NULL. */
void diagnose_loss(const struct catalog *catalog, const struct metadata *metadata);

/* The same for a flight recorder, where to overwrite is normal, and not said if `quiet`. */
void diagnose_retention(const struct catalog *catalog, const struct metadata *metadata, bool quiet);

/* A device's fault, for the commands whose output does not show it. */
void diagnose_fault(const struct catalog *catalog);

/*
 * Names the functions that `who` was given untraced, and what follows from that. Returns whether
 * there are any.
 */
bool diagnose_untraced(const struct catalog *catalog, const char *who, const char *consequence);

/* Which modules could not be read for the sites that have been shown, and why. */
void diagnose_sites(const struct sites *sites);
