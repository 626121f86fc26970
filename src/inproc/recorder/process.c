// SPDX-License-Identifier: MIT
#include "inproc/recorder/process.h"

#include "inproc/recorder/clock.h"
#include "inproc/recorder/definitions.h"
#include "inproc/recorder/formats.h"
#include "inproc/recorder/lifecycle.h"
#include "inproc/recorder/notice.h"
#include "inproc/recorder/rings.h"
#include "inproc/recorder/thread.h"
#include "shared/arena/flags.h"
#include "shared/arena/folder.h"
#include "shared/arena/identity.h"
#include "shared/arena/liveness.h"
#include "shared/arena/request.h"
#include "shared/arena/retention.h"
#include "shared/base/environment.h"
#include "shared/base/signals.h"
#include "shared/events/events.h"
#include "shared/settings/job.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCK_BYTES (64u << 10)
/* Later forks get no `process` event in a library's arena, since each takes a page for good. */
#define DEFINED_FORKS 64

enum hold {
    HOLD_NONE,
    HOLD_TAKEN,
    HOLD_ENDED,
};

struct arena process_arena;
struct settings process_settings;

static enum {
    UNSTARTED,
    RECORDING,
    SWITCHED_OFF, /* by FLYREC_RECORD=0; the tracer goes on to STANDBY */
    STANDBY,
    OFF
} state;
static char *settings_text; /* stored with each process */
static const char *visit_text;
static const char *arena_at_load;
static struct settings settings_at_load;
static pid_t first_pid, first_session; /* of the process that began to record */

/* Static, like the other buffers here: the caller may be a signal handler on a small stack. */
static struct error error;

/* What a forked child must not inherit. */
static struct process {
    pthread_mutex_t lock;
    uint32_t number; /* 0 until register_process() has run */
    uint32_t hold;   /* enum hold */
    uint64_t self;
    char *free; /* for process_allocate() */
    size_t free_bytes;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

void process_lock(struct suspended *suspended)
{
    suspended->saved_errno = errno;
    signals_block(&suspended->signals);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &suspended->cancel_state);
    pthread_mutex_lock(&process.lock);
    if (!recorder_thread.tid)
        thread_join_writers();
}

void process_unlock(const struct suspended *suspended)
{
    pthread_mutex_unlock(&process.lock);
    pthread_setcancelstate(suspended->cancel_state, NULL);
    signals_restore(&suspended->signals);
    errno = suspended->saved_errno;
}

void *process_allocate(size_t size)
{
    size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (size > process.free_bytes) {
        size_t bytes = max_u64(size, BLOCK_BYTES);
        char *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (block == MAP_FAILED)
            return NULL;
        process.free = block;
        process.free_bytes = bytes;
    }
    process.free += size;
    process.free_bytes -= size;
    return process.free - size;
}

void process_note_environment(void)
{
    struct error ignored;

    arena_at_load = environment_value(ARENA_VARIABLE);
    settings_init(&settings_at_load);
    if (arena_at_load)
        settings_from_environment(&settings_at_load, &ignored);
}

/* The settings point into copies, since the program may reuse its environment's memory. */
static bool read_settings(bool as_at_load)
{
    static struct settings given;

    settings_init(&given);
    if (as_at_load)
        given = settings_at_load;
    if (!settings_from_environment(&given, &error))
        notice("ignoring %s", error.message);

    size_t size = settings_to_text(&given, NULL, 0);

    settings_text = process_allocate(2 * size);
    if (!settings_text)
        return false;
    settings_to_text(&given, settings_text, size);
    settings_init(&process_settings);
    settings_from_text(&process_settings, memcpy(settings_text + size, settings_text, size));
    return true;
}

/* Without a launcher, the policy of waiting means overwriting. */
static bool create_arena(enum starter starter, uint64_t ring_bytes)
{
    static char folder[PATH_MAX];
    const struct settings *settings = &process_settings;
    struct arena_plan plan = {
        .ring_bytes = settings->ring_bytes,
        .on_full = settings->on_full == ON_FULL_DROP ? ON_FULL_DROP : ON_FULL_OVERWRITE,
        .disposable = true,
        .bytes = settings->arena_bytes,
    };

    if (!plan.bytes && 4 * ring_bytes > max_u64(ARENA_DEFAULT_BYTES, 4 * plan.ring_bytes))
        plan.bytes = 4 * ring_bytes;
    if ((starter == STARTED_BY_TRACER ? folder_find : folder_find_strictly)(folder, &error)) {
        retention_make_room(folder, settings->kept, 0);
        if (arena_create(&process_arena, folder, &plan, &error)) {
            identity_of_self(process_arena.header);
#ifdef INSIDE_TRACER
            request_offer(&process_arena);
#endif
            return true;
        }
    }
    if (starter == STARTED_BY_TRACER || !arena_create_anonymous(&process_arena, &plan))
        return false;
    notice("the events of process %d can be recovered only from a core dump: %s", getpid(),
           error.message);
    return true;
}

static bool find_arena(enum starter starter, uint64_t ring_bytes)
{
    const char *named = environment_value(ARENA_VARIABLE), *path = named ? named : arena_at_load;

    if (!read_settings(!named && path) || !threads_prepare())
        return fail(&error, "it has no thread keys or memory left");
    if (path && arena_open(&process_arena, path, ARENA_WRITER, &error))
        return true;
    /* If the launcher has gone, libflyrec makes an arena of its own; the tracer does not. */
    if ((path && starter == STARTED_BY_TRACER) || !create_arena(starter, ring_bytes))
        return false;
    process_hold_arena();
    return true;
}

static bool is_switched_off(void)
{
    const char *wanted = environment_value("FLYREC_RECORD");

    return wanted && strcmp(wanted, "0") == 0;
}

static bool begin_standby(void)
{
    if (!read_settings(false) || !threads_prepare() ||
        !arena_create_standby(&process_arena,
                              &(struct arena_plan){.ring_bytes = process_settings.ring_bytes,
                                                   .on_full = ON_FULL_OVERWRITE,
                                                   .bytes = process_settings.arena_bytes}))
        return false;
    notice_keep_quiet();
    request_offer(&process_arena);
    lifecycle_watch_forks();
    clock_start(process_settings.ordered_clock);
    return true;
}

static bool begin_recording(enum starter starter, uint64_t ring_bytes)
{
    if (!find_arena(starter, ring_bytes)) {
        notice("process %d is not recorded: %s", getpid(), error.message);
        return false;
    }
    first_pid = getpid();
    first_session = getsid(0);
    lifecycle_watch_forks();
    clock_start(process_settings.ordered_clock);
    return true;
}

static void register_process(enum starter starter)
{
    static char command[16384];
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, command, sizeof command);
    struct job_place place = job_place_find(NULL);
    struct process_event event = {
        /* Relaxed: only the number matters. */
        .process = (uint32_t)__atomic_add_fetch(&process_arena.header->counters[COUNTER_PROCESS], 1,
                                                __ATOMIC_RELAXED),
        .parent_pid = getppid(),
        .rank = (uint32_t)place.rank,
        .job_size = (uint32_t)place.size,
        .command = {command, length > 0 ? (size_t)length : 0},
        .settings = string_span(visit_text ? visit_text : settings_text),
    };

    if (fd >= 0)
        close(fd);
    process.self = arena_owner_self();
#ifdef INSIDE_TRACER
    process.self ^= OWNER_TRACER_BIT;
#endif
    rings_give_back_stale(&process_arena, process.self);
    /* Pairs with the acquire in process_number(). */
    __atomic_store_n(&process.number, event.process, __ATOMIC_RELEASE);
    definitions_begin(&event, state == STANDBY ? visit_text != NULL
                                               : event.process <= DEFINED_FORKS ||
                                                     starter == STARTED_BY_TRACER ||
                                                     process_arena.header->allocated);
}

/* Whoever preloads the tracer wants the trace however the program ends. */
static void keep_for_tracer(void)
{
    if (arena_clear_flag(process_arena.header, ARENA_DISPOSABLE) && process_arena.path[0])
        notice(
            "recording in %s; to watch, run: flyrec -p %d; for the trace, run: flyrec recover %d",
            process_arena.path, getpid(), getpid());
}

bool process_start(enum starter starter, uint64_t ring_bytes)
{
    if (state == UNSTARTED)
        state = is_switched_off()                      ? SWITCHED_OFF
                : begin_recording(starter, ring_bytes) ? RECORDING
                                                       : OFF;
    if (state == SWITCHED_OFF && starter == STARTED_BY_TRACER)
        state = begin_standby() ? STANDBY : OFF;

    bool has_arena = state == RECORDING || state == STANDBY;

    if (has_arena && !process.number)
        register_process(starter);
    if (state == RECORDING && starter == STARTED_BY_TRACER)
        keep_for_tracer();
    return has_arena;
}

void process_describe_visit(const char *settings)
{
    visit_text = settings;
    definitions_describe_visit(string_span(settings ? settings : settings_text));
}

bool process_is_recording(void)
{
    return state == RECORDING;
}

uint32_t process_number(void)
{
    /* Pairs with the release in introduce(). */
    return __atomic_load_n(&process.number, __ATOMIC_ACQUIRE);
}

uint64_t process_self(void)
{
    return process.self;
}

void process_hold_arena(void)
{
    uint32_t none = HOLD_NONE;

    /* Relaxed: see remove_unless_held(). */
    if (__atomic_compare_exchange_n(&process.hold, &none, HOLD_TAKEN, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
        __atomic_fetch_add(&process_arena.header->holds, 1, __ATOMIC_RELAXED);
}

void process_forget_parent(void)
{
    process = (struct process){.lock = PTHREAD_MUTEX_INITIALIZER};
    definitions_forget_parent();
    formats_forget();
    thread_forget();
}

void process_leave(bool has_failed)
{
    if (state != RECORDING)
        return;
    /* Relaxed: see remove_unless_held(). */
    if (__atomic_exchange_n(&process.hold, HOLD_ENDED, __ATOMIC_RELAXED) == HOLD_TAKEN) {
        if (process_settings.keep_at_exit)
            arena_clear_flag(process_arena.header, ARENA_DISPOSABLE);
        __atomic_fetch_sub(&process_arena.header->holds, 1, __ATOMIC_RELAXED);
    }
    if (has_failed)
        arena_set_flag(process_arena.header, ARENA_CRITICAL);
    arena_unregister_writer(&process_arena);
    /* A child in another session is a daemon, and has taken its parent's place. */
    retention_note_exit(&process_arena, getpid() != first_pid && getsid(0) == first_session);
}
