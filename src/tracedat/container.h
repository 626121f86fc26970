// SPDX-License-Identifier: MIT
/* The numbers of the trace.dat container (man trace-cmd.dat.v7 and .v6), and flyrec's option. */
#pragma once

#include "tracedat/metadata.h"

#define TRACEDAT_MAGIC "\x17\x08\x44tracing"

/* A section has the id of the option that points to it. */
enum tracedat_id {
    ID_OPTIONS = 0,
    ID_DATE = 1,
    ID_CPU_STATISTICS = 2,
    ID_BUFFER = 3,
    ID_TRACE_CLOCK = 4,
    ID_UNAME = 5,
    ID_OFFSET = 7,
    ID_CPU_COUNT = 8,
    ID_WRITER_VERSION = 9,
    ID_TRACE_ID = 11,
    ID_TIME_SHIFT = 12,
    ID_TSC_TO_NS = 14,
    ID_STRINGS = 15,
    ID_HEADER_INFO = 16,
    ID_FTRACE_EVENTS = 17,
    ID_EVENT_FORMATS = 18,
    ID_KALLSYMS = 19,
    ID_PRINTK = 20,
    ID_CMDLINES = 21,
    ID_BUFFER_TEXT = 22,
    ID_FLYREC = 0x7f4c,
    ID_HEAD_SUMS = 0x7f4d, /* no option points to these two; see tracedat/checksum.h */
    ID_BLOCK_SUMS = 0x7f4e,
};

#define SECTION_COMPRESSED 1

/* The reader's limits. The writer keeps within them. */
#define MAX_SECTION_BYTES (64u << 20)
#define MAX_STREAMS 65536
#define MAX_INSTANCES 4096
#define CPU_BITS 20
#define MAX_CPUS (1u << CPU_BITS)

struct section_header {
    uint16_t id;
    uint16_t flags;
    uint32_t description; /* an offset into the strings */
    uint64_t size;
};

#define OPTION_HEADER_BYTES 6 /* its id and its size */

/* Ahead of a compressed section's contents, and of each chunk of a stream. */
struct chunk_header {
    uint32_t packed;
    uint32_t raw;
};

/* flyrec's option holds this magic with its NUL, a 32-bit version, and then the metadata. */
#define FLYREC_OPTION_MAGIC "FLYREC\0"
#define FLYREC_TRACE_VERSION 1 /* a recording: all pages and formats are flyrec's own */
/* Written, imported or merged; the metadata lists flyrec's own parts. */
#define FLYREC_COMPOSED_VERSION 2
