// SPDX-License-Identifier: MIT
/* The file of --config-file. Its keys are those of NVIDIA's doca_dpa_hl_tracer. */
#pragma once
#include "util/text.h"
#include "util/worker.h"

#define CONFIG_MAX_BYTES (1u << 20)
#define MIN_TRACE_CAP (16u << 10)
#define MIN_LOG_CAP 256

enum cap_policy {
    POLICY_UNSET = -1,
    POLICY_STOP,
    POLICY_EVICT,
};

enum thread_role {
    THREAD_RECEIVER,
    THREAD_BINARY_WRITER,
    THREAD_FILE_WRITER,
    THREAD_PRINTER,
    THREAD_ROLES,
};

struct config {
    uint64_t log_cap, trace_cap; /* in bytes; 0 for none */
    enum cap_policy policy;
    struct worker_plan threads[THREAD_ROLES];
};

void config_init(struct config *config);
bool config_load(struct config *config, const char *path, struct error *error);

/*
 * Takes the text of --max-size, which replaces a file's cap of the trace. The oldest events are
 * evicted, unless that file has set another policy.
 */
bool config_set_max_size(struct config *config, const char *text, struct error *error);

/* Adds a NUL-terminated string "GROUP.KEY=VALUE" for each key. */
void config_describe(const struct config *config, struct text *lines);
