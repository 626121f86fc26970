// SPDX-License-Identifier: MIT
/*
 * The options that reach into the traced program. Each has one parser, whether it comes from the
 * command line, from its variable in the environment, or from a trace that was recorded with it.
 */
#pragma once

#include "arena/arena.h"
#include "schema/elements.h"

#define DEFAULT_VALUES 8
#define ALL_VALUES UINT64_MAX

enum setting {
    SETTING_EVENTS,
    SETTING_KERNEL,
    SETTING_LAUNCH,
    SETTING_KERNEL_FILTER,
    SETTING_VALUES,
    SETTING_WHEN,
    SETTING_SHOW_CONST,
    SETTING_TYPE,
    SETTING_TRANSFER_TYPE,
    SETTING_NULL_BUFFER,
    SETTING_SYNC,
    SETTING_CLOCK,
    SETTING_ON_FULL,
    SETTING_BUFFER_SIZE,
    SETTING_LEVEL,
    SETTING_ARENA_SIZE,
    SETTING_KEEP,
    SETTING_AT_EXIT,
    SETTING_HASH,
    SETTING_NAN,
    SETTING_DEVICE_TIMES,
    SETTING_COUNT,
};

struct settings {
    const char *text[SETTING_COUNT]; /* as given, or NULL; lists are read from here */
    uint64_t values;                 /* elements of each buffer; 0 for none */
    unsigned moments;                /* enum moment */
    bool show_const;
    bool sync;
    bool hash, nan;
    bool device_times;
    bool ordered_clock;
    struct element transfer_type;
    enum on_full on_full;
    uint64_t ring_bytes;
    uint64_t arena_bytes; /* 0 for the default */
    uint32_t kept_arenas;
    bool keep_at_exit;
};

/* Reads sizes like 64K and 8M. */
bool parse_size(const char *text, uint64_t *bytes, struct error *error);

const char *setting_variable(enum setting setting);

/* Whether giving it again adds to a comma-separated list. */
bool setting_is_list(enum setting setting);

void settings_init(struct settings *settings);

/* `text` must outlive the settings. On failure nothing changes, and the error does not name it. */
bool settings_set(struct settings *settings, enum setting setting, const char *text,
                  struct error *error);

/* Takes what is not yet set from the environment. A bad variable is skipped, and the error. */
bool settings_from_environment(struct settings *settings, struct error *error);

/* Writes "VARIABLE=text" for all that is set, a line each. Returns the size that this needs. */
size_t settings_to_text(const struct settings *settings, char *text, size_t size);

/* Takes what is not yet set from such text, which it cuts up and which must outlive it. */
void settings_from_text(struct settings *settings, char *text);

/* What --type says of a kernel's parameter, or else `declared`. */
struct element settings_element(const struct settings *settings, const char *kernel,
                                const char *parameter, size_t index, struct element declared);

bool settings_is_null_buffer(const struct settings *settings, int64_t buffer);
