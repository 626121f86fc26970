// SPDX-License-Identifier: MIT
/*
 * libflyrec-tracedat: writes trace.dat files for KernelShark, trace-cmd and flyrec, and reads those
 * of any kernel. Link with -lflyrec-tracedat. examples/tracedat/ has a program for each direction.
 *
 * A function that fails returns NULL or -1 with errno set, and flyrec_dat_error() says why. Nothing
 * exits or prints. A writer or a reader is for one thread at a time. Once memory has run out, every
 * call on that writer or reader fails with ENOMEM; closing or releasing it still frees all it
 * holds.
 */
#ifndef FLYREC_TRACEDAT_H
#define FLYREC_TRACEDAT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Why this thread's last call that failed did so. It is valid until another fails. */
const char *flyrec_dat_error(void);

/* The comments name the member of flyrec_dat_value that holds each type. */
enum flyrec_dat_type {
    FLYREC_DAT_NONE, /* only when reading: a NULL string, or a field that its record lacks */
    FLYREC_DAT_U8,   /* u */
    FLYREC_DAT_U16,
    FLYREC_DAT_U32,
    FLYREC_DAT_U64,
    FLYREC_DAT_S8, /* i */
    FLYREC_DAT_S16,
    FLYREC_DAT_S32,
    FLYREC_DAT_S64,
    FLYREC_DAT_HEX,       /* u: 64 bits, shown in hexadecimal */
    FLYREC_DAT_DOUBLE,    /* f */
    FLYREC_DAT_STRING,    /* s: ends with a NUL, or is NULL */
    FLYREC_DAT_BYTES,     /* data: `count` bytes */
    FLYREC_DAT_U64_ARRAY, /* data: `count` of uint64_t */
    FLYREC_DAT_S64_ARRAY  /* data: `count` of int64_t */
};

struct flyrec_dat_field {
    const char *name;
    enum flyrec_dat_type type;
    unsigned length; /* 0; or for a string that is stored as char[length], as kernels' names are */
};

struct flyrec_dat_value {
    union {
        uint64_t u;
        int64_t i;
        double f;
        const char *s;
        const void *data;
    };
    size_t count;
};

/* The flags of an event, with the Linux kernel's values, and the letter that ftrace has for each.
 */
enum flyrec_dat_flag {
    FLYREC_DAT_IRQS_OFF = 0x01,        /* d */
    FLYREC_DAT_IRQS_UNKNOWN = 0x02,    /* X; since Linux 6.13, the bit is for lazy rescheduling */
    FLYREC_DAT_NEED_RESCHED = 0x04,    /* n */
    FLYREC_DAT_HARDIRQ = 0x08,         /* h */
    FLYREC_DAT_SOFTIRQ = 0x10,         /* s */
    FLYREC_DAT_PREEMPT_RESCHED = 0x20, /* p */
    FLYREC_DAT_NMI = 0x40,             /* z */
    FLYREC_DAT_BH_OFF = 0x80           /* b */
};

/* Writing */

typedef struct flyrec_dat_writer flyrec_dat_writer;

enum flyrec_dat_compression {
    FLYREC_DAT_ZSTD,
    FLYREC_DAT_UNCOMPRESSED
};

/* A 0 or a NULL is the default. */
struct flyrec_dat_options {
    /*
     * The size of this struct; start from FLYREC_DAT_OPTIONS_INIT. The struct of another release is
     * accepted: missing members count as 0, and members that this release lacks must be 0.
     */
    size_t size;
    /*
     * What the times are nanoseconds of: "mono", "mono_raw", "boot", "tai", or "realtime" for those
     * since 1970. flyrec merge goes by it. The default, "local", claims nothing.
     */
    const char *clock;
    enum flyrec_dat_compression compression;
    uint32_t page_size; /* a power of two from 4 KiB to 1 MiB; it grows if an event needs that */
};

// clang-format off
#define FLYREC_DAT_OPTIONS_INIT {sizeof(struct flyrec_dat_options), NULL, FLYREC_DAT_ZSTD, 0}
// clang-format on

/*
 * The file appears, whole, when the writer is closed; until then an older one stays. Only its owner
 * can read it (mode 0600). `options` may be NULL. The other functions take a NULL writer and the -1
 * of a call that failed, and fail too, so it is enough to check flyrec_dat_close().
 */
flyrec_dat_writer *flyrec_dat_create(const char *path, const struct flyrec_dat_options *options);

/*
 * Returns the number of a new event type, with up to 256 fields. A name is any text of 1 to 255
 * bytes. flyrec shows it as it is; other readers get it with `_` for what they would reject.
 */
int flyrec_dat_define(flyrec_dat_writer *writer, const char *system, const char *name,
                      const struct flyrec_dat_field *fields, size_t field_count);

/* Returns the number of a CPU's stream. A NULL `instance` is the top one; `cpu` is below 65,536. */
int flyrec_dat_stream(flyrec_dat_writer *writer, const char *instance, unsigned cpu);

/*
 * Gives a task its name, for all of the file. If the task already has a name, the new one applies
 * to events later than all appended so far; other readers show only the last.
 */
int flyrec_dat_name_task(flyrec_dat_writer *writer, int32_t pid, const char *name);

/*
 * `values` has one for each of the type's fields. An event is refused, and the others stay, if it
 * is earlier than the last of its stream (EINVAL), if a value does not fit its field (ERANGE), or
 * if it takes more than 65,000 bytes (E2BIG).
 */
int flyrec_dat_append(flyrec_dat_writer *writer, int stream, uint64_t time_ns, int32_t pid,
                      int type, const struct flyrec_dat_value *values);

/*
 * Like flyrec_dat_append(), which leaves these two at 0. They make up the column that KernelShark
 * and trace-cmd report -l call latency. `flags` has bits of enum flyrec_dat_flag. `preempt_count`
 * has how often preemption was disabled in its low four bits, and migration in the next four.
 * Either is refused with ERANGE above 255. Since 0.2.0.
 */
int flyrec_dat_append_flagged(flyrec_dat_writer *writer, int stream, uint64_t time_ns, int32_t pid,
                              int type, const struct flyrec_dat_value *values, unsigned flags,
                              unsigned preempt_count);

/*
 * Marks that events are missing at this place of the stream; 0 if it is not known how many. Only an
 * event can carry the mark, so if none follows, one named `gap` is added.
 */
int flyrec_dat_lose(flyrec_dat_writer *writer, int stream, uint64_t count);

/*
 * Writes the file and frees the writer. Fails, with the first cause, if any call on the writer has.
 * The file then has all that was not refused, unless the disk or the memory was at fault.
 */
int flyrec_dat_close(flyrec_dat_writer *writer);

/* Reading */

typedef struct flyrec_dat_reader flyrec_dat_reader;

/* Later versions may add members at the end. */
struct flyrec_dat_event {
    uint64_t time; /* in nanoseconds, unless the file's clock counts something else */
    uint64_t lost; /* events missing just before it in its stream; 1 for a loss without a count */
    const char *instance; /* "" for the top one */
    const char *system, *name, *task;
    unsigned cpu;
    int32_t pid; /* the thread's, as in the kernel */
    size_t field_count;
    const struct flyrec_dat_field *fields;
    const struct flyrec_dat_value *values;
};

/* For versions 6 and 7, compressed or not, of any byte order and word size. */
flyrec_dat_reader *flyrec_dat_open(const char *path);

/*
 * The next event in time order, valid until the next call; NULL after the last. Of a file that is
 * damaged or cut short it gives what is sound, and flyrec_dat_release() then fails.
 */
const struct flyrec_dat_event *flyrec_dat_next(flyrec_dat_reader *reader);

/*
 * The text of that event, as trace-cmd report shows it behind the name. It is the file's, and may
 * have control characters. libtraceevent makes it, so only one thread may ask at a time. An event
 * that would make that library fault is shown as its fields. To find those, the first call for each
 * of a Linux kernel's formats forks a child that parses it, and waits for that child. So the
 * caller's fork handlers run, and it gets a SIGCHLD.
 */
const char *flyrec_dat_text(flyrec_dat_reader *reader);

/*
 * The flags and the preempt count of that event, as flyrec_dat_append_flagged() takes them; 0 if it
 * has none. Since 0.2.0.
 */
int flyrec_dat_flags(flyrec_dat_reader *reader);
int flyrec_dat_preempt_count(flyrec_dat_reader *reader);

/* Goes on from the first event that is no earlier than `time`, without decoding those before. */
int flyrec_dat_seek(flyrec_dat_reader *reader, uint64_t time);

/* Frees the reader. Fails if it is NULL, or with EBADMSG and the offset if it has met damage. */
int flyrec_dat_release(flyrec_dat_reader *reader);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
