// SPDX-License-Identifier: MIT
#include "recorder/recorder.h"

#include "recorder/formats.h"
#include "recorder/notice.h"
#include "recorder/rings.h"
#include "schema/events.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAGMENT_BYTES 3900
#define NAME_LIFETIME_NS NS_PER_MS
#define CLAIM_INTERVAL 1024 /* events dropped between a thread's attempts to get a ring */

__thread struct recorder_thread recorder_thread;

static struct arena arena;
static const char *settings;
static pthread_key_t thread_exit;

/* What a forked child must not inherit. */
static struct process {
    pthread_mutex_t lock; /* held with signals blocked; guards the rest */
    uint32_t number;      /* 0 until the process has introduced itself */
    uint64_t self;
    struct ring_writer definitions;
    struct ring_writer formats;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Where an event is going. */
struct destination {
    struct ring_writer *writer;
    enum ring_kind kind;
};

uint64_t recorder_next(enum arena_counter counter)
{
    /* Relaxed: only the number matters. */
    return __atomic_add_fetch(&arena.header->counters[counter], 1, __ATOMIC_RELAXED);
}

static void count_unplaced(void)
{
    __atomic_fetch_add(&arena.header->unplaced, 1, __ATOMIC_RELAXED);
}

static bool claim_ring(struct destination to)
{
    /* Until it has a ring, a writer's `offered` counts its attempts. */
    if (to.kind == RING_EVENTS && to.writer->offered++ % CLAIM_INTERVAL != 0)
        return false;
    if (!rings_claim(&arena, to.kind, process.self, to.writer))
        return false;
    if (to.kind == RING_EVENTS)
        pthread_setspecific(thread_exit, &recorder_thread);
    return true;
}

static void *reserve_on_next_page(struct destination to, uint64_t time, uint32_t size)
{
    struct page_owner owner = {process.number, (int32_t)process.self, recorder_thread.tid, ""};

    if (!to.writer->page && !claim_ring(to)) {
        count_unplaced();
        return NULL;
    }
    if (!rings_make_room(&arena, to.writer)) {
        ring_drop(to.writer, time);
        return NULL;
    }
    if (time - recorder_thread.named_at > NAME_LIFETIME_NS) {
        recorder_thread.named_at = time;
        prctl(PR_GET_NAME, recorder_thread.name);
    }
    memcpy(owner.name, recorder_thread.name, sizeof owner.name);
    ring_turn(to.writer, time, &owner);
    return ring_reserve(to.writer, time, size);
}

static bool write_record(struct destination to, uint16_t id, uint64_t time, struct span fixed,
                         const struct span *spans, size_t count)
{
    uint32_t size = (uint32_t)payload_size(fixed.size, spans, count);
    uint8_t *payload = to.writer->page ? ring_reserve(to.writer, time, size) : NULL;

    if (!payload)
        payload = reserve_on_next_page(to, time, size);
    if (!payload)
        return false;
    fill_payload(payload, size, id, fixed, spans, count);
    ring_commit(to.writer);
    return true;
}

static void write_fragments(struct destination to, uint64_t time, uint32_t index, struct span whole)
{
    for (size_t offset = 0; offset < whole.size; offset += FRAGMENT_BYTES) {
        struct fragment_event fragment = {
            .offset = offset,
            .total = whole.size,
            .span = index,
            .data = {(const char *)whole.data + offset,
                     min_u64(whole.size - offset, FRAGMENT_BYTES)},
        };

        write_record(to, fragment_schema.id, time, event_fixed_part(&fragment_schema, &fragment),
                     &fragment.data, 1);
    }
}

/* While the event is larger than a page, its largest span goes ahead of it in fragments. */
static void write_event(struct destination to, const struct event_type *type, uint64_t time,
                        struct span fixed, const struct span *spans)
{
    struct span kept[EVENT_MAX_SPANS];
    size_t count = type->span_count;

    for (size_t i = 0; i < count; i++)
        kept[i] = spans[i];
    while (count && payload_size(fixed.size, kept, count) > RECORD_PAYLOAD_MAX) {
        uint32_t largest = 0;

        for (uint32_t i = 1; i < count; i++)
            if (kept[i].size > kept[largest].size)
                largest = i;
        write_fragments(to, time, largest, kept[largest]);
        kept[largest] = string_span("");
    }
    write_record(to, type->id, time, fixed, kept, count);
}

/* Needs the process lock. */
static bool register_type(struct event_type *type)
{
    static char text[RECORD_PAYLOAD_MAX - sizeof(struct common_fields)];
    struct destination to = {&process.formats, RING_FORMATS};
    struct interned_format format;

    if (type->id)
        return true;
    if (!format_intern(&arena, type, text, sizeof text, &format))
        return false;
    if (!format.published) {
        if (!write_record(to, TYPE_FORMAT, clock_now(), format.text, NULL, 0))
            return false;
        format_publish(&arena, format.id);
    }
    /* Pairs with the acquires in record_parts() and record_slowly(). */
    __atomic_store_n(&type->id, format.id, __ATOMIC_RELEASE);
    return true;
}

/* Needs the process lock. */
static void write_definition(struct event_type *type, const void *event)
{
    struct destination to = {&process.definitions, RING_DEFINITIONS};

    if (register_type(&fragment_schema) && register_type(type))
        write_event(to, type, clock_now(), event_fixed_part(type, event), event_spans(type, event));
    else
        count_unplaced();
}

static void introduce_process(void)
{
    static char command[16384];
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, command, sizeof command);
    struct process_event event = {
        .process = (uint32_t)recorder_next(COUNTER_PROCESS),
        .parent_pid = getppid(),
        .command = {command, length > 0 ? (size_t)length : 0},
        .settings = string_span(settings),
    };

    if (fd >= 0)
        close(fd);
    process.self = arena_owner_self();
    process.number = event.process;
    rings_give_back_stale(&arena, process.self);
    write_definition(&process_schema, &event);
}

/* What lock_process() suspends, so that nothing can interrupt or end the thread that holds it. */
struct suspended {
    sigset_t signals;
    int cancel_state;
};

static void lock_process(struct suspended *suspended)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &suspended->signals);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &suspended->cancel_state);
    pthread_mutex_lock(&process.lock);
    recorder_thread.tid = gettid();
    if (!process.number)
        introduce_process();
}

static void unlock_process(const struct suspended *suspended)
{
    pthread_mutex_unlock(&process.lock);
    pthread_setcancelstate(suspended->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &suspended->signals, NULL);
}

void record_definition(struct event_type *type, const void *event)
{
    int saved_errno = errno;
    struct suspended suspended;

    lock_process(&suspended);
    write_definition(type, event);
    unlock_process(&suspended);
    errno = saved_errno;
}

void record_slowly(struct event_type *type, uint64_t time, struct span fixed,
                   const struct span *spans)
{
    unsigned level = recorder_thread.level;
    int saved_errno = errno;
    /* The acquire pairs with the release in register_type(). */
    bool ready = __atomic_load_n(&type->id, __ATOMIC_ACQUIRE) && recorder_thread.tid;

    if (!ready) {
        struct suspended suspended;

        lock_process(&suspended);
        ready = register_type(&fragment_schema) && register_type(type);
        unlock_process(&suspended);
    }
    if (ready && level < RECORDER_LEVELS) {
        /* A signal handler that interrupts this finds the level raised, and takes the next ring. */
        recorder_set_level(level + 1);
        write_event((struct destination){&recorder_thread.writers[level], RING_EVENTS}, type, time,
                    fixed, spans);
        recorder_set_level(level);
    } else {
        count_unplaced();
    }
    errno = saved_errno;
}

void record_event(struct event_type *type, uint64_t time, const void *event)
{
    record_parts(type, time, event_fixed_part(type, event), event_spans(type, event),
                 type->span_count);
}

static void leave_thread(void *unused)
{
    (void)unused;
    for (unsigned level = 0; level < RECORDER_LEVELS; level++) {
        struct ring_writer *writer = &recorder_thread.writers[level];

        recorder_set_level(level + 1);
        if (writer->page)
            rings_give_back(writer, clock_now());
        *writer = (struct ring_writer){0};
    }
    recorder_set_level(0);
}

/* The parent goes on writing to the rings that the child has inherited. */
static void forget_parent(void)
{
    process = (struct process){.lock = PTHREAD_MUTEX_INITIALIZER};
    recorder_thread = (struct recorder_thread){0};
}

static bool find_arena(const struct recorder_options *options, struct error *error)
{

    struct arena_plan plan = {
        .ring_bytes = options->ring_bytes,
        .on_full = options->on_full == ON_FULL_DROP ? ON_FULL_DROP : ON_FULL_OVERWRITE,
    };

    if (options->arena && *options->arena)
        return arena_open(&arena, options->arena, ARENA_SHARED, error);
    if (!arena_create(&arena, &plan, error))
        return false;
    notice("recording in %s; for the trace, run: flyrec recover %d", arena.path, getpid());
    return true;
}

bool recorder_start(const struct recorder_options *options)
{
    struct suspended suspended;
    struct error error;

    if (!find_arena(options, &error)) {
        notice("process %d is not recorded: %s", getpid(), error.message);
        return false;
    }
    if (pthread_key_create(&thread_exit, leave_thread) ||
        pthread_atfork(NULL, NULL, forget_parent)) {
        notice("process %d is not recorded: it has no thread keys or memory left", getpid());
        return false;
    }
    settings = options->settings;
    clock_start(options->ordered_clock);
    /* Introduces the process now, ahead of the first event's time. */
    lock_process(&suspended);
    unlock_process(&suspended);
    return true;
}
