// SPDX-License-Identifier: MIT
/*
 * Trace points in device code: OpenCL C, CUDA, and freestanding C. They are read while it runs.
 *
 *     kernel void step(global float *x FLYREC_PARAM)
 *     {
 *         uint i = get_global_id(0);
 *
 *         FLYREC_TRACE("item %u has %f", i, x[i]);
 *     }
 *
 * They compile to nothing, and do not evaluate their values, unless FLYREC_DEVICE_TRACE is defined.
 * flyrec defines it for OpenCL; for CUDA and C, compile with -DFLYREC_DEVICE_TRACE. With
 * FLYREC_DEVICE_CRIT_ONLY as well, only FLYREC_CRIT is left.
 *
 * Names that end in an underscore serve the macros, and are not for direct use. Local names have
 * one too, since kernels are built with options such as -Dreal=float.
 */
#ifndef FLYREC_DEVICE_H
#define FLYREC_DEVICE_H

/*
 * Each takes a string literal in printf's syntax, and up to six numbers or pointers. It never
 * waits: a record that does not fit is counted as dropped. FLYREC_CRIT is for errors, and has
 * reserved slots.
 */
#define FLYREC_TRACE(...) FLYREC_DETAIL_(FLYREC_KIND_TRACE, __VA_ARGS__)
#define FLYREC_CRIT(...) FLYREC_ALWAYS_(FLYREC_KIND_CRIT, __VA_ARGS__)

/*
 * The two ends of an interval in one work-item, which `flyrec stat` times. The class is KERNEL
 * (entry and exit), SYNC, COMM, SUBMIT (of a work request) or DRAIN (of its completion). The first
 * value of FLYREC_END(SUBMIT, ...) and of FLYREC_END(DRAIN, ...) is the request's number.
 */
#define FLYREC_BEGIN(class_, ...) FLYREC_DETAIL_(FLYREC_KIND_##class_##_BEGIN, __VA_ARGS__)
#define FLYREC_END(class_, ...) FLYREC_DETAIL_(FLYREC_KIND_##class_##_END, __VA_ARGS__)

/*
 * In OpenCL, FLYREC_PARAM ends the parameters of each kernel and function that has trace points, or
 * calls one that has, and FLYREC_ARG ends the arguments of such a call. Neither has a comma before
 * it. The ONLY forms are for a list that is otherwise empty. Elsewhere they are all empty.
 */
#if defined(FLYREC_DEVICE_TRACE) && (defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__))
#define FLYREC_OPENCL_
typedef struct {
    uint word_[16];
} flyrec_scope_;
#define FLYREC_ONLY_PARAM __global uint *flyrec_region_, flyrec_scope_ flyrec_scope_1
#define FLYREC_ONLY_ARG flyrec_region_, flyrec_scope_1
#define FLYREC_PARAM , FLYREC_ONLY_PARAM
#define FLYREC_ARG , FLYREC_ONLY_ARG
#else
#define FLYREC_ONLY_PARAM void
#define FLYREC_ONLY_ARG
#define FLYREC_PARAM
#define FLYREC_ARG
#endif

/*
 * The region that trace points write to, in 32-bit words: a header, the counters of each shard, the
 * slots of each shard, and their annexes. docs/device-trace-points.md describes it. None of these
 * numbers changes.
 */
#define FLYREC_REGION_MAGIC 0x52594c46 /* "FLYR" */
#define FLYREC_REGION_VERSION 1

enum {
    FLYREC_HEADER_MAGIC,
    FLYREC_HEADER_VERSION,
    FLYREC_HEADER_SCOPE = 16,
    FLYREC_HEADER_WORDS = 32
};

/*
 * A scope tells device code what to record. Each launch has one; freestanding code uses the
 * header's.
 */
enum {
    FLYREC_SCOPE_COMMAND,
    FLYREC_SCOPE_SIGNATURE,
    FLYREC_SCOPE_LAUNCH,
    FLYREC_SCOPE_KINDS,       /* kinds below this number are recorded */
    FLYREC_SCOPE_FIRST = 4,   /* the first work-item to record, on three axes */
    FLYREC_SCOPE_FURTHER = 7, /* how many more to record, on each axis */
    FLYREC_SCOPE_SHARDS = 10, /* a power of two, as the number of slots is */
    FLYREC_SCOPE_SLOTS,
    FLYREC_SCOPE_REGION,       /* the region's address, for CUDA */
    FLYREC_SCOPE_WRITERS = 14, /* the most that can write at once; 0 if that is not known */
    FLYREC_SCOPE_WORDS = 16
};

enum {
    FLYREC_SHARD_RESERVED,
    FLYREC_SHARD_HEAD,
    FLYREC_SHARD_DROPPED,
    FLYREC_SHARD_TAIL = 16, /* the only word that the reader writes */
    FLYREC_SHARD_WORDS = 32
};

enum {
    FLYREC_SLOT_SEAL,
    FLYREC_SLOT_FORMAT,
    FLYREC_SLOT_INFO, /* the kind in 4 bits, the clock in 2, and each value's type in 3 */
    FLYREC_SLOT_LINE,
    FLYREC_SLOT_COMMAND,
    FLYREC_SLOT_SIGNATURE,
    FLYREC_SLOT_LAUNCH,
    FLYREC_SLOT_ITEM,
    FLYREC_SLOT_CLOCK = 10,
    FLYREC_SLOT_VALUES = 12,
    FLYREC_SLOT_WORDS = 16, /* one cache line, with two values */
    FLYREC_ANNEX_WORDS = 8  /* the other four values; word numbers continue from 16 */
};

#define FLYREC_KIND_CRIT 0
#define FLYREC_KIND_TRACE 1
#define FLYREC_KIND_KERNEL_BEGIN 2
#define FLYREC_KIND_KERNEL_END 3
#define FLYREC_KIND_SYNC_BEGIN 4
#define FLYREC_KIND_SYNC_END 5
#define FLYREC_KIND_COMM_BEGIN 6
#define FLYREC_KIND_COMM_END 7
#define FLYREC_KIND_SUBMIT_BEGIN 8
#define FLYREC_KIND_SUBMIT_END 9
#define FLYREC_KIND_DRAIN_BEGIN 10
#define FLYREC_KIND_DRAIN_END 11
#define FLYREC_KINDS 12

enum {
    FLYREC_CLOCK_NONE,
    FLYREC_CLOCK_HOST,  /* the time-stamp counter of the host's processor */
    FLYREC_CLOCK_DEVICE /* nanoseconds, unless the host gives another rate */
};

enum {
    FLYREC_TYPE_NONE,
    FLYREC_TYPE_SIGNED,
    FLYREC_TYPE_UNSIGNED,
    FLYREC_TYPE_FLOAT,
    FLYREC_TYPE_DOUBLE
};

/* The seal is the record's sequence number, from 1, plus each word in use times its weight. */
#define FLYREC_WEIGHT(word) (((word)*0x9e3779b1u ^ (word)*0x85ebca6bu >> 7) | 1u)

/* clang-format off */

/* A format's id is a hash of its length and its first 128 bytes, so it needs no table. */
#define FLYREC_ID_(s) \
    FLYREC_MIX_(0x27d4eb2fu, 0u, FLYREC_ID64_(s, 0), FLYREC_ID64_(s, 64), (sizeof(s) & 0xffffu))
#define FLYREC_ID64_(s, i) FLYREC_MIX_(0xc2b2ae35u, FLYREC_ID16_(s, i), FLYREC_ID16_(s, i + 16), \
                                       FLYREC_ID16_(s, i + 32), FLYREC_ID16_(s, i + 48))
#define FLYREC_ID16_(s, i) FLYREC_MIX_(0x85ebca6bu, FLYREC_ID4_(s, i), FLYREC_ID4_(s, i + 4), \
                                       FLYREC_ID4_(s, i + 8), FLYREC_ID4_(s, i + 12))
#define FLYREC_ID4_(s, i) FLYREC_MIX_(0x9e3779b1u, FLYREC_ID1_(s, i), FLYREC_ID1_(s, i + 1), \
                                      FLYREC_ID1_(s, i + 2), FLYREC_ID1_(s, i + 3))
#define FLYREC_ID1_(s, i) (unsigned char)(s)[i + 1 < sizeof(s) ? i : sizeof(s) - 1]
#define FLYREC_MIX_(k, a, b, c, d) \
    (((((unsigned)(a)) * k + (unsigned)(b)) * k + (unsigned)(c)) * k + (unsigned)(d))

#ifndef FLYREC_DEVICE_TRACE
#define FLYREC_ALWAYS_(kind, ...) FLYREC_UNUSED_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#else
#define FLYREC_ALWAYS_(kind, ...) \
    FLYREC_EMIT_(kind, __VA_ARGS__, FLYREC_NONE_, FLYREC_NONE_, FLYREC_NONE_, FLYREC_NONE_, \
                 FLYREC_NONE_, FLYREC_NONE_, FLYREC_NONE_, 0)
#endif

#ifdef FLYREC_DEVICE_CRIT_ONLY
#define FLYREC_DETAIL_(kind, ...) FLYREC_UNUSED_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#else
#define FLYREC_DETAIL_ FLYREC_ALWAYS_
#endif

#define FLYREC_UNUSED_(format, a, b, c, d, e, f, ...) \
    do { if (0) { (void)(a); (void)(b); (void)(c); (void)(d); (void)(e); (void)(f); } } while (0)

#ifdef FLYREC_DEVICE_TRACE

/* Each target gives its types, an atomic addition, the work-item, a clock, and the formats' place. */
#if defined(FLYREC_OPENCL_)

typedef uint flyrec_u32_;
typedef ulong flyrec_u64_;
#if defined(__OPENCL_C_VERSION__) && __OPENCL_C_VERSION__ >= 120
#define FLYREC_FUNCTION_ static inline __attribute__((__always_inline__, __unused__))
#else
#define FLYREC_FUNCTION_ __inline__ __attribute__((__always_inline__, __unused__))
#endif
#define FLYREC_SHARED_ volatile __global
#define FLYREC_ATOMIC_ADD(word, amount) atomic_add(word, amount)
#define FLYREC_SCOPE_AT_(i) flyrec_scope_1.word_[i]
#define FLYREC_REGION_ flyrec_region_
#define FLYREC_ITEM_(axis) ((uint)get_global_id(axis))
#define FLYREC_GROUP_(axis) ((uint)get_group_id(axis))
#define FLYREC_GROUPS_(axis) ((uint)get_num_groups(axis))
#define FLYREC_DECLARE_(kind, format) enum { flyrec_id_ = (int)FLYREC_ID_(format) }
#define FLYREC_OVERLOAD_ __attribute__((overloadable))
#define FLYREC_CONTEXT_PARAM_ FLYREC_PARAM
#define FLYREC_CONTEXT_ARG_ FLYREC_ARG

#ifdef __x86_64__
/* Each atomic addition waits for the stores of the record before. */
#define FLYREC_PREFETCH_(words) __builtin_prefetch((void *)(size_t)(words), 1)
#endif
#if defined(FLYREC_HOST_CLOCK_) && defined(__x86_64__)
/* The clock costs more than the rest of a record, so FLYREC_TRACE has no time. */
#define FLYREC_CLOCK_OF_(kind) ((kind) == FLYREC_KIND_TRACE ? FLYREC_CLOCK_NONE : FLYREC_CLOCK_HOST)
#define FLYREC_CLOCK() __builtin_readcyclecounter()
#endif

#elif defined(__CUDACC__)

typedef unsigned flyrec_u32_;
typedef unsigned long long flyrec_u64_;

/* flyrec sets this before each launch. Untraced it stays zero, so nothing is recorded. */
#ifdef __CUDACC_RDC__
inline
#endif
__device__ flyrec_u32_ flyrec_scope_1[FLYREC_SCOPE_WORDS];

#define FLYREC_FUNCTION_ static __device__ inline
#define FLYREC_SHARED_ volatile
#define FLYREC_ATOMIC_ADD(word, amount) atomicAdd((flyrec_u32_ *)(word), amount)
#define FLYREC_SCOPE_AT_(i) flyrec_scope_1[i]
#define FLYREC_REGION_ (flyrec_u32_ *)((flyrec_u64_)flyrec_scope_1[FLYREC_SCOPE_REGION + 1] << 32 | \
                                       flyrec_scope_1[FLYREC_SCOPE_REGION])
#define FLYREC_AXIS_(of, axis) ((axis) == 0 ? (of).x : (axis) == 1 ? (of).y : (of).z)
#define FLYREC_ITEM_(axis) \
    (FLYREC_GROUP_(axis) * FLYREC_AXIS_(blockDim, axis) + FLYREC_AXIS_(threadIdx, axis))
#define FLYREC_GROUP_(axis) FLYREC_AXIS_(blockIdx, axis)
#define FLYREC_GROUPS_(axis) FLYREC_AXIS_(gridDim, axis)
/* A cubin can hold the format only as data. Only flyrec reads it, from the image. */
#define FLYREC_DECLARE_(kind, format) \
    static __device__ const char flyrec_format_[] __attribute__((used)) = FLYREC_NOTE_(kind) format; \
    constexpr flyrec_u32_ flyrec_id_ = FLYREC_ID_(format)
#define FLYREC_OVERLOAD_

#if defined(__CUDA_ARCH__) && !defined(FLYREC_CLOCK)
#define FLYREC_CLOCK() flyrec_clock_()
FLYREC_FUNCTION_ flyrec_u64_ flyrec_clock_()
{
    flyrec_u64_ ns_;

    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns_));
    return ns_;
}
#endif

#else

/*
 * Freestanding C11, for GCC or Clang and ELF. Point flyrec_device_region at the memory that the host
 * has given to flyrec_region_attach(). Before this header, a target may define:
 *
 *   FLYREC_REGION()                  that pointer, from somewhere else
 *   FLYREC_ITEM()                    the number of the thread or core; 0 otherwise
 *   FLYREC_CLOCK()                   a counter that never wraps; no times otherwise
 *   FLYREC_ATOMIC_ADD(word, amount)  adds to a volatile uint32_t, and yields what it was
 */
typedef __UINT32_TYPE__ flyrec_u32_;
typedef __UINT64_TYPE__ flyrec_u64_;

#ifndef FLYREC_REGION
__attribute__((weak)) void *flyrec_device_region;
#define FLYREC_REGION() flyrec_device_region
#endif
#ifndef FLYREC_ITEM
#define FLYREC_ITEM() 0
#endif
#ifndef FLYREC_ATOMIC_ADD
/* Relaxed: the reader goes by the seal. */
#define FLYREC_ATOMIC_ADD(word, amount) __atomic_fetch_add(word, amount, __ATOMIC_RELAXED)
#endif

#define FLYREC_FUNCTION_ static inline __attribute__((__unused__))
#define FLYREC_SHARED_ volatile
#define FLYREC_REGION_ (volatile flyrec_u32_ *)(FLYREC_REGION())
#define FLYREC_SCOPE_AT_(i) (FLYREC_REGION() ? (FLYREC_REGION_)[FLYREC_HEADER_SCOPE + (i)] : 0u)
#define FLYREC_ITEM_(axis) ((axis) == 0 ? (flyrec_u32_)(FLYREC_ITEM()) : 0u)
#define FLYREC_GROUP_(axis) 0u
#define FLYREC_GROUPS_(axis) 1u
/* The section is never loaded. */
#define FLYREC_DECLARE_(kind, format) \
    static const flyrec_u32_ flyrec_id_ = FLYREC_ID_(format); \
    __asm__(".pushsection .flyrec.formats,\"\",%progbits\n.ascii " \
            FLYREC_QUOTE_(FLYREC_NOTE_(kind) format) "\n.byte 0\n.popsection")
#ifdef __cplusplus
#define FLYREC_OVERLOAD_
#endif

#endif

#define FLYREC_NOTE_(kind) \
    "FLYREC_FORMAT_1 " FLYREC_QUOTE_(kind) " " FLYREC_QUOTE_(__LINE__) " " __FILE__ "\n"
#define FLYREC_QUOTE_(words) FLYREC_QUOTED_(words)
#define FLYREC_QUOTED_(words) #words

#ifndef FLYREC_PREFETCH_
#define FLYREC_PREFETCH_(words) (void)0
#endif
#ifndef FLYREC_CONTEXT_PARAM_
#define FLYREC_CONTEXT_PARAM_
#define FLYREC_CONTEXT_ARG_
#endif
#ifndef FLYREC_CLOCK
#define FLYREC_CLOCK_OF_(kind) FLYREC_CLOCK_NONE
#define FLYREC_CLOCK() 0
#elif !defined(FLYREC_CLOCK_OF_)
#define FLYREC_CLOCK_OF_(kind) FLYREC_CLOCK_DEVICE
#endif

typedef struct {
    flyrec_u64_ bits_;
    flyrec_u32_ type_;
} flyrec_value_;

typedef struct {
    char unused_[3];
} flyrec_none_;

#define FLYREC_NONE_ flyrec_nothing_()
#define FLYREC_PROMOTED_(value) (1 ? (value) : (value)) /* NOLINT(bugprone-branch-clone) */

FLYREC_FUNCTION_ flyrec_none_ flyrec_nothing_(void)
{
    flyrec_none_ none_ = {{0}};

    return none_;
}

FLYREC_FUNCTION_ flyrec_u64_ flyrec_float_bits_(float real_)
{
    union { float real_; flyrec_u32_ bits_; } both_ = {real_};

    return both_.bits_;
}

#ifdef FLYREC_OVERLOAD_
#define FLYREC_VALUE_(value_) flyrec_value_of_(value_)
#define FLYREC_NAMED_(name) FLYREC_OVERLOAD_ flyrec_value_of_
#else
#define FLYREC_VALUE_(value_) _Generic(FLYREC_PROMOTED_(value_), flyrec_none_: flyrec_of_none_, \
    int: flyrec_of_long_long_, long: flyrec_of_long_long_, long long: flyrec_of_long_long_, \
    unsigned: flyrec_of_ulong_long_, unsigned long: flyrec_of_ulong_long_, \
    unsigned long long: flyrec_of_ulong_long_, float: flyrec_of_float_, double: flyrec_of_double_, \
    default: flyrec_of_pointer_)(value_)
#define FLYREC_NAMED_(name) flyrec_of_##name##_
#endif

#define FLYREC_TAKES_(name, from, type, bits) \
    FLYREC_FUNCTION_ flyrec_value_ FLYREC_NAMED_(name)(from given_) \
    { \
        flyrec_value_ value_ = {(flyrec_u64_)(bits), FLYREC_TYPE_##type}; \
        (void)given_; \
        return value_; \
    }

FLYREC_TAKES_(none, flyrec_none_, NONE, 0)
FLYREC_TAKES_(int, int, SIGNED, given_)
FLYREC_TAKES_(uint, unsigned, UNSIGNED, given_)
FLYREC_TAKES_(long, long, SIGNED, given_)
FLYREC_TAKES_(ulong, unsigned long, UNSIGNED, given_)
FLYREC_TAKES_(float, float, FLOAT, flyrec_float_bits_(given_))

#ifdef FLYREC_OPENCL_
FLYREC_TAKES_(global, const volatile __global void *, UNSIGNED, (size_t)given_)
FLYREC_TAKES_(local, const volatile __local void *, UNSIGNED, (size_t)given_)
FLYREC_TAKES_(constant, __constant void *, UNSIGNED, (size_t)given_)
FLYREC_TAKES_(private, const volatile void *, UNSIGNED, (size_t)given_)
#if defined(cl_khr_fp64) || defined(__opencl_c_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
FLYREC_TAKES_(double, double, DOUBLE, as_ulong(given_))
#endif
#else
FLYREC_FUNCTION_ flyrec_u64_ flyrec_double_bits_(double real_)
{
    union { double real_; flyrec_u64_ bits_; } both_ = {real_};

    return both_.bits_;
}

FLYREC_TAKES_(long_long, long long, SIGNED, given_)
FLYREC_TAKES_(ulong_long, unsigned long long, UNSIGNED, given_)
FLYREC_TAKES_(pointer, const volatile void *, UNSIGNED, (unsigned long)given_)
/* Some small targets have a double of 32 bits. */
FLYREC_TAKES_(double, double, DOUBLE - (sizeof(double) == 4), sizeof(double) == 4
              ? flyrec_float_bits_((float)given_) : flyrec_double_bits_(given_))
#endif

/* With a seventh value, the array has a negative size. */
#define FLYREC_EMIT_(kind, format, a, b, c, d, e, f, seventh, ...) \
    do { \
        FLYREC_DECLARE_(kind, format); \
        (void)sizeof(char[FLYREC_IS_NONE_(seventh) ? 1 : -1] /* up to six values */); \
        if (flyrec_wants_(kind FLYREC_CONTEXT_ARG_)) \
            flyrec_put_(kind, (flyrec_u32_)flyrec_id_, __LINE__, FLYREC_VALUE_(a), \
                        FLYREC_VALUE_(b), FLYREC_VALUE_(c), FLYREC_VALUE_(d), FLYREC_VALUE_(e), \
                        FLYREC_VALUE_(f) FLYREC_CONTEXT_ARG_); \
    } while (0)
#define FLYREC_IS_NONE_(value) (sizeof(FLYREC_PROMOTED_(value)) == sizeof(flyrec_none_))

#define FLYREC_WANTS_AXIS_(axis) (FLYREC_ITEM_(axis) - FLYREC_SCOPE_AT_(FLYREC_SCOPE_FIRST + axis) \
                                  <= FLYREC_SCOPE_AT_(FLYREC_SCOPE_FURTHER + axis))

FLYREC_FUNCTION_ int flyrec_wants_(flyrec_u32_ kind_ FLYREC_CONTEXT_PARAM_)
{
    return kind_ < FLYREC_SCOPE_AT_(FLYREC_SCOPE_KINDS) &&
           FLYREC_WANTS_AXIS_(0) && FLYREC_WANTS_AXIS_(1) && FLYREC_WANTS_AXIS_(2);
}

#define FLYREC_STORE_(word, value_) \
    do { \
        const flyrec_u32_ stored_ = (flyrec_u32_)(value_); \
        *((word) < FLYREC_SLOT_WORDS ? slot_ + (word) : annex_ + (word) % FLYREC_SLOT_WORDS) = \
            stored_; \
        seal_ += stored_ * FLYREC_WEIGHT((flyrec_u32_)(word)); \
    } while (0)

#define FLYREC_STORE_WIDE_(is_used, word, value_) \
    if (is_used) { \
        FLYREC_STORE_(word, value_); \
        FLYREC_STORE_(word + 1, (value_) >> 32); \
    }

/*
 * Consecutive groups share a shard, so that processors seldom contend for a counter. With few
 * groups, the work-items are spread instead. A writer reserves space before it takes a slot, so
 * every slot that is taken gets written; if the number of writers is known, that many slots are
 * kept free instead. There is no fence, since the seal tells the reader when the record is whole.
 */
FLYREC_FUNCTION_ void flyrec_put_(flyrec_u32_ kind_, flyrec_u32_ format_, flyrec_u32_ line_,
                                  flyrec_value_ a_, flyrec_value_ b_, flyrec_value_ c_,
                                  flyrec_value_ d_, flyrec_value_ e_,
                                  flyrec_value_ f_ FLYREC_CONTEXT_PARAM_)
{
    const flyrec_u32_ shards_ = FLYREC_SCOPE_AT_(FLYREC_SCOPE_SHARDS);
    const flyrec_u32_ slots_ = FLYREC_SCOPE_AT_(FLYREC_SCOPE_SLOTS);
    const flyrec_u32_ writers_ = FLYREC_SCOPE_AT_(FLYREC_SCOPE_WRITERS);
    const flyrec_u32_ room_ = kind_ == FLYREC_KIND_CRIT ? slots_ : slots_ - slots_ / 16;
    const flyrec_u32_ run_ = FLYREC_GROUPS_(0) >= 1024 ? 6 : FLYREC_GROUPS_(0) >= 256 ? 4 : 0;
    const flyrec_u32_ shard_ = (shards_ - 1) &
        (FLYREC_GROUPS_(0) >= shards_ || FLYREC_GROUPS_(1) >= shards_ || /* NOLINT: constant on some */
         FLYREC_GROUPS_(2) >= shards_
             ? (FLYREC_GROUP_(0) >> run_) + FLYREC_GROUP_(1) + FLYREC_GROUP_(2)
             : FLYREC_ITEM_(0) + FLYREC_ITEM_(1) + FLYREC_ITEM_(2));
    FLYREC_SHARED_ flyrec_u32_ *const all_ = FLYREC_REGION_ + FLYREC_HEADER_WORDS;
    FLYREC_SHARED_ flyrec_u32_ *const counters_ = all_ + shard_ * FLYREC_SHARD_WORDS;
    FLYREC_SHARED_ flyrec_u32_ *slot_, *annex_;
    const flyrec_u32_ tail_ = counters_[FLYREC_SHARD_TAIL];
    flyrec_u32_ seal_, index_;
    flyrec_u64_ now_;

    if ((int)(counters_[FLYREC_SHARD_HEAD] - tail_) >= (int)(room_ - writers_)) {
        FLYREC_ATOMIC_ADD(counters_ + FLYREC_SHARD_DROPPED, 1u);
        return;
    }
    if (!writers_ &&
        (int)(FLYREC_ATOMIC_ADD(counters_ + FLYREC_SHARD_RESERVED, 1u) - tail_) >= (int)room_) {
        FLYREC_ATOMIC_ADD(counters_ + FLYREC_SHARD_RESERVED, 0xffffffffu);
        FLYREC_ATOMIC_ADD(counters_ + FLYREC_SHARD_DROPPED, 1u);
        return;
    }
    seal_ = FLYREC_ATOMIC_ADD(counters_ + FLYREC_SHARD_HEAD, 1u);
    index_ = shard_ * slots_ + (seal_++ & (slots_ - 1));
    slot_ = all_ + shards_ * FLYREC_SHARD_WORDS + index_ * FLYREC_SLOT_WORDS;
    annex_ = all_ + shards_ * (FLYREC_SHARD_WORDS + slots_ * FLYREC_SLOT_WORDS) +
             index_ * FLYREC_ANNEX_WORDS;
    FLYREC_PREFETCH_(slot_ + 8 * FLYREC_SLOT_WORDS);
    /* NOLINTNEXTLINE: where there is no clock, it is constant and unused */
    now_ = FLYREC_CLOCK_OF_(kind_) != FLYREC_CLOCK_NONE ? (flyrec_u64_)(FLYREC_CLOCK()) : 0;
    FLYREC_STORE_(FLYREC_SLOT_FORMAT, format_);
    FLYREC_STORE_(FLYREC_SLOT_INFO, kind_ | FLYREC_CLOCK_OF_(kind_) << 4 | a_.type_ << 6 |
                  b_.type_ << 9 | c_.type_ << 12 | d_.type_ << 15 |
                  e_.type_ << 18 | f_.type_ << 21);
    FLYREC_STORE_(FLYREC_SLOT_LINE, line_);
    FLYREC_STORE_(FLYREC_SLOT_COMMAND, FLYREC_SCOPE_AT_(FLYREC_SCOPE_COMMAND));
    FLYREC_STORE_(FLYREC_SLOT_SIGNATURE, FLYREC_SCOPE_AT_(FLYREC_SCOPE_SIGNATURE));
    FLYREC_STORE_(FLYREC_SLOT_LAUNCH, FLYREC_SCOPE_AT_(FLYREC_SCOPE_LAUNCH));
    FLYREC_STORE_(FLYREC_SLOT_ITEM, FLYREC_ITEM_(0));
    FLYREC_STORE_(FLYREC_SLOT_ITEM + 1, FLYREC_ITEM_(1));
    FLYREC_STORE_(FLYREC_SLOT_ITEM + 2, FLYREC_ITEM_(2));
    FLYREC_STORE_WIDE_(FLYREC_CLOCK_OF_(kind_) != FLYREC_CLOCK_NONE, FLYREC_SLOT_CLOCK, now_)
    FLYREC_STORE_WIDE_(a_.type_, FLYREC_SLOT_VALUES, a_.bits_)
    FLYREC_STORE_WIDE_(b_.type_, FLYREC_SLOT_VALUES + 2, b_.bits_)
    FLYREC_STORE_WIDE_(c_.type_, FLYREC_SLOT_VALUES + 4, c_.bits_)
    FLYREC_STORE_WIDE_(d_.type_, FLYREC_SLOT_VALUES + 6, d_.bits_)
    FLYREC_STORE_WIDE_(e_.type_, FLYREC_SLOT_VALUES + 8, e_.bits_)
    FLYREC_STORE_WIDE_(f_.type_, FLYREC_SLOT_VALUES + 10, f_.bits_)
    slot_[FLYREC_SLOT_SEAL] = seal_;
}

#endif

/* clang-format on */

#endif
