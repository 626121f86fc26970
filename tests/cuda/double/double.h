// SPDX-License-Identifier: MIT
/*
 * A test double of CUDA's driver, written from its documentation and built against NVIDIA's header.
 * It has no private interface, so NVIDIA's runtime does not start on it.
 *
 * It loads every kernel of a fatbin, a cubin or PTX. Those of host_kernels.cpp run on the host, and
 * any other does nothing.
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
 *   DOUBLE_LOAD_MS        the same for the loading of each function
 *   DOUBLE_HIDES_UNLOADED a function that is not yet loaded seems to have no parameters
 *   DOUBLE_DEVICES        1 or 2; 1
 *   DOUBLE_KERNEL_LOG     a file for a line about each kernel that runs: its symbol, device, grid
 *                         and block, and each parameter's bytes in hex
 *   DOUBLE_STREAM_LOG     a file for a letter about each entry that is queued: K for a kernel, T
 * for an event with timing and U for one without, and . for any other DOUBLE_LOG            a file
 * for a line about each look-up
 *
 * Loading is lazy unless CUDA_MODULE_LOADING is EAGER: a function that was enumerated, or that is
 * a library's, is loaded by cuFuncLoad, by cuKernelGetFunction or by its first launch.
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
#include "images.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEVICES 2
#define MAX_PARAMETER_BYTES 32764
#define DEFAULT_SHARED_LIMIT (48 << 10)
#define HIGHEST_SHARED_LIMIT (227 << 10)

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
bool is_device(CUdevice device);

extern CUresult fault;
extern __thread bool in_twin;
extern __thread CUcontext current;

struct CUctx_st {
    CUstream legacy;
    unsigned generation; /* what an earlier one made is dead */
    int references;
    CUdevice device;
};

/* Of a module if it is a CUfunction, and otherwise a CUkernel of a library. */
struct CUfunc_st {
    const char *symbol;
    const struct host_kernel *body; /* or NULL */
    size_t count, bytes;            /* of its parameters, like the next two */
    const size_t *offsets, *sizes;
    bool is_kernel, is_loaded;
    int shared_limit;
    CUmodule module;
    struct launch *prepared;
};

struct launch {
    CUfunction function;
    unsigned grid[3], block[3], shared_bytes;
    CUdevice device;
    char *packed;       /* the parameters; see prepare_launch() */
    size_t short_bytes; /* the size of an `extra` buffer that is too short for them, or 0 */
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
    size_t more_rows, to_pitch, from_pitch; /* only in a graph */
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
    void **pointers;
    CUgraph child;
    CUgraphNode original;
    bool disabled;
    CUlaunchAttributeValue attributes[CU_LAUNCH_ATTRIBUTE_MAX]; /* they change nothing */
};

/* The nodes are listed from the newest, since the documentation promises no order. */
struct CUgraph_st {
    CUgraphNode nodes;
    CUstream origin; /* while it is captured, like the next two */
    CUstreamCaptureMode mode;
    bool spoilt, is_clone;
    cuuint64_t flags; /* of an executable one */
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
CUresult finish_all(void); /* on the current device */
void drop_all_work(CUdevice device);

/* Adds to the times of later events. */
void pretend_ms(long ms);

/* For a call that a capture in any thread forbids. */
CUresult check_not_capturing(void);

/*
 * Checks a launch and packs its parameters, of which those that a short `extra` leaves out are
 * zeros. They last until the thread's next launch, or for good after keep_parameters().
 */
CUresult prepare_launch(struct launch *launch, void **each, void **extra);
void keep_parameters(struct work *work);

/* Loads the launch's function for the device. It refuses a function of another device's. */
CUresult bind_launch(struct launch *launch, CUdevice device);
void log_kernel(const struct launch *launch);

CUgraphNode add_node(CUgraph graph, CUgraphNode after, CUgraphNodeType type,
                     const struct work *work);
CUgraphNode executable_node(CUgraphExec instance, CUgraphNode original);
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
    CUcontext context; /* that was current when it was made */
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
