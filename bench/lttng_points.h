// SPDX-License-Identifier: MIT
/* The peer's two events. LTTng-UST includes this file several times, to different ends. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_points.h"

#if !defined(BENCH_LTTNG_POINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_POINTS_H

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, numbers,
    LTTNG_UST_TP_ARGS(uint64_t, request, void *, buffer),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, request, request)
                        lttng_ust_field_integer_hex(uintptr_t, buffer, (uintptr_t)buffer)))

LTTNG_UST_TRACEPOINT_EVENT(bench, mixed,
    LTTNG_UST_TP_ARGS(uint64_t, request, const char *, engine, double, took),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, request, request)
                        lttng_ust_field_string(engine, engine)
                        lttng_ust_field_float(double, took, took)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
