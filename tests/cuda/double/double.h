// SPDX-License-Identifier: MIT
/*
 * A test double of CUDA's driver, written from its documentation and built against NVIDIA's header.
 * It has no private interface, so NVIDIA's runtime does not start on it.
 *
 * Work is deferred: it runs when someone waits for it, or asks once it is old enough. Device memory
 * is out of the host's reach. These variables change how it behaves:
 *
 *   DOUBLE_LATENCY_US     how old work must be before a query runs it; 200. With 0, a lone stream
 *                         runs its kernels at once, for the benchmark.
 *   DOUBLE_VERSION        the driver's; 13000
 *   DOUBLE_IGNORES_HINTS  cuMemAddressReserve never gives the address that is asked for
 *   DOUBLE_COPY_MS        what each copy adds to the times of later events, without taking it
 *   DOUBLE_KERNEL_MS      the same for each kernel
 *   DOUBLE_LOG            a file for a line about each look-up
 *
 * A stream's queue has 1,024 entries. What is queued behind a kernel that spins also blocks a
 * hardware queue, of which there are CUDA_DEVICE_MAX_CONNECTIONS, or 8. A copy faults if its source
 * is a multicast mapping, or has been given up by the time that it runs.
 */
#pragma once

#define __CUDA_API_VERSION_INTERNAL // NOLINT(bugprone-reserved-identifier): declares every version
#define CUDA_ENABLE_DEPRECATED
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "host_kernels.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PARAMETERS 16

/* Takes the one lock until the function returns, and returns at once after a fault. */
#define ENTER()                                                 \
    __attribute__((cleanup(leave))) CUresult entered = enter(); \
    TRY(entered)
#define TRY(call)                \
    do {                         \
        CUresult tried = (call); \
        if (tried)               \
            return tried;        \
    } while (0)
#define DEMAND(condition, error) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_##error)
#define NEW(type, ...) \
    ((type *)memcpy(must_allocate(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type)))

CUresult enter(void);
void leave(const CUresult *entered);
void rest(void); /* without the lock */
void *must_allocate(size_t size);
long setting(const char *name, long otherwise);

extern CUresult fault;
extern __thread bool in_twin;
extern __thread CUcontext current;

struct CUctx_st {
    CUstream legacy;
    unsigned generation; /* what an earlier one made is dead */
    int references;
};

/* Of a module if it is a CUfunction, and otherwise a CUkernel of a library. */
struct CUfunc_st {
    const char *symbol;
    const struct host_kernel *body;
    size_t count, offsets[MAX_PARAMETERS], sizes[MAX_PARAMETERS];
    bool is_kernel;
    int shared_limit;
    CUmodule module;
    CUfunction twin; /* a CUkernel's function */
    struct launch *prepared;
};

struct launch {
    CUfunction function;
    unsigned grid[3], block[3], shared_bytes;
    char packed[256];
};

struct work {
    struct work *next;
    enum {
        KERNEL,
        COPY,
        FILL,
        RECORD,
        WAIT,
        WAIT_VALUE,
        CALL
    } kind;
    uint64_t order, queued_ns;
    struct launch launch;
    char *to;
    const char *from;
    size_t bytes, unit;
    unsigned value;
    void *staged;
    const struct block *source; /* of a copy, if the driver knows it */
    CUevent event;
    uint64_t recording; /* of that */
    CUhostFn function;
};

struct CUgraphNode_st {
    CUgraphNode next, after; /* the second is what it depends on */
    CUgraphNodeType type;
    struct work work;
    void *pointers[MAX_PARAMETERS];
    CUgraph child;
    CUgraphNode original;
    bool disabled;
};

/* The nodes are listed from the newest, since the documentation promises no order. */
struct CUgraph_st {
    CUgraphNode nodes;
    CUstream origin; /* while it is captured, like the next two */
    CUstreamCaptureMode mode;
    bool spoilt, is_clone;
};

struct CUstream_st {
    CUstream next;
    CUcontext context;
    unsigned generation, flags;
    struct work *first, *last;
    size_t count;
    CUgraph capture;
    CUgraphNode last_node;
    bool destroyed;
};

/* Resolves the default streams. */
CUresult find_stream(CUstream *stream);
CUresult submit(CUstream stream, const struct work *work);
CUresult finish_stream(CUstream stream);
CUresult finish_all(void);
void drop_all_work(void);

/* For a call that a capture in any thread forbids. */
CUresult check_not_capturing(void);

CUresult prepare_launch(struct launch *launch, void **each, void **extra);
CUgraphNode add_node(CUgraph graph, CUgraphNode after, CUgraphNodeType type,
                     const struct work *work);
void run_on_device(const struct work *work);

/* Memory with an address. */
struct block {
    struct block *next;
    char *start;
    size_t bytes;
    enum place {
        NOWHERE,
        DEVICE,
        RESERVED,
        MAPPED,
        MANAGED,
        PINNED
    } place;
    bool is_of_pool;
    bool is_multicast, lacks_access; /* of a mapping, like the next */
    CUmemGenericAllocationHandle handle;
};

#define WINDOW ((char *)0x700000000000) /* of all device memory */
#define WINDOW_BYTES (64ull << 30)
#define GRANULE (2u << 20)

/* The reservation that holds the address, or else the other block; or NULL. */
struct block *block_at(const void *address, bool reserved);
struct block *add_block(void *start, size_t bytes, enum place place);

/* Addresses that have never been used. */
char *fresh(size_t bytes, size_t alignment);
