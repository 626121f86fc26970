// SPDX-License-Identifier: MIT
#include "tool/cases/replay/isolate.h"

#include "tool/cases/replay/program.h"
#include "tool/cases/replay/trial.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_NS (20 * NS_PER_MS)

static void prepare_child(pid_t parent)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

    /* A kernel that spins must not outlive us. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        signal(faults[i], SIG_DFL);
    /* What a kernel prints is not part of the report. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* Waits for the child, and returns whether it timed out and was killed. SIGCHLD is blocked. */
static bool wait_for_child(pid_t child, const sigset_t *ended, const struct verdict *verdict,
                           uint64_t timeout_ns, int *status)
{
    uint64_t progress = 0, since = clock_ns(CLOCK_MONOTONIC);

    while (waitpid(child, status, WNOHANG) == 0) {
        /* Relaxed, as in verdict_enter(). */
        uint64_t seen = __atomic_load_n(&verdict->progress, __ATOMIC_RELAXED),
                 now = clock_ns(CLOCK_MONOTONIC);

        since = seen == progress ? since : now;
        progress = seen;
        if (now - since > timeout_ns) {
            kill(child, SIGKILL);
            waitpid(child, status, 0);
            return true;
        }
        sigtimedwait(ended, NULL, &(struct timespec){0, LOOK_NS});
    }
    return false;
}

static void set_verdict(struct verdict *verdict, enum result result, struct text *detail)
{
    verdict->result = result;
    snprintf(verdict->detail, sizeof verdict->detail, "%s", text_string(detail));
    text_free(detail);
}

/* A kernel that runs on the CPU can write anywhere in the child, the verdict included. */
static void take_verdict(struct verdict *verdict, const struct verdict *shared)
{
    *verdict = *shared;
    verdict->stage[sizeof verdict->stage - 1] = verdict->detail[sizeof verdict->detail - 1] = '\0';
    verdict->device[sizeof verdict->device - 1] = verdict->argument[sizeof verdict->argument - 1] =
        '\0';
    verdict->result = verdict->result <= RESULT_NO_DEVICE ? verdict->result : RESULT_FAIL;
}

static void run_in_child(const struct case_folder *folder, struct test_case *test,
                         const struct replay_options *options, struct verdict *verdict)
{
    struct verdict *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid();
    struct text detail = {0};
    sigset_t ended, earlier;
    int status = 0;

    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &ended, &earlier);

    pid_t child = shared == MAP_FAILED ? -1 : fork();

    if (child == 0) {
        sigprocmask(SIG_SETMASK, &earlier, NULL);
        prepare_child(parent);
        trial_run(folder, test, options, shared);
    }
    if (child < 0) {
        text_printf(&detail, "cannot start a process: %s", strerror(errno));
    } else if (wait_for_child(child, &ended, shared, options->timeout_ns, &status)) {
        text_add(&detail, "timed out after ");
        text_add_duration(&detail, options->timeout_ns);
    } else if (WIFSIGNALED(status)) {
        text_printf(&detail, "crashed with SIG%s",
                    sigabbrev_np(WTERMSIG(status)) ? sigabbrev_np(WTERMSIG(status)) : "NAL");
    } else if (!shared->concluded) {
        text_printf(&detail, "the runtime exited with status %d", WEXITSTATUS(status));
    }
    sigprocmask(SIG_SETMASK, &earlier, NULL);
    if (shared != MAP_FAILED) {
        take_verdict(verdict, shared);
        munmap(shared, sizeof *shared);
    }
    if (detail.length && *verdict->stage)
        text_printf(&detail, " while %s%s", verdict->stage,
                    test->outcome == OUTCOME_UNFINISHED ? "; the captured launch never ended either"
                                                        : "");
    if (detail.length)
        set_verdict(verdict, RESULT_FAIL, &detail);
}

void replay_case(const struct case_folder *folder, struct folder_case *entry,
                 const struct replay_options *options, struct verdict *verdict)
{
    struct test_case *test = &entry->test;
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    struct text detail = {0};

    *verdict = (struct verdict){0};
    if (entry->status != MANIFEST_SOUND) {
        text_printf(&detail, "%s: %s", entry->path, entry->problem);
        set_verdict(verdict, entry->status == MANIFEST_NEWER ? RESULT_UNSUPPORTED : RESULT_FAIL,
                    &detail);
        return;
    }
    if (test->unsupported || program_obstacle(test, options)) {
        text_add(&detail, test->unsupported ? test->unsupported : program_obstacle(test, options));
        set_verdict(verdict, RESULT_UNSUPPORTED, &detail);
        return;
    }
    run_in_child(folder, test, options, verdict);
    verdict->wall_ns = clock_ns(CLOCK_MONOTONIC) - start;
    if (verdict->result == RESULT_FAIL && test->doubt &&
        (verdict->mismatch.count || strcmp(verdict->stage, "running the kernel") == 0)) {
        text_printf(&detail, "%s\n%s", test->doubt, verdict->detail);
        /* What the user has changed is the likelier cause. */
        set_verdict(verdict,
                    options->source_path || options->build_options ? RESULT_FAIL
                                                                   : RESULT_UNSUPPORTED,
                    &detail);
    }
}
