// SPDX-License-Identifier: MIT
/* Small things that all code uses, inside the traced process and outside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* For a definition whose declaration lacks it: with LTO, callers in other files inline it too. */
#define INLINE_ACROSS_FILES ALWAYS_INLINE

/* For a struct that one thread writes often, to avoid false sharing. */
#define CACHE_LINE 64
#define OWN_CACHE_LINE __attribute__((aligned(CACHE_LINE)))

#define NS_PER_MS 1000000ull
#define NS_PER_SECOND 1000000000ull

/* The clock of every trace. It is an exact multiple of the processor's counter. */
#define TRACE_CLOCK CLOCK_MONOTONIC_RAW
#define TRACE_CLOCK_NAME "mono_raw"

/* A pointer and a size. The span does not own the bytes. */
struct span {
    const void *data;
    size_t size;
};

/* The span of a string, including its NUL; an empty span for NULL. */
static inline struct span string_span(const char *string)
{
    return (struct span){string, string ? strlen(string) + 1 : 0};
}

/* The string in a span; "" if it holds none. */
static inline const char *span_string(struct span span)
{
    return span.size && memchr(span.data, 0, span.size) ? span.data : "";
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Loads a little-endian integer of 1, 2, 4 or 8 bytes from any address; 0 for other sizes. */
static ALWAYS_INLINE uint64_t load_unsigned(const void *address, size_t size)
{
    uint64_t value = 0;

    if (size == 8)
        memcpy(&value, address, 8);
    else if (size == 4)
        memcpy(&value, address, 4);
    else if (size == 2)
        memcpy(&value, address, 2);
    else if (size == 1)
        memcpy(&value, address, 1);
    return value;
}

static inline int64_t load_signed(const void *address, size_t size)
{
    unsigned spare = size > 0 && size < 8 ? 64 - 8 * (unsigned)size : 0;

    return (int64_t)(load_unsigned(address, size) << spare) >> spare;
}

#define HASH_START 0xcbf29ce484222325ull

/* 64-bit FNV-1a. Pass HASH_START, or an earlier result to continue it. */
static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3ull;
    return hash;
}

static inline uint64_t hash_string(uint64_t hash, const char *string)
{
    return hash_bytes(hash, string, strlen(string) + 1);
}

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    for (unsigned shift = 0; shift < 64; shift += 8)
        hash = (hash ^ (number >> shift & 0xff)) * 0x100000001b3ull;
    return hash;
}

/* Spreads addresses and counters over the slots of a table. */
static inline size_t hash_slot(uint64_t key, size_t mask)
{
    return (size_t)((key * 0x9e3779b97f4a7c15ull) >> 32) & mask;
}

static inline uint64_t ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return ns_of(now);
}

/* Why something failed, as one line for the user. Needs no allocation. */
struct error {
    char message[1024];
};

void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the error and evaluates to false, for `return fail(...)`. */
#define fail(error, ...)               \
    ({                                 \
        error_set(error, __VA_ARGS__); \
        false;                         \
    })
