// SPDX-License-Identifier: MIT
/*
 * USDT probes for the commands of an offload library. It needs <sys/sdt.h>, and nothing to link.
 *
 *     FLYREC_DECLARE_PROVIDER(zip, );                        in a header of the library's
 *     FLYREC_DEFINE_PROVIDER(zip, , "deflate", "inflate");   in one of its files, after that
 *
 *     job->stamp = FLYREC_STAMP(zip);
 *     FLYREC_POST(zip, context, queue, job);
 *     ...
 *     if (FLYREC_POLL_ENABLED(zip)) {
 *         struct flyrec_performance events = FLYREC_PERFORMANCE_INIT;
 *
 *         events.elements = job->bytes;
 *         events.latency_ns = flyrec_since(job->stamp);
 *         FLYREC_POLL(zip, job, FLYREC_FILTER(1, 0, job->command), job, &job->result, &events);
 *     }
 *
 * bpftrace, perf, SystemTap and gdb see zip:post, zip:execute and zip:poll. Under `flyrec record`
 * the same calls write events. All of it may be called from any thread, and none changes errno.
 *
 * Names that end in an underscore serve the macros, and are not for direct use.
 */
#ifndef FLYREC_COMMAND_H
#define FLYREC_COMMAND_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* _SDT_HAS_SEMAPHORES applies to a whole source file, so its other probes need semaphores too. */
#if defined _SYS_SDT_H && !defined _SDT_HAS_SEMAPHORES
#error "include <flyrec/command.h> before <sys/sdt.h>, or define _SDT_HAS_SEMAPHORES"
#endif
#ifndef _SDT_HAS_SEMAPHORES
#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier)
#endif
#include <sys/sdt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The filter word. The version is that of the provider's structs. */

#define FLYREC_FILTER(major, minor, command)                               \
    ((UINT64_C(0xff) & (major)) << 24 | (UINT64_C(0xff) & (minor)) << 16 | \
     (UINT64_C(0xffff) & (command)))
#define FLYREC_FILTER_MAJOR(filter) ((filter) >> 24 & 0xff)
#define FLYREC_FILTER_MINOR(filter) ((filter) >> 16 & 0xff)
#define FLYREC_FILTER_COMMAND(filter) (0xffff & (filter))

/* What is not measured has all its bits set. Members are only ever added at the end of a struct. */
#define FLYREC_ABSENT UINT64_MAX
#define FLYREC_ABSENT_32 UINT32_MAX

/* Laid out as libdax's dax_result_t. */
struct flyrec_result {
    int32_t status; /* 0 is success */
    uint32_t reserved;
    uint64_t count; /* the provider's to define */
};

/* It begins as libdax's dax_perf_event_t does. Start from FLYREC_PERFORMANCE_INIT. */
struct flyrec_performance {
    uint64_t frequency; /* MHz */
    uint64_t cycles;    /* of execution, without queueing */
    uint32_t cross;     /* page boundaries at which the work was cut */
    uint32_t emulate;   /* 1 if any of it ran in software */
    uint32_t nomap;     /* resubmissions for an address that the device could not translate */
    uint32_t copy;      /* 1 if data went through an intermediate buffer */
    uint32_t retry;     /* resubmissions because the device was busy */
    uint32_t split;     /* splits at the greatest length that the device takes */
    uint32_t unzip;     /* 1 if data was decompressed into an intermediate buffer */
    uint32_t size;      /* of this struct */
    uint64_t elements;
    uint64_t bytes;
    uint64_t device_ns;  /* of execution */
    uint64_t queue_ns;   /* from the post, or the call, until execution began */
    uint64_t latency_ns; /* from the post, or the call, until completion */
};

// clang-format off
#define FLYREC_PERFORMANCE_INIT { \
    FLYREC_ABSENT, FLYREC_ABSENT, FLYREC_ABSENT_32, FLYREC_ABSENT_32, FLYREC_ABSENT_32, \
    FLYREC_ABSENT_32, FLYREC_ABSENT_32, FLYREC_ABSENT_32, FLYREC_ABSENT_32, \
    sizeof(struct flyrec_performance), \
    FLYREC_ABSENT, FLYREC_ABSENT, FLYREC_ABSENT, FLYREC_ABSENT, FLYREC_ABSENT}
// clang-format on

/* Providers */

/*
 * The probes are PREFIXpost, PREFIXexecute and PREFIXpoll; the prefix may be empty. Two
 * underscores in it are DTrace's spelling of a hyphen. The strings name commands 0, 1, 2 and so on.
 * A provider belongs to one executable or shared library.
 */
#define FLYREC_DECLARE_PROVIDER(provider, prefix) \
    FLYREC_DECLARE_PROVIDER_(provider, prefix##post, prefix##execute, prefix##poll)
#define FLYREC_DEFINE_PROVIDER(provider, prefix, ...) \
    FLYREC_DEFINE_PROVIDER_(provider, prefix##post, prefix##execute, prefix##poll, __VA_ARGS__)

/* Whether a tool is attached to the probe, or a recording is on. */
#define FLYREC_POST_ENABLED(provider) flyrec_##provider##_post_enabled_()
#define FLYREC_EXECUTE_ENABLED(provider) flyrec_##provider##_execute_enabled_()
#define FLYREC_POLL_ENABLED(provider) flyrec_##provider##_poll_enabled_()

/* The next three macros evaluate their other arguments only if the probe is enabled. */

/* FLYREC_POST(provider, context, queue, udata): a request has been queued. All are pointers. */
#define FLYREC_POST(provider, ...) FLYREC_FIRE_(flyrec_##provider##_post, __VA_ARGS__)

/*
 * FLYREC_EXECUTE(provider, filter, request, result, performance): a synchronous command has ended.
 * The request is a struct of the library's own. The result and the performance events are read
 * as the two structs above; the result may be of any type with that layout.
 */
#define FLYREC_EXECUTE(provider, ...) FLYREC_FIRE_(flyrec_##provider##_execute, __VA_ARGS__)

/*
 * FLYREC_POLL(provider, udata, filter, request, result, performance): a queued command has ended.
 * The udata of its post goes into the recording; scripts need it in the request. Nothing here
 * relies on its being unique.
 */
#define FLYREC_POLL(provider, ...) FLYREC_FIRE_(flyrec_##provider##_poll, __VA_ARGS__)

#ifdef CLOCK_MONOTONIC /* strict ISO C has no such clock */

/* The time, for flyrec_since(); or 0, at no cost, while nobody listens for commands to end. */
#define FLYREC_STAMP(provider) \
    (FLYREC_EXECUTE_ENABLED(provider) || FLYREC_POLL_ENABLED(provider) ? flyrec_now_() : 0)

static inline uint64_t flyrec_now_(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return UINT64_C(1000000000) * (uint64_t)now.tv_sec + (uint64_t)now.tv_nsec;
}

/* Nanoseconds since the stamp; FLYREC_ABSENT if that is 0. */
static inline uint64_t flyrec_since(uint64_t stamp)
{
    return stamp ? flyrec_now_() - stamp : FLYREC_ABSENT;
}

#endif

/* Provider `flyrec`, which libflyrec-preload.so fires for OpenCL and CUDA */

#define FLYREC_REQUEST_MAJOR 1
#define FLYREC_REQUEST_MINOR 0
#define FLYREC_REQUEST_BUFFERS 16

enum flyrec_command_kind {
    FLYREC_COMMAND_LAUNCH,
    FLYREC_COMMAND_READ,
    FLYREC_COMMAND_WRITE,
    FLYREC_COMMAND_COPY,
    FLYREC_COMMAND_FILL,
    FLYREC_COMMAND_MAP,
    FLYREC_COMMAND_UNMAP,
    FLYREC_COMMAND_MARKER,
    FLYREC_COMMAND_BARRIER,
    FLYREC_COMMAND_BATCH, /* a command buffer or a graph */
    FLYREC_COMMAND_OTHER
};

enum flyrec_api {
    FLYREC_API_OPENCL = 1,
    FLYREC_API_CUDA
};

/* Handles are the program's own. */
struct flyrec_request {
    uint8_t major, minor;
    uint16_t kind; /* enum flyrec_command_kind, as in the filter word */
    uint32_t size; /* of this struct */
    uint64_t context, queue;
    uint64_t udata;        /* unique in the process; in a recording, the command's id */
    uint64_t elements;     /* a launch's work-items, or a transfer's bytes */
    uint64_t bytes;        /* that a transfer moves */
    uint32_t api;          /* enum flyrec_api */
    uint32_t buffer_count; /* it may exceed what the array holds, or be FLYREC_ABSENT_32 */
    /* Handles, or device addresses: a launch's in the order of its arguments; source, target. */
    uint64_t buffers[FLYREC_REQUEST_BUFFERS];
    char function[48]; /* of the API */
    char kernel[256];  /* empty unless it is a launch; a longer name is cut */
    uint64_t caller;   /* the return address of the API call */
};

/* Internals of the macros. Programs have all of this compiled in, so it must never change. */

struct flyrec_provider {
    const char *name;
    const char *const *commands;
    uint32_t command_count;
    uint32_t recording; /* 0: no; 1: yes; 2: not yet asked */
};

/* libflyrec-preload.so defines these. Without `noplt`, a non-PIE program would not find them. */
#if __has_attribute(__noplt__)
#define FLYREC_OPTIONAL_ __attribute__((__weak__, __visibility__("default"), __noplt__))
#else
#define FLYREC_OPTIONAL_ __attribute__((__weak__, __visibility__("default")))
#endif

FLYREC_OPTIONAL_ int flyrec_records_commands_(void);
FLYREC_OPTIONAL_ void flyrec_record_post_(const struct flyrec_provider *provider,
                                          const void *context, const void *queue,
                                          const void *udata);
FLYREC_OPTIONAL_ void flyrec_record_end_(const struct flyrec_provider *provider, int was_posted,
                                         const void *udata, uint64_t filter, const void *result,
                                         const struct flyrec_performance *performance);

/* Relaxed, here and below: every thread that asks gets the same answer. */
static inline int flyrec_is_recorded_(struct flyrec_provider *provider)
{
    uint32_t recording = __atomic_load_n(&provider->recording, __ATOMIC_RELAXED);

    if (recording == 2) {
        recording = flyrec_records_commands_ && flyrec_records_commands_();
        __atomic_store_n(&provider->recording, recording, __ATOMIC_RELAXED);
    }
    return recording != 0;
}

#define FLYREC_HIDDEN_ __attribute__((__visibility__("hidden")))
#define FLYREC_COLD_ __attribute__((__visibility__("hidden"), __noinline__, __cold__))
#define FLYREC_SEMAPHORE_ __attribute__((__section__(".probes"), __used__))

#define FLYREC_FIRE_(probe, ...)   \
    do {                           \
        if (probe##_enabled_())    \
            probe##_(__VA_ARGS__); \
    } while (0)

/* The compiler cannot see that a tool reads the structs. */
#define FLYREC_PROBE_END_(provider, probe)                                               \
    __asm__ __volatile__("" : : "r"(request), "r"(result), "r"(performance) : "memory"); \
    STAP_PROBE4(provider, probe, filter, request, result, performance)

// clang-format off
#define FLYREC_DECLARE_PROBE_(provider, role, probe) \
    extern FLYREC_HIDDEN_ volatile unsigned short provider##_##probe##_semaphore; \
    static inline __attribute__((__always_inline__, __unused__)) int \
    flyrec_##provider##_##role##_enabled_(void) \
    { \
        const uint32_t attached = provider##_##probe##_semaphore; \
        return __builtin_expect((attached | __atomic_load_n(&flyrec_##provider##_.recording, \
                                                            __ATOMIC_RELAXED)) != 0, 0) && \
               (attached || flyrec_is_recorded_(&flyrec_##provider##_)); \
    }

#define FLYREC_DECLARE_PROVIDER_(provider, post_name, execute_name, poll_name) \
    FLYREC_C_BEGIN_ \
    extern FLYREC_HIDDEN_ struct flyrec_provider flyrec_##provider##_; \
    FLYREC_DECLARE_PROBE_(provider, post, post_name) \
    FLYREC_DECLARE_PROBE_(provider, execute, execute_name) \
    FLYREC_DECLARE_PROBE_(provider, poll, poll_name) \
    FLYREC_COLD_ void flyrec_##provider##_post_(const void *, const void *, const void *); \
    FLYREC_COLD_ void flyrec_##provider##_execute_(uint64_t, const void *, const void *, \
                                                   const struct flyrec_performance *); \
    FLYREC_COLD_ void flyrec_##provider##_poll_(const void *, uint64_t, const void *, \
                                                const void *, const struct flyrec_performance *); \
    FLYREC_C_END_ \
    typedef int flyrec_##provider##_takes_a_semicolon_

#define FLYREC_DEFINE_PROVIDER_(provider, post_name, execute_name, poll_name, ...) \
    FLYREC_SEMAPHORE_ volatile unsigned short provider##_##post_name##_semaphore; \
    FLYREC_SEMAPHORE_ volatile unsigned short provider##_##execute_name##_semaphore; \
    FLYREC_SEMAPHORE_ volatile unsigned short provider##_##poll_name##_semaphore; \
    void flyrec_##provider##_post_(const void *context, const void *queue, const void *udata) \
    { \
        __asm__ __volatile__("" : : "r"(context), "r"(queue), "r"(udata) : "memory"); \
        STAP_PROBE3(provider, post_name, context, queue, udata); \
        if (flyrec_is_recorded_(&flyrec_##provider##_)) \
            flyrec_record_post_(&flyrec_##provider##_, context, queue, udata); \
    } \
    void flyrec_##provider##_execute_(uint64_t filter, const void *request, const void *result, \
                                      const struct flyrec_performance *performance) \
    { \
        FLYREC_PROBE_END_(provider, execute_name); \
        if (flyrec_is_recorded_(&flyrec_##provider##_)) \
            flyrec_record_end_(&flyrec_##provider##_, 0, NULL, filter, result, performance); \
    } \
    void flyrec_##provider##_poll_(const void *udata, uint64_t filter, const void *request, \
                                   const void *result, \
                                   const struct flyrec_performance *performance) \
    { \
        FLYREC_PROBE_END_(provider, poll_name); \
        if (flyrec_is_recorded_(&flyrec_##provider##_)) \
            flyrec_record_end_(&flyrec_##provider##_, 1, udata, filter, result, performance); \
    } \
    static const char *const flyrec_##provider##_commands_[] = {__VA_ARGS__}; \
    struct flyrec_provider flyrec_##provider##_ = { \
        #provider, flyrec_##provider##_commands_, \
        sizeof flyrec_##provider##_commands_ / sizeof(char *), 2}

#ifdef __cplusplus
#define FLYREC_C_BEGIN_ extern "C" {
#define FLYREC_C_END_ }
}
#else
#define FLYREC_C_BEGIN_
#define FLYREC_C_END_
#endif
// clang-format on

#endif
