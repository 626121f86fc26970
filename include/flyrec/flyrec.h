// SPDX-License-Identifier: MIT
/*
 * libflyrec: an always-on flight recorder for libraries and user-space drivers. Link with -lflyrec.
 *
 *     flyrec_channel *dma = flyrec_channel_open("dma", NULL);
 *     flyrec_log(dma, FLYREC_CRIT_LEVEL, "queue %d stalled for %lu ns: %s", queue, ns, why);
 *
 * Once a call has returned, its event survives any death of the process; `flyrec recover` reads it.
 * Calls that take a channel are safe in any thread, signal handler, constructor or destructor.
 * Nothing exits, keeps a descriptor or changes errno. A NULL channel is one that is off.
 *
 * Names that end in an underscore serve the macros, and are not for direct use.
 */
#ifndef FLYREC_FLYREC_H
#define FLYREC_FLYREC_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* The release that these headers belong to. The library that a program runs with may be later. */
#define FLYREC_VERSION_MAJOR 0
#define FLYREC_VERSION_MINOR 2
#define FLYREC_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define FLYREC_PRINTF_(string, first) __attribute__((__format__(__printf__, string, first)))

/* An event is kept when its level is at most the channel's. */
enum {
    FLYREC_OFF = -1,
    FLYREC_EMERG_LEVEL,
    FLYREC_ALERT_LEVEL,
    FLYREC_CRIT_LEVEL,
    FLYREC_ERR_LEVEL,
    FLYREC_WARNING_LEVEL,
    FLYREC_NOTICE_LEVEL,
    FLYREC_INFO_LEVEL,
    FLYREC_DEBUG_LEVEL,
    FLYREC_DEFAULT_LEVEL = FLYREC_ERR_LEVEL
};

/* Channels */

/* The members are private. They are here for FLYREC_DEFINE_CHANNEL and the test of the level. */
typedef struct flyrec_channel {
    struct flyrec_channel *shared_; /* the library's handle for this name, or itself */
    const uint32_t *limit_;         /* levels below it are kept */
    uint32_t unattached_;
    int level_;
    const char *name_;
    size_t sub_buffer_size_, sub_buffer_count_;
} flyrec_channel;

/*
 * Each thread keeps up to size * count bytes of a channel's newest events. The size is rounded up
 * to 4 KiB; it is also the most that one event's strings or data may take. A 0 is the default.
 */
struct flyrec_channel_options {
    size_t size; /* of this struct; start from FLYREC_CHANNEL_OPTIONS_INIT */
    size_t sub_buffer_size;
    size_t sub_buffer_count;
    int level;
    int reserved;
};

// clang-format off
#define FLYREC_CHANNEL_OPTIONS_INIT \
    {sizeof(struct flyrec_channel_options), 0, 0, FLYREC_DEFAULT_LEVEL, 0}
// clang-format on

/*
 * A name is 1 to 63 bytes, without control characters, commas or equals signs. All who open one
 * name in a process share the channel, and the first sets its options; NULL means the defaults.
 * FLYREC_LEVEL overrides the level.
 *
 * Returns NULL with errno set: EINVAL for a bad name or option, ENOSPC past 1,024 open channels,
 * ENOMEM. A lack of shared memory is no failure; it is reported once on standard error.
 */
flyrec_channel *flyrec_channel_open(const char *name, const struct flyrec_channel_options *options);

/*
 * After the last close the channel is off, until it is opened again. Its history stays until later
 * channels need the room. Once a process has had 1,024 names, the handle that has been closed for
 * longest serves the next new one, so do not use a handle that you have closed.
 */
void flyrec_channel_close(flyrec_channel *channel);

/*
 * Defines a channel that opens itself when it is first used, and is never closed. It may follow
 * `static`. The name is a string literal.
 */
#define FLYREC_DEFINE_CHANNEL(variable, name, level, sub_buffer_size, sub_buffer_count)     \
    flyrec_channel variable[1] = {{(variable), &(variable)[0].unattached_, FLYREC_UNKNOWN_, \
                                   (level), "" name, (sub_buffer_size), (sub_buffer_count)}}

#define FLYREC_DECLARE_CHANNEL(variable) extern flyrec_channel variable[1]

/* Also thaws a frozen channel. Returns 0, or -EINVAL unless the level is FLYREC_OFF to 7. */
int flyrec_channel_set_level(flyrec_channel *channel, int level);

/* FLYREC_OFF while the channel is frozen. */
int flyrec_channel_level(flyrec_channel *channel);

/* Turns the channel off, and keeps its history even through a clean exit. */
void flyrec_channel_freeze(flyrec_channel *channel);

#define FLYREC_UNKNOWN_ 0xffffffffu /* a limit that only the library can replace */

#ifdef __cplusplus
#define FLYREC_UNSIGNED_(number) static_cast<uint32_t>(number)
#else
#define FLYREC_UNSIGNED_(number) ((uint32_t)(number))
#endif

/* Whether an event of this level would be kept; for work that only a trace point needs. */
static inline int flyrec_enabled(flyrec_channel *channel, int level)
{
    const flyrec_channel *shared;
    uint32_t limit;

    if (!channel)
        return 0;
    /* The acquires pair with the releases in attach_static() and attach_rings(). */
    shared = __atomic_load_n(&channel->shared_, __ATOMIC_ACQUIRE);
    limit = __atomic_load_n(__atomic_load_n(&shared->limit_, __ATOMIC_ACQUIRE), __ATOMIC_RELAXED);
    if (__builtin_expect(FLYREC_UNSIGNED_(level) >= limit, 1))
        return 0;
    return limit != FLYREC_UNKNOWN_ || (level >= 0 && level <= flyrec_channel_level(channel));
}

/* Trace points. The macros evaluate their other arguments only if the event is kept. */

/*
 * flyrec_log(channel, level, format, ...) stores the arguments, and copies strings; the message is
 * formatted when it is read. It takes glibc's printf formats with up to 32 arguments.
 * The functions serve other languages and a library's own logging function.
 */
void flyrec_log(flyrec_channel *channel, int level, const char *format, ...) FLYREC_PRINTF_(3, 4);
void flyrec_vlog(flyrec_channel *channel, int level, const char *format, va_list arguments)
    FLYREC_PRINTF_(3, 0);

#define flyrec_log(channel, level, ...)                                       \
    FLYREC_POINT_(FLYREC_LOG_, channel, level, FLYREC_FIRST_(__VA_ARGS__, 0), \
                  FLYREC_WRITE_(__VA_ARGS__))

/* flyrec_data(channel, level, bytes, size) stores a binary record. */
void flyrec_data(flyrec_channel *channel, int level, const void *bytes, size_t size);

#define flyrec_data(channel, level, ...)            \
    FLYREC_POINT_(FLYREC_DATA_, channel, level, "", \
                  flyrec_write_data_(&flyrec_site_, flyrec_channel_, flyrec_level_, __VA_ARGS__))

/*
 * flyrec_event(channel, level, "submit queue=%d tag=%s", queue, tag) stores a typed event. The
 * first word is its name, and each NAME=%... is a field of the type that the conversion takes.
 */
#define flyrec_event(channel, level, ...)                                       \
    FLYREC_POINT_(FLYREC_EVENT_, channel, level, FLYREC_FIRST_(__VA_ARGS__, 0), \
                  FLYREC_WRITE_(__VA_ARGS__))

/* Stores the present value of a counter, whose name is one word in a string literal. */
#define flyrec_counter(channel, level, name, value)                                             \
    FLYREC_POINT_(FLYREC_COUNTER_, channel, level, "", const long long flyrec_value_ = (value); \
                  FLYREC_WRITE_(name " value=%lld", flyrec_value_))

/* A timed interval. It may be copied, and ended by another thread. The members are private. */
typedef struct flyrec_span {
    flyrec_channel *channel_; /* NULL unless it is open, and its beginning was kept */
    const void *point_;
    uint64_t begin_ns_;
    int level_;
} flyrec_span;

/* flyrec_span_begin(&span, channel, level, "map bytes=%zu", size); the format is an event's. */
#define flyrec_span_begin(span, channel, level, ...)                                             \
    do {                                                                                         \
        flyrec_span *const flyrec_span_ = (span);                                                \
        flyrec_span_->channel_ = NULL;                                                           \
        FLYREC_POINT_(FLYREC_BEGIN_, channel, level, FLYREC_FIRST_(__VA_ARGS__, 0),              \
                      flyrec_begin_(&flyrec_site_, flyrec_channel_, flyrec_level_, flyrec_span_, \
                                    __VA_ARGS__));                                               \
    } while (0)

void flyrec_end_(flyrec_span *span);

/* Stores the end, with the duration, if the beginning was stored and the channel is not off. */
static inline void flyrec_span_end(flyrec_span *span)
{
    if (__builtin_expect(span->channel_ != NULL, 0))
        flyrec_end_(span);
}

/* FLYREC_SCOPE(channel, level, format, ...); is a span from here to the end of the block. */
#define FLYREC_SCOPE(...) FLYREC_SCOPE_(FLYREC_JOIN_(flyrec_scope_, __LINE__), __VA_ARGS__)

/*
 * If the condition is false, logs it at level 0 and freezes the channel. The program runs on, and
 * a channel that is off stays as it is. The condition is always evaluated, and the result is 1 if
 * it holds, else 0.
 */
#define flyrec_assert(channel, condition) \
    flyrec_check_((channel), !!(condition), #condition, __FILE__, __LINE__)

/* Devices that run freestanding C with <flyrec/device.h>, and write to memory that the host sees */

typedef struct flyrec_region flyrec_region;

#define FLYREC_REGION_MIN_SIZE 2048

/*
 * Lays a region out in `memory`, which is aligned to 8 bytes, and starts a thread that reads it
 * every millisecond. Give the device the same memory afterwards, and keep it until the region is
 * detached, or else through exit(). `image_path` is the ELF file of
 * the device's code: its SHA-256 is recorded, and `flyrec report --elf-file` takes the formats from
 * it. `clock_hz` is the rate of the device's FLYREC_CLOCK(); 0 means nanoseconds.
 *
 * Returns NULL with errno set: EINVAL for a bad argument, ENOMEM, or why the image cannot be read.
 */
flyrec_region *flyrec_region_attach(void *memory, size_t size, const char *image_path,
                                    uint64_t clock_hz);

/* Reads the last records. The memory is then the caller's again. NULL is ignored. */
void flyrec_region_detach(flyrec_region *region);

/* Allocators that hand out parts of a large buffer. These do nothing in an untraced program. */

/*
 * Declares a block, whose contents count as unwritten. `buffer` is a cl_mem, or an address in SVM
 * or CUDA's memory. `type` is that of its elements, such as "float", "half" or "int4"; it and the
 * name may be NULL, and are copied. Older blocks that it overlaps are released. Not for signal
 * handlers.
 */
void flyrec_block_declare(const void *buffer, size_t offset, size_t bytes, const char *name,
                          const char *type);

/* Releases the block that begins at `offset`. Call it before the buffer itself is released. */
void flyrec_block_release(const void *buffer, size_t offset);

/* Internals of the macros. Programs have all of this compiled in, so it must never change. */

enum {
    FLYREC_LOG_,
    FLYREC_DATA_,
    FLYREC_EVENT_,
    FLYREC_COUNTER_,
    FLYREC_BEGIN_
};

struct flyrec_site {
    /* flyrec_write_, until the library has chosen a quicker function for the format. */
    void (*write)(struct flyrec_site *, flyrec_channel *, int, const char *, ...);
    void *point;
    const char *file;
    uint32_t line;
    uint16_t kind;
    uint16_t format_is_constant;
};

void flyrec_write_(struct flyrec_site *site, flyrec_channel *channel, int level, const char *format,
                   ...) FLYREC_PRINTF_(4, 5);
void flyrec_write_data_(struct flyrec_site *site, flyrec_channel *channel, int level,
                        const void *bytes, size_t size);
void flyrec_begin_(struct flyrec_site *site, flyrec_channel *channel, int level, flyrec_span *span,
                   const char *format, ...) FLYREC_PRINTF_(5, 6);
void flyrec_fail_(flyrec_channel *channel, const char *condition, const char *file, int line);

static inline int flyrec_check_(flyrec_channel *channel, int holds, const char *condition,
                                const char *file, int line)
{
    if (__builtin_expect(!holds, 0))
        flyrec_fail_(channel, condition, file, line);
    return holds;
}

/* Declares a true constant, so that inlining cannot give one site several values. */
#ifdef __cplusplus
#define FLYREC_CONSTANT_(name, value) constexpr bool name = (value)
#else
#define FLYREC_CONSTANT_(name, value) \
    enum {                            \
        name = (value)                \
    }
#endif

#define FLYREC_POINT_(kind, channel, level, format, write)                                    \
    do {                                                                                      \
        flyrec_channel *const flyrec_channel_ = (channel);                                    \
        const int flyrec_level_ = (level);                                                    \
        if (flyrec_enabled(flyrec_channel_, flyrec_level_)) {                                 \
            FLYREC_CONSTANT_(flyrec_constant_, __builtin_constant_p(format));                 \
            static struct flyrec_site flyrec_site_ = {flyrec_write_, NULL, __FILE__,          \
                                                      __LINE__,      kind, flyrec_constant_}; \
            write;                                                                            \
        }                                                                                     \
    } while (0)

/* The acquire pairs with the release in choose_fast_writer(). */
#define FLYREC_WRITE_(...)                                                                 \
    void (*flyrec_writer_)(struct flyrec_site *, flyrec_channel *, int, const char *, ...) \
        FLYREC_PRINTF_(4, 5) = __atomic_load_n(&flyrec_site_.write, __ATOMIC_ACQUIRE);     \
    flyrec_writer_(&flyrec_site_, flyrec_channel_, flyrec_level_, __VA_ARGS__)

#define FLYREC_SCOPE_(variable, ...)                                    \
    flyrec_span variable __attribute__((__cleanup__(flyrec_span_end))); \
    flyrec_span_begin(&variable, __VA_ARGS__)

#define FLYREC_FIRST_(first, ...) first
#define FLYREC_JOIN_(a, b) FLYREC_PASTE_(a, b)
#define FLYREC_PASTE_(a, b) a##b

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
