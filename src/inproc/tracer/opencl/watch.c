// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/watch.h"

#include "inproc/tracer/command.h"
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/worker.h"
#include "inproc/tracer/probes.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define LOOK_AHEAD 64 /* unfinished commands to poll in an out-of-order queue */
#define OTHER_LISTS 4 /* queues to poll besides the one that the program waited for */
#define CALLBACK_TIMEOUT_NS (100 * NS_PER_MS)
#define INSPECTION_TIMEOUT_NS (10 * NS_PER_SECOND) /* may wait for the collector */

/* Reused but never freed, because a late callback may still look at it. */
struct OWN_CACHE_LINE watch {
    void *awaited;    /* the event or its notice; whoever swaps this to NULL records the end */
    unsigned holders; /* users of the event: the pending completion, and each polling thread */
    bool done;        /* recorded and released */
    struct watch_subject subject;
    uint64_t call_end; /* 0 unless device_clock_wants_queued() */
    /* Last, in a line that the runtime's threads only read, so that a sweep can run ahead. */
    struct watch *next;
};

/* What an event callback passes to the worker. Unlike an event's handle, it cannot be reused. */
struct notice {
    struct worker_task task;
    struct watch *watch;
    cl_int status;
};

/* Under the session lock. */
static struct OWN_CACHE_LINE {
    struct watch_list *busy, *last_busy; /* the least recently polled is first */
    size_t busy_count;
    struct watch *spare;
    struct completion_callback *deferred; /* due to run, the newest first */
} watches;

/* Serialises sweeps: one detaches a list, so a second would miss the ends in that list. */
static pthread_mutex_t sweeping = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static cl_int status_of(const struct watch *watch)
{
    return event_status(watch->subject.route, watch->subject.event, CL_QUEUED);
}

/* PoCL 7 tells callbacks that a failed command is complete. */
static cl_int true_status(const struct watch *watch, cl_int reported)
{
    bool may_ask = !(watch->subject.quirks & QUIRK_LOCKS_EVENTS);
    cl_int status = reported == CL_COMPLETE && may_ask ? status_of(watch) : reported;

    return status < 0 ? status : CL_COMPLETE;
}

static void record_completion(const struct watch *watch, cl_int status)
{
    const struct watch_subject *subject = &watch->subject;
    clGetEventProfilingInfo_real *ask = REAL(subject->route, clGetEventProfilingInfo);
    struct command_times times = {.call_start = subject->call_start, .call_end = watch->call_end};
    struct complete_event event = {.command = subject->command, .signature = subject->signature};

    event.timed = status == CL_COMPLETE && subject->clock &&
                  !ask(subject->event, CL_PROFILING_COMMAND_END, 8, &times.end, NULL) &&
                  !ask(subject->event, CL_PROFILING_COMMAND_START, 8, &times.start, NULL) &&
                  times.start != 0;
    times.seen = max_u64(clock_now(), watch->call_end);
    if (event.timed && UNLIKELY(!device_clock_is_running(subject->clock, &times))) {
        event.timed = false;
        if (subject->recorded && device_clock_first_complaint(subject->clock))
            session_warn(OBJECT_NONE, "this runtime's profiling clock does not run, so its "
                                      "commands have no times");
    }
    if (event.timed) {
        if (times.call_end)
            ask(subject->event, CL_PROFILING_COMMAND_QUEUED, 8, &times.queued, NULL);
        device_clock_convert(subject->clock, &times);
        event.device_ns = times.end - times.start;
        event.age_ns = times.seen - times.end;
    }
    /* Only a command that has succeeded has times. */
    event.status = (int16_t)(event.timed ? CL_COMPLETE : true_status(watch, status));
    if (LIKELY(subject->recorded))
        record_command_end(&event, times.seen);
    if (UNLIKELY(subject->probed))
        probed_end(subject->probed, &event, times.seen);
}

void completion_callback_free(struct completion_callback *callback)
{
    free(callback);
}

static void begin_callback(struct completion_callback *callback)
{
    if (callback->at_end)
        callback->at_end(callback);
    session_lock();
    callback->next = watches.deferred;
    __atomic_store_n(&watches.deferred, callback, __ATOMIC_RELAXED);
    session_unlock();
}

void watch_run_deferred(void)
{
    struct completion_callback *oldest = NULL;

    /* Relaxed, like the stores: the session lock orders the list. */
    if (!__atomic_load_n(&watches.deferred, __ATOMIC_RELAXED) || call_context.in_callback)
        return;
    session_lock();
    for (struct completion_callback *callback; (callback = watches.deferred); oldest = callback) {
        __atomic_store_n(&watches.deferred, callback->next, __ATOMIC_RELAXED);
        callback->next = oldest;
    }
    session_unlock();
    for (struct completion_callback *callback; (callback = oldest); callback->deferred(callback))
        oldest = callback->next;
}

static void drop_hold(struct watch *watch)
{
    /* Pairs with the same decrement in other threads: the last holder sees all their writes. */
    if (__atomic_sub_fetch(&watch->holders, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    REAL(watch->subject.route, clReleaseEvent)(watch->subject.event);
    /* Pairs with the acquire in is_done(). */
    __atomic_store_n(&watch->done, true, __ATOMIC_RELEASE);
}

static bool hold(struct watch *watch)
{
    unsigned holders = __atomic_load_n(&watch->holders, __ATOMIC_RELAXED);

    /* Relaxed: the list, which the caller took under the lock, has published the watch. */
    while (holders && !__atomic_compare_exchange_n(&watch->holders, &holders, holders + 1, true,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    return holders != 0;
}

static bool is_done(const struct watch *watch)
{
    /* Pairs with the release in drop_hold(). */
    return __atomic_load_n(&watch->done, __ATOMIC_ACQUIRE);
}

/* Records the end, unless the watch no longer awaits `awaited`. */
static void finish(struct watch *watch, void *awaited, cl_int status)
{
    /* The acquire pairs with the release in watch_start(). */
    if (!awaited || !__atomic_compare_exchange_n(&watch->awaited, &awaited, NULL, false,
                                                 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;

    struct call_context outer = call_own_begin(watch->subject.route);
    int saved_errno = errno;
    if (watch->subject.snapshot)
        snapshot_finish(watch->subject.snapshot, true_status(watch, status) == CL_COMPLETE);
    else if (watch->subject.callback)
        begin_callback(watch->subject.callback);
    else
        record_completion(watch, status);
    drop_hold(watch);
    errno = saved_errno;
    call_context = outer;
}

/* An event lives until its callback returns, so a reused watch cannot be awaiting the same one. */
static void on_end(cl_event event, cl_int status, void *watch)
{
    __builtin_prefetch(&((struct watch *)watch)->call_end);
    finish(watch, event, status);
}

static void handle_notice(struct worker_task *task)
{
    struct notice *notice = (struct notice *)task;

    finish(notice->watch, notice, notice->status);
    free(notice);
}

static void on_end_notify(cl_event event, cl_int status, void *data)
{
    struct notice *notice = data;

    (void)event;
    notice->status = status;
    worker_add(&notice->task);
}

/* With QUIRK_LOCKS_EVENTS a query could block, so only commands up to `ended` are queried. */
static cl_int status_now(const struct watch *watch, uint64_t ended)
{
    if (LIKELY(!(watch->subject.quirks & QUIRK_LOCKS_EVENTS)))
        return status_of(watch);

    cl_int status = watch->subject.command <= ended ? status_of(watch) : CL_QUEUED;

    return status == CL_SUBMITTED ? CL_COMPLETE : status;
}

/* Records the end if it has come. Returns the event's status. */
static cl_int examine(struct watch *watch, uint64_t ended)
{
    cl_int status = CL_COMPLETE;

    if (hold(watch)) {
        struct call_context outer = call_own_begin(watch->subject.route);

        status = status_now(watch, ended);
        /* Relaxed: the compare-and-swap in finish() decides who records the end. */
        if (status <= CL_COMPLETE)
            finish(watch, __atomic_load_n(&watch->awaited, __ATOMIC_RELAXED), status);
        drop_hold(watch);
        call_context = outer;
    }
    /* The event callback may be recording the end on another thread right now; wait for it. */
    for (uint64_t since = 0; status <= CL_COMPLETE && !is_done(watch); sched_yield()) {
        since = since ? since : clock_now();
        if (clock_now() - since >
            (watch->subject.inspects ? INSPECTION_TIMEOUT_NS : CALLBACK_TIMEOUT_NS))
            break;
    }
    return status;
}

/* Needs the session lock. */
static void mark_busy(struct watch_list *list)
{
    if (list->first && !list->busy) {
        list->busy = true;
        list->next_busy = NULL;
        *(watches.busy ? &watches.last_busy->next_busy : &watches.busy) = list;
        watches.last_busy = list;
        watches.busy_count++;
    }
}

/* Needs the session lock, and at least one busy list. */
static struct watch_list *take_busy(void)
{
    struct watch_list *list = watches.busy;

    watches.busy = list->next_busy;
    watches.busy_count--;
    list->busy = false;
    return list;
}

struct progress {
    size_t ended;
    bool running; /* something can end without the program's help */
};

/* Polls a list. Needs the session lock, but detaches the list and unlocks to call the runtime. */
static void sweep(struct watch_list *list, uint64_t command, struct progress *progress)
{
    struct watch *ended = NULL, *last_ended = NULL, *kept = NULL;
    struct watch *first = list->first, *last = list->last, **link = &first;
    size_t look_ahead = list->in_order ? 1 : LOOK_AHEAD;

    if (!first)
        return;
    list->first = list->last = NULL;
    session_unlock();
    while (*link && look_ahead) {
        struct watch *watch = *link;
        cl_int status = is_done(watch) ? CL_COMPLETE : examine(watch, command);

        progress->running |= status == CL_RUNNING || status == CL_SUBMITTED;
        look_ahead -= status > CL_COMPLETE;
        if (!is_done(watch)) {
            kept = watch;
            link = &watch->next;
            continue;
        }
        *link = watch->next;
        watch->next = ended;
        ended = watch;
        last_ended = last_ended ? last_ended : watch;
        progress->ended++;
    }
    last = *link ? last : kept;
    session_lock();
    if (ended) {
        last_ended->next = watches.spare;
        watches.spare = ended;
    }
    if (first) {
        last->next = list->first;
        list->last = list->last ? list->last : last;
        list->first = first;
    }
    mark_busy(list);
}

static struct progress sweep_some(struct watch_list *own, uint64_t command, size_t others)
{
    struct progress progress = {0, false};

    /* This fails if a sweep on this thread has set off a destructor callback that came here. */
    if (!lock_with_timeout(&sweeping))
        return progress;

    session_lock();
    if (own)
        sweep(own, command, &progress);
    for (size_t left = min_u64(watches.busy_count, others); left > 0; left--) {
        struct watch_list *list = take_busy();

        if (list == own)
            mark_busy(list);
        else
            sweep(list, 0, &progress);
    }
    session_unlock();
    pthread_mutex_unlock(&sweeping);
    watch_run_deferred();
    return progress;
}

void watch_catch_up(void)
{
    /* A callback may hold any of the runtime's locks. */
    if (!call_context.in_callback)
        sweep_some(NULL, 0, SIZE_MAX);
}

void watch_catch_up_with(struct watch_list *list, uint64_t command)
{
    if (!call_context.in_callback)
        sweep_some(list, command, OTHER_LISTS + 1);
}

bool watch_pause(void)
{
    return !call_context.in_callback && lock_with_timeout(&sweeping);
}

void watch_resume(bool was_paused)
{
    if (was_paused)
        pthread_mutex_unlock(&sweeping);
}

static void catch_up_at_exit(void)
{
    uint64_t start = clock_now(), last_progress = start, now = start;

    while (now - last_progress < EXIT_IDLE_TIMEOUT_NS && now - start < EXIT_LIMIT_NS &&
           !call_is_in_progress() && !call_context.in_callback) {
        struct progress progress = sweep_some(NULL, 0, SIZE_MAX);

        if (!progress.running && !progress.ended)
            break;
        usleep(200);
        now = clock_now();
        last_progress = progress.ended ? now : last_progress;
    }
    worker_stop();
}

/* The runtime's threads are not in the child, so its commands will never end there. */
static void forget_parents_watches(void)
{
    sweeping = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    watches.deferred = NULL;
    while (watches.busy) {
        struct watch_list *list = take_busy();

        *list = (struct watch_list){.in_order = list->in_order};
    }
}

/* By now the runtime has registered its own exit handlers, and so this one runs before them. */
static void prepare_for_exit(void)
{
    atexit(catch_up_at_exit);
    pthread_atfork(NULL, NULL, forget_parents_watches);
}

/* Needs the session lock. */
static struct watch *unused_watch(struct watch_list *list)
{
    struct watch *watch = watches.spare;

    if (watch) {
        watches.spare = watch->next;
        /* Prefetch the next spare, which a thread of the runtime's wrote to last. */
        __builtin_prefetch(watches.spare, 1);
        return watch;
    }
    watch = list->first;
    if (!watch || !is_done(watch))
        return aligned_alloc(CACHE_LINE, sizeof *watch);
    list->first = watch->next;
    list->last = list->first ? list->last : NULL;
    return watch;
}

/* NULL without a worker or memory; the end is then seen only by polling. */
static struct notice *new_notice(void)
{
    struct notice *notice = worker_start() ? malloc(sizeof *notice) : NULL;

    if (notice)
        notice->task.run = handle_notice;
    return notice;
}

void watch_start(struct watch_list *list, const struct watch_subject *subject)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    clSetEventCallback_real *set_callback = REAL(subject->route, clSetEventCallback);
    bool anchors = subject->clock && device_clock_wants_queued(subject->clock, subject->call_start);
    uint64_t call_end = anchors ? clock_now() : 0;
    bool calls_in_callback = subject->quirks & QUIRK_CALLS_IN_CALLBACKS;
    struct notice *notice = calls_in_callback || !set_callback ? NULL : new_notice();

    pthread_once(&once, prepare_for_exit);
    session_lock();

    struct watch *watch = unused_watch(list);

    if (watch) {
        watch->subject = *subject;
        watch->call_end = call_end;
        watch->holders = 2;
        watch->done = false;
        watch->next = NULL;
        /* Pairs with the acquire in finish(). */
        __atomic_store_n(&watch->awaited, notice ? (void *)notice : subject->event,
                         __ATOMIC_RELEASE);
        *(list->last ? &list->last->next : &list->first) = watch;
        list->last = watch;
        mark_busy(list);
    }
    session_unlock();
    if (!watch) {
        /* Leak the snapshot, since the queued reads will still write to its memory. */
        REAL(subject->route, clReleaseEvent)(subject->event);
        if (subject->probed)
            probed_end(subject->probed, NULL, 0);
        free(notice);
        return;
    }
    if (notice) {
        notice->watch = watch;
        if (set_callback(subject->event, CL_COMPLETE, on_end_notify, notice) != CL_SUCCESS)
            free(notice);
    } else if (calls_in_callback && set_callback) {
        set_callback(subject->event, CL_COMPLETE, on_end, watch);
    }
    drop_hold(watch);
}

unsigned watch_references(cl_event event)
{
    bool paused = watch_pause();
    unsigned count = 0;

    session_lock();
    for (const struct watch_list *list = watches.busy; list; list = list->next_busy)
        for (const struct watch *watch = list->first; watch; watch = watch->next)
            count += watch->subject.event == event && !is_done(watch);
    session_unlock();
    watch_resume(paused);
    return count;
}
