// SPDX-License-Identifier: MIT
#include "cli/diagnosis.h"
#include "cli/writing.h"
#include "collect/orphans.h"
#include "schema/list.h"
#include "util/io.h"

#include <stdio.h>
#include <unistd.h>

static bool find_arena(const char *operand, char path[static PATH_MAX], struct error *error)
{
    const char *end = operand;
    uint64_t pid;

    if (take_number(&end, &pid) && !*end && pid <= INT32_MAX)
        return orphans_find((pid_t)pid, path, error);
    snprintf(path, PATH_MAX, "%s", operand);
    return true;
}

static bool recover(struct writing *writing, struct arena *arena, const char *spool)
{
    struct recording *recording = &writing->recording;

    if (*spool && !recording_resume(recording, spool))
        say("the spool %s is gone, so only the events that are still in the arena are recovered",
            spool);
    /* The arena may be from before a reboot, so the time now says nothing about its events. */
    drain_end(recording->drain, orphans_in_use(arena) ? clock_ns(TRACE_CLOCK) : UINT64_MAX);
    facts_add(&writing->facts, "recovered_from", "%s", arena->path);
    if (!writing_finish(writing))
        say("cannot write %s: %s", writing->path, strerror(recording->problem));
    return !recording->problem;
}

static int run(struct request *request)
{
    char path[PATH_MAX], spool[sizeof((struct arena_header *)0)->spool + 1] = "";
    struct writing writing;
    struct arena arena;
    struct error error;

    if (!find_arena(request->operands[0], path, &error) ||
        !arena_open(&arena, path, ARENA_PRIVATE, &error)) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    if (!writing_start(&writing, request, &arena, (pid_t)arena.header->program)) {
        arena_close(&arena);
        return EXIT_BAD_INPUT;
    }
    memcpy(spool, arena.header->spool, sizeof spool - 1);

    bool written = recover(&writing, &arena, spool);

    if (written) {
        diagnose_selection(&writing.catalog, &writing.catalog.recorded, writing.catalog.launches);
        diagnose_loss(&writing.catalog);
        writing_report(&writing, request);
    }
    if (written && writing.catalog.events == 0)
        say("%s holds no events", path);
    if (written && request->remove && orphans_in_use(&arena)) {
        say("%s is still in use, and is kept", path);
    } else if (written && request->remove) {
        if (spool_belongs_to(spool, arena.id))
            unlink(spool);
        unlink(path);
    }
    writing_close(&writing, false);
    arena_close(&arena);
    return written ? 0 : EXIT_BAD_INPUT;
}

const struct command recover_command = {
    .name = "recover",
    .bit = FOR_RECOVER,
    .run = run,
    .operands = "PID|ARENA",
    .min_operands = 1,
    .max_operands = 1,
    .purpose = "make a trace from the arena that a program has left",
    .details =
        "An arena is left by a program that ran with the variables of flyrec env, and by a\n"
        "recording whose collector was killed or whose disk was full. It stays in shared\n"
        "memory until --remove is given. The trace is " DEFAULT_TRACE " unless -o names another.",
    .examples = "  flyrec recover 4242 -o crash.dat --remove\n"
                "  flyrec recover /dev/shm/flyrec-1000/4242-1c0ffee5.arena\n",
};
