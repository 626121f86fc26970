// SPDX-License-Identifier: MIT
/* The trace points of flyrec.h. */
#include "inproc/recorder/clock.h"
#include "inproc/recorder/points.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/sanitizer.h"
#include "inproc/recorder/thread.h"
#include "inproc/recorder/values.h"
#include "shared/arena/channel.h"
#include "shared/events/levels.h"

#include <errno.h>

#undef flyrec_log
#undef flyrec_data

_Static_assert((int)FLYREC_LOG_ == POINT_LOG && (int)FLYREC_DATA_ == POINT_DATA &&
                   (int)FLYREC_EVENT_ == POINT_EVENT && (int)FLYREC_COUNTER_ == POINT_COUNTER &&
                   (int)FLYREC_BEGIN_ == POINT_BEGIN,
               "kinds");

/* One event, apart from its arguments. */
struct log_call {
    struct channel *channel;
    struct known_point *known; /* or NULL */
    struct point point;        /* only `level` is set if `known` is */
    uint64_t time;             /* 0 for now */
};

static void find_point(struct log_call *call, struct flyrec_site *site, const char *format)
{
    /* Pairs with the release below. */
    call->known = __atomic_load_n(&site->point, __ATOMIC_ACQUIRE);
    if (call->known)
        return;
    call->point.kind = site->kind;
    call->point.line = site->line;
    call->point.file = point_file(site->file);
    call->point.format = site->kind == POINT_DATA ? POINT_DATA_FORMAT : format ? format : "(null)";
    call->known = points_find(&call->point, site->format_is_constant);
    if (call->known && site->format_is_constant)
        __atomic_store_n(&site->point, call->known, __ATOMIC_RELEASE);
}

static __attribute__((noinline)) void write_unlisted(const struct log_call *call,
                                                     struct values *values, struct destination to)
{
    struct point point = call->known ? call->known->point : call->point;

    tsan_acquire(call->channel);
    if (call->known)
        tsan_acquire(call->known);
    point.channel = call->channel->unlisted.name;
    point.level = call->point.level;
    values_write_unlisted(values, to, &point, call->time);
}

static void write_call(struct log_call *call, va_list *arguments)
{
    int saved_errno = errno;
    struct channel *channel = call->channel;
    uint16_t id = call->known ? point_id(call->known, channel, call->point.level) : 0;
    struct nesting nesting;
    struct point_layout layout;
    struct values values;

    if (!call->known)
        point_lay_out(call->point.kind, call->point.format, &layout);
    values_take(&values, call->known ? &call->known->layout : &layout, arguments, saved_errno);
    values_measure(&values, (size_t)channel->unlisted.sub_buffer_pages * PAGE_BYTES);

    thread_begin_write(&nesting);

    struct destination to = {thread_channel_writer(nesting.level, channel->index), &channel->group};

    /* Release closed channels' rings, or each pooled thread would hold one in every reused slot. */
    if (to.writer && !to.writer->page && !to.writer->offered)
        rings_give_back_closed(&process_arena, recorder_thread.channels->at[nesting.level],
                               recorder_thread.channel_ends[nesting.level]);
    /* Compute the time as the ring will store it: a span's end refers to its beginning by it. */
    if (!call->time)
        call->time = max_u64(clock_now(), to.writer ? to.writer->time : 0);
    if (!to.writer)
        records_count_unplaced(to.group);
    else if (id)
        values_write(&values, to, id, call->time);
    else
        write_unlisted(call, &values, to);
    thread_end_write(&nesting);
    errno = saved_errno;
}

static __attribute__((noinline)) struct log_call write_at(struct flyrec_site *site,
                                                          struct channel *channel, int level,
                                                          const char *format, va_list *arguments)
{
    struct log_call call = {.channel = channel, .point.level = level};

    find_point(&call, site, format);
    write_call(&call, arguments);
    return call;
}

static void write_arguments(struct flyrec_site *site, struct channel *channel, int level,
                            const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_at(site, channel, level, format, &arguments);
    va_end(arguments);
}

/* The usual event: integers alone, from a known point, into a page that has room. */
static ALWAYS_INLINE bool write_integers(const struct known_point *known,
                                         const struct channel *channel, int level,
                                         va_list *arguments)
{
    const struct binding *binding =
        LIKELY(known && known->integers_size) ? point_binding(known, channel, level) : NULL;
    uint8_t *payload = NULL;

    if (UNLIKELY(!binding || !binding->id || recorder_thread.level || !recorder_thread.channels))
        return false;

    struct ring_writer *writer = &recorder_thread.channels->at[0][channel->index];
    struct common_fields common = {.type = binding->id, .tid = recorder_thread.tid};

    recorder_set_level(1);
    if (LIKELY(writer->page))
        payload = ring_reserve(writer, clock_now(), known->integers_size);
    if (LIKELY(payload)) {
        uint8_t *next = mempcpy(payload, &common, sizeof common);

        for (uint64_t widths = known->integer_widths; widths > 1; widths >>= 1) {
            if (widths & 1)
                next = mempcpy(next, &(uint64_t){va_arg(*arguments, uint64_t)}, sizeof(uint64_t));
            else
                next = mempcpy(next, &(int){va_arg(*arguments, int)}, sizeof(int));
        }
        ring_commit(writer);
    }
    recorder_set_level(0);
    return payload;
}

/*
 * The fast path, for a point with at most two integers in its first channel and level. The sizes
 * are constants, 0 for a missing argument. Returns false if the general path must write the event.
 */
static ALWAYS_INLINE bool write_two(const struct flyrec_site *site, const flyrec_channel *handle,
                                    int level, uint64_t first, uint32_t first_size, uint64_t second,
                                    uint32_t second_size)
{
    /* Relaxed: the site's acquire of `write` has ordered it. */
    const struct known_point *known = __atomic_load_n(&site->point, __ATOMIC_RELAXED);
    const struct channel *channel = channel_of(handle);
    struct channel_writers *writers = recorder_thread.channels;
    uint8_t *payload = NULL;
    uint64_t time;

    if (UNLIKELY(known->fast_key != binding_key(channel, level)) || UNLIKELY(!writers) ||
        UNLIKELY(recorder_thread.level))
        return false;

    struct ring_writer *writer = &writers->at[0][channel->index];

    /* Without this, GCC computes the address twice and spends two more registers on it. */
    __asm__("" : "+r"(writer));
    recorder_set_level(1);
    if (LIKELY(writer->page) && clock_line_read(clock_line(), trace_clock.ordered, &time))
        payload = ring_reserve_quickly(
            writer, time, (uint32_t)sizeof(struct common_fields) + first_size + second_size);
    if (LIKELY(payload)) {
        memcpy(payload, &known->fast_id, sizeof known->fast_id);
        memcpy(payload + offsetof(struct common_fields, tid), &recorder_thread.tid,
               sizeof(int32_t));
        memcpy(payload + sizeof(struct common_fields), &first, first_size);
        memcpy(payload + sizeof(struct common_fields) + first_size, &second, second_size);
        ring_commit(writer);
    }
    recorder_set_level(0);
    return payload;
}

/*
 * Defines a replacement for flyrec_write_() that reads `count` arguments of the given types. The
 * format in the fallback is only for the compiler's check: a site that has its point ignores it.
 */
#define FAST_WRITER(name, count, first_type, second_type, format)                           \
    static void name(struct flyrec_site *site, flyrec_channel *handle, int level,           \
                     const char *ignored, ...)                                              \
    {                                                                                       \
        va_list arguments;                                                                  \
                                                                                            \
        va_start(arguments, ignored);                                                       \
        first_type first = (count) > 0 ? va_arg(arguments, first_type) : 0;                 \
        second_type second = (count) > 1 ? va_arg(arguments, second_type) : 0;              \
        va_end(arguments);                                                                  \
        if (UNLIKELY(!write_two(site, handle, level, first, (count) > 0 ? sizeof first : 0, \
                                second, (count) > 1 ? sizeof second : 0)))                  \
            flyrec_write_(site, handle, level, format, first, second);                      \
    }

FAST_WRITER(write_none, 0, uint32_t, uint32_t, "%u %u")
FAST_WRITER(write_32, 1, uint32_t, uint32_t, "%u %u")
FAST_WRITER(write_64, 1, uint64_t, uint32_t, "%lu %u")
FAST_WRITER(write_32_32, 2, uint32_t, uint32_t, "%u %u")
FAST_WRITER(write_64_32, 2, uint64_t, uint32_t, "%lu %u")
FAST_WRITER(write_32_64, 2, uint32_t, uint64_t, "%u %lu")
FAST_WRITER(write_64_64, 2, uint64_t, uint64_t, "%lu %lu")

/*
 * Stores the values of a point that has a `plain_size` after the common fields at `payload`.
 * Returns the payload's size, or 0 for a NULL string or if it would not end well before `limit`.
 */
static ALWAYS_INLINE uint32_t store_plain(const struct known_point *known, va_list *arguments,
                                          uint8_t *payload, const uint8_t *limit)
{
    const struct point_value *value = known->layout.values, *last = value + known->layout.count;
    uint8_t *number = payload + sizeof(struct common_fields);
    uint8_t *location = number + known->layout.fixed_size, *end = payload + known->plain_size;

    for (; value < last; value++) {
        if (value->kind == VALUE_INT) {
            number = mempcpy(number, &(int){va_arg(*arguments, int)}, sizeof(int));
        } else if (value->kind < VALUE_DOUBLE) {
            number = mempcpy(number, &(uint64_t){va_arg(*arguments, uint64_t)}, sizeof(uint64_t));
        } else if (value->kind == VALUE_DOUBLE) {
            number = mempcpy(number, &(double){va_arg(*arguments, double)}, sizeof(double));
        } else {
            const char *string = va_arg(*arguments, const char *);
            size_t room = (size_t)(limit - end),
                   size = string ? strnlen(string, room) + 1 : SIZE_MAX;

            if (UNLIKELY(size > room))
                return 0;
            location =
                mempcpy(location, &(uint32_t){(uint32_t)(size << 16 | (size_t)(end - payload))},
                        sizeof(uint32_t));
            /* Another thread may change the string, so its NUL is not copied. */
            end = mempcpy(end, string, size - 1);
            *end++ = 0;
        }
    }
    memset(end, 0, sizeof(uint32_t));
    return (uint32_t)(end - payload + 3) & ~3u;
}

/*
 * The size is known only at the end. So the values go where those of a short record would be, in
 * the part of the page that is not yet published, and are moved if the record turns out long.
 */
static ALWAYS_INLINE bool add_plain(struct ring_writer *writer, const struct known_point *known,
                                    uint16_t id, va_list *arguments)
{
    enum {
        LIMIT = PAGE_DATA_BYTES - 8
    }; /* leaves room for padding and a longer header */
    const size_t skipped = sizeof(struct common_fields);
    uint32_t start = writer->used + 4;
    uint64_t time = 0;

    if (UNLIKELY(!writer->page) || UNLIKELY(start + known->plain_size > LIMIT) ||
        UNLIKELY(!clock_line_read(clock_line(), trace_clock.ordered, &time)) ||
        UNLIKELY((time - writer->time) >> RECORD_DELTA_BITS))
        return false;

    uint8_t *stored = writer->page->data + start;
    uint32_t size = store_plain(known, arguments, stored, writer->page->data + LIMIT);

    if (UNLIKELY(!size))
        return false;

    uint8_t *payload = LIKELY(size <= RECORD_SHORT_MAX) ? ring_reserve_quickly(writer, time, size)
                                                        : ring_reserve(writer, time, size);

    if (UNLIKELY(!payload))
        return false;
    if (UNLIKELY(payload != stored))
        memmove(payload + skipped, stored + skipped, size - skipped);
    memcpy(payload, &(struct common_fields){.type = id, .tid = recorder_thread.tid}, skipped);
    ring_commit(writer);
    return true;
}

/* The replacement for flyrec_write_() for a point that has a `plain_size`. */
static void write_plain(struct flyrec_site *site, flyrec_channel *handle, int level,
                        const char *format, ...)
{
    /* Relaxed: the site's acquire of `write` has ordered it. */
    const struct known_point *known = __atomic_load_n(&site->point, __ATOMIC_RELAXED);
    struct channel *channel = channel_of(handle);
    const struct binding *binding = point_binding(known, channel, level);
    va_list arguments;

    if (LIKELY(binding && binding->id && !recorder_thread.level && recorder_thread.channels)) {
        va_start(arguments, format);
        recorder_set_level(1);

        bool is_written = add_plain(&recorder_thread.channels->at[0][channel->index], known,
                                    binding->id, &arguments);

        recorder_set_level(0);
        va_end(arguments);
        if (LIKELY(is_written))
            return;
    }
    va_start(arguments, format);
    write_at(site, channel, level, format, &arguments);
    va_end(arguments);
}

/* Switches the site to a fast writer, if its point is bound and has one. */
static void choose_fast_writer(struct flyrec_site *site, const struct log_call *call)
{
    static __typeof__(site->write) const by_widths[] = {
        NULL, write_none, write_32, write_64, write_32_32, write_64_32, write_32_64, write_64_64};
    const struct known_point *known = call->known;

    if (!site->format_is_constant || !known || !known->plain_size || !clock_line() ||
        !point_binding(known, call->channel, call->point.level))
        return;

    __typeof__(site->write) write = !known->integers_size ? write_plain
                                    : known->fast_key     ? by_widths[known->integer_widths]
                                                          : NULL;

    /* The release pairs with the acquire in FLYREC_WRITE_(). */
    if (write && __atomic_load_n(&site->write, __ATOMIC_RELAXED) != write)
        __atomic_store_n(&site->write, write, __ATOMIC_RELEASE);
}

void flyrec_write_(struct flyrec_site *site, flyrec_channel *handle, int level, const char *format,
                   ...)
{
    /* Pairs with the release in find_point(). */
    const struct known_point *known = __atomic_load_n(&site->point, __ATOMIC_ACQUIRE);
    struct channel *channel = channel_of(handle);
    va_list arguments;

    va_start(arguments, format);
    if (UNLIKELY(!write_integers(known, channel, level, &arguments))) {
        struct log_call call = write_at(site, channel, level, format, &arguments);

        choose_fast_writer(site, &call);
    }
    va_end(arguments);
}

void flyrec_write_data_(struct flyrec_site *site, flyrec_channel *handle, int level,
                        const void *bytes, size_t size)
{
    write_arguments(site, channel_of(handle), level, NULL, size, bytes);
}

void flyrec_vlog(flyrec_channel *handle, int level, const char *format, va_list arguments)
{
    static struct flyrec_site site = {.file = "", .kind = POINT_LOG};
    va_list copy;

    if (!flyrec_enabled(handle, level))
        return;
    va_copy(copy, arguments);
    write_at(&site, channel_of(handle), level, format, &copy);
    va_end(copy);
}

void flyrec_log(flyrec_channel *handle, int level, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    flyrec_vlog(handle, level, format, arguments);
    va_end(arguments);
}

void flyrec_data(flyrec_channel *handle, int level, const void *bytes, size_t size)
{
    static struct flyrec_site site = {.file = "", .kind = POINT_DATA, .format_is_constant = true};

    if (flyrec_enabled(handle, level))
        flyrec_write_data_(&site, handle, level, bytes, size);
}

void flyrec_begin_(struct flyrec_site *site, flyrec_channel *handle, int level, flyrec_span *span,
                   const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    struct log_call call = write_at(site, channel_of(handle), level, format, &arguments);

    va_end(arguments);
    *span = (flyrec_span){.channel_ = &call.channel->handle,
                          .point_ = call.known,
                          .begin_ns_ = call.time,
                          .level_ = level};
}

static void write_end(struct log_call *call, ...)
{
    va_list arguments;

    va_start(arguments, call);
    write_call(call, &arguments);
    va_end(arguments);
}

void flyrec_end_(flyrec_span *span)
{
    struct log_call call = {
        .channel = channel_attach(span->channel_),
        .point = {.kind = POINT_END,
                  .level = span->level_,
                  .file = "",
                  .format = "span" POINT_END_FIELDS},
    };

    span->channel_ = NULL;
    if (!call.channel || arena_channel_level(call.channel->group.channel) == LEVEL_OFF)
        return;
    call.known = span->point_ ? points_find_end((struct known_point *)span->point_) : NULL;
    call.time = max_u64(clock_now(), span->begin_ns_);
    write_end(&call, span->begin_ns_, call.time - span->begin_ns_);
}

void flyrec_fail_(flyrec_channel *handle, const char *condition, const char *file, int line)
{
    struct flyrec_site site = {.write = NULL,
                               .point = NULL,
                               .file = file,
                               .line = (uint32_t)line,
                               .kind = POINT_ASSERTION,
                               .format_is_constant = true};
    struct channel *channel = flyrec_enabled(handle, 0) ? channel_of(handle) : NULL;

    /* Freeze first, so that the assertion is the channel's last event. */
    if (channel && arena_channel_freeze(&process_arena, channel->group.channel))
        write_arguments(&site, channel, 0, "assertion failed: %s", condition);
}
