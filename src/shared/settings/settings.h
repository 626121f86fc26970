// SPDX-License-Identifier: MIT
/*
 * The options that apply inside the traced program. Each has one parser, whether it comes from the
 * command line, from its variable in the environment, or from a trace that was recorded with it.
 */
#pragma once

#include "shared/arena/retention.h"
#include "shared/events/elements.h"
#include "shared/events/events.h"
#include "shared/settings/quantities.h"

#define DEFAULT_VALUES 8
#define ALL_VALUES UINT64_MAX
#define DEFAULT_MAX_BUFFER_BYTES (256u << 20)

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
    SETTING_UNROLL_GRAPHS,
    SETTING_CLOCK,
    SETTING_ON_FULL,
    SETTING_BUFFER_SIZE,
    SETTING_LEVEL,
    SETTING_ARENA_SIZE,
    SETTING_KEEP,
    SETTING_KEEP_SIZE,
    SETTING_AT_EXIT,
    SETTING_HASH,
    SETTING_NAN,
    SETTING_NAN_ABOVE,
    SETTING_DEVICE_TIMES,
    SETTING_MAX_BUFFER,
    SETTING_NVTX,
    SETTING_MODE,
    SETTING_SUB_MODE,
    SETTING_ITEMS,
    SETTING_DEVICE,
    SETTING_DEVICE_BUFFER,
    SETTING_DELAY,
    SETTING_DURATION,
    SETTING_HANG,
    SETTING_STACKS,
    SETTING_ON,
    SETTING_OWN,
    SETTING_TENSORS,
    SETTING_ATTACHED, /* set by `flyrec -p` alone, and never from the environment */
    SETTING_COUNT,
};

enum trigger {
    TRIGGER_NAN = 1 << 0,
    TRIGGER_ERROR = 1 << 1,
    TRIGGER_OOM = 1 << 2,
    TRIGGER_HANG = 1 << 3,
};

struct settings {
    const char *text[SETTING_COUNT]; /* as the user gave it, or NULL if unset */
    uint64_t values;                 /* how many elements of each buffer to record */
    unsigned moments;                /* bits of enum moment */
    bool show_const;
    bool sync;
    bool unroll_graphs;
    bool attached; /* the trace begins in the middle of the run */
    bool hash, nan;
    uint64_t nan_above; /* the bits of a positive double; 0 if not given */
    bool stacks;
    bool tensors;      /* only if its text is set; see settings_want_tensors() */
    unsigned triggers; /* bits of enum trigger: what saves an incident */
    bool device_times;
    uint64_t max_buffer_bytes; /* a larger allocation of CUDA's is not read whole */
    bool nvtx;
    bool ordered_clock;
    struct element transfer_type;
    enum on_full on_full;
    uint64_t ring_bytes;
    uint64_t arena_bytes; /* 0 for the default */
    struct retention_budget kept;
    bool keep_at_exit;
    bool critical_only; /* --mode CRIT */
    enum transport transport;
    uint32_t first_item[3], last_item[3];
    uint64_t region_bytes;
    uint64_t delay_ns, duration_ns; /* 0 for none */
    uint64_t hang_ns, on_hang_ns;   /* of --hang and of --on hang; 0 if not given */
};

/* Whether `elapsed_ns` after the start of the run is within --delay and --duration. */
static inline bool settings_window_has(const struct settings *settings, uint64_t elapsed_ns)
{
    return elapsed_ns >= settings->delay_ns &&
           (!settings->duration_ns || elapsed_ns - settings->delay_ns < settings->duration_ns);
}

/* Whether the user has shown that trace points in device code are expected. */
static inline bool settings_ask_for_points(const struct settings *settings)
{
    return (settings->text[SETTING_MODE] && !settings->critical_only) ||
           settings->text[SETTING_SUB_MODE] || settings->text[SETTING_ITEMS] ||
           settings->text[SETTING_DEVICE_BUFFER] ||
           (settings->text[SETTING_EVENTS] &&
            strcmp(settings->text[SETTING_EVENTS], "device") == 0);
}

/* Whether flyrec's Python module is loaded, to report a framework's operators. */
static inline bool settings_want_tensors(const struct settings *settings)
{
    return settings->text[SETTING_TENSORS] ? settings->tensors : settings->hash || settings->nan;
}

static inline bool settings_have_window(const struct settings *settings)
{
    return settings->delay_ns || settings->duration_ns;
}

const char *setting_variable(enum setting setting);

/* Whether the setting is a comma-separated list, to which a repeated option adds. */
bool setting_is_list(enum setting setting);

/* Whether the setting takes effect as a program starts, so that `flyrec -p` cannot change it. */
bool setting_is_fixed_at_start(enum setting setting);

void settings_init(struct settings *settings);

/* `text` must outlive the settings. A failure changes nothing, and its error names no option. */
bool settings_set(struct settings *settings, enum setting setting, const char *text,
                  struct error *error);

/* Reads each unset setting from the environment. Skips a bad variable, and then returns false. */
bool settings_from_environment(struct settings *settings, struct error *error);

/* Writes a line "VARIABLE=text" for each setting that is set. Returns the buffer size needed. */
size_t settings_to_text(const struct settings *settings, char *text, size_t size);

/*
 * Reads each unset setting from the output of settings_to_text(). `text` is split in place, and
 * must outlive the settings.
 */
void settings_from_text(struct settings *settings, char *text);

/* The element type that --type gives a kernel's parameter, or else `declared`. */
struct element settings_element(const struct settings *settings, const char *kernel,
                                const char *parameter, size_t index, struct element declared);

bool settings_is_null_buffer(const struct settings *settings, int64_t buffer);

static inline bool settings_watch_for_hangs(const struct settings *settings)
{
    return settings->hang_ns || settings->on_hang_ns;
}
