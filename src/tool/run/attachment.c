// SPDX-License-Identifier: MIT
#include "tool/run/attachment.h"

#include "shared/arena/futex.h"
#include "shared/arena/liveness.h"
#include "shared/arena/override.h"
#include "shared/arena/retention.h"
#include "tool/run/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>

#define CHECK_NS (50 * NS_PER_MS) /* nothing signals the end of a process that is not a child */
#define LOCK_ATTEMPTS 20

static volatile sig_atomic_t asked_to_stop;

/* Retries, because a process that tests for a collector holds the lock briefly. */
static bool take_lock(struct arena *arena)
{
    arena->lock = open(arena->path, O_RDONLY | O_CLOEXEC);
    for (int attempt = 0; arena->lock >= 0 && attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(arena->lock, LOCK_EX | LOCK_NB) == 0)
            return true;
        usleep(1000);
    }
    return false;
}

static bool open_arena(struct attachment *attachment, struct error *error)
{
    struct arena *arena = &attachment->arena;
    pid_t pid = attachment->target.pid;

    if (!arena_open(arena, attachment->target.arena, ARENA_SHARED, error))
        return attachment->target.standby >= 0 && target_refuse_version(&attachment->target, error);
    if (take_lock(arena))
        return true;
    error_set(error, "process %d is being recorded already, by another flyrec%s", pid,
              attachment->target.standby < 0 ? "; flyrec snapshot can copy that" : "");
    arena_close(arena);
    return false;
}

bool attachment_prepare(struct attachment *attachment, pid_t pid, uint64_t patience_ns,
                        bool is_quiet, struct error *error)
{
    *attachment = (struct attachment){0};
    if (!target_find(&attachment->target, pid, patience_ns, is_quiet, error))
        return false;
    if (!open_arena(attachment, error)) {
        target_close(&attachment->target);
        return false;
    }
    overrides_begin(&attachment->arena);
    return true;
}

static void on_signal(int signal)
{
    (void)signal;
    asked_to_stop = 1;
}

static void set_policy(struct arena *arena, enum on_full on_full)
{
    /* Relaxed, as in arena_on_full(). */
    __atomic_store_n(&arena->header->on_full, on_full, __ATOMIC_RELAXED);
}

void attachment_begin(struct attachment *attachment, enum on_full on_full, uint64_t duration_ns,
                      const char *spool)
{
    launch_catch_stop_signals(on_signal);
    /* Ctrl-Z would hold the program up, as soon as a ring was full. */
    signal(SIGTSTP, SIG_IGN);
    attachment->on_full = on_full;
    attachment->deadline = duration_ns ? clock_ns(CLOCK_MONOTONIC) + duration_ns : UINT64_MAX;
    if (spool)
        snprintf(attachment->arena.header->spool, sizeof attachment->arena.header->spool, "%s",
                 spool);
    set_policy(&attachment->arena, on_full);
}

bool attachment_wait(struct attachment *attachment, uint64_t timeout_ns)
{
    uint32_t *doorbell = &attachment->arena.header->doorbell;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    if (now >= attachment->deadline || asked_to_stop) {
        attachment->is_interrupted = arena_has_writers(&attachment->arena);
        return false;
    }
    if (now >= attachment->next_check) {
        if (!arena_has_writers(&attachment->arena))
            return false;
        attachment->next_check = now + CHECK_NS;
    }
    /* A writer that waited too long switches to overwriting, so set the policy again. */
    set_policy(&attachment->arena, attachment->on_full);
    futex_sleep(doorbell, attachment->doorbell_seen,
                min_u64(min_u64(timeout_ns, CHECK_NS), attachment->deadline - now));
    attachment->doorbell_seen = futex_read(doorbell);
    return true;
}

void attachment_end(struct attachment *attachment)
{
    struct arena *arena = &attachment->arena;

    overrides_end(arena);
    if (attachment->finished) {
        memset(arena->header->spool, 0, sizeof arena->header->spool);
        retention_remove_if_finished(arena);
    }
    arena_close(arena);
    target_close(&attachment->target);
}
