// SPDX-License-Identifier: MIT
/* Says why a result is empty or doubtful, and what to try next. */
#pragma once

#include "tool/reader/filter.h"
#include "tool/reader/sites.h"
#include "util/text.h"

/* For a run, or a trace, without a single accelerator call or without a platform. */
void diagnose_emptiness(const struct catalog *catalog, const char *program);

/* `launches` is how many were selected. Returns false if a named kernel does not exist. */
bool diagnose_selection(const struct catalog *catalog, const struct settings *settings,
                        uint64_t launches);

/* Says what the options ask for that was not recorded. `calls` is how many were selected. */
void diagnose_recording(const struct catalog *catalog, const struct settings *settings,
                        uint64_t calls);

/* For a merged, imported or foreign trace. Returns what diagnose_selection() does. */
bool diagnose_mixture(const char *path, const struct filter *filter);

/* For a program that opened channels, but kept no event in them. */
void diagnose_silence(const struct catalog *catalog, const struct metadata *metadata);

/* For a selection of channels or levels that nothing passed. */
void diagnose_messages(const struct filter *filter, const struct metadata *metadata);

/*
 * For a recording that is empty or lacks trace points: says the first fault that flyrec doctor
 * would find. Returns false if it has said one.
 */
bool diagnose_capture(const struct catalog *catalog, const struct metadata *metadata);

/* Whether a device could not do what --sub-mode asked. */
bool diagnose_refusal(const struct catalog *catalog);

/* Says how many events were lost, and which option keeps more. */
void diagnose_loss(const struct catalog *catalog, const struct metadata *metadata);

/* Like diagnose_loss(), for rings that overwrite by design. `quiet` omits the overwritten. */
void diagnose_retention(const struct catalog *catalog, const struct metadata *metadata, bool quiet);

/* Says that a device faulted, if it did, for the commands whose output does not show it. */
void diagnose_fault(const struct catalog *catalog);

/* The same for the graphs that --unroll-graphs has left whole. */
void diagnose_whole_graphs(const struct catalog *catalog);

/*
 * Names the functions that `who` looked up and flyrec cannot trace, and the `consequence`. Returns
 * whether there are any.
 */
bool diagnose_untraced(const struct catalog *catalog, const char *who, const char *consequence);

/* Says which frames are missing from the sites that have been shown, and why. */
void diagnose_sites(const struct catalog *catalog, const struct sites *sites);

/* The setting that makes a library build from source. `module` made the calls; it may be NULL. */
const char *binary_cache_switch(const char *module);
