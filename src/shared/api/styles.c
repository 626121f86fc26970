// SPDX-License-Identifier: MIT
#include "shared/api/styles.h"

#include "shared/api/opencl/headers.h"
#include "shared/events/events.h"
#include "shared/settings/settings.h"

// clang-format off
#define NAMED(constant) {constant, #constant}
#define TABLE(...) (const struct named_value[]){__VA_ARGS__, {0, NULL}}
#define CONSTANT(type, prefix) {#type, STYLE_NAMED, 4, opencl_constants, prefix}

static const struct named_value memory_flags[] = {
    NAMED(CL_MEM_READ_WRITE), NAMED(CL_MEM_WRITE_ONLY), NAMED(CL_MEM_READ_ONLY),
    NAMED(CL_MEM_USE_HOST_PTR), NAMED(CL_MEM_ALLOC_HOST_PTR), NAMED(CL_MEM_COPY_HOST_PTR),
    NAMED(CL_MEM_HOST_WRITE_ONLY), NAMED(CL_MEM_HOST_READ_ONLY), NAMED(CL_MEM_HOST_NO_ACCESS),
    NAMED(CL_MEM_SVM_FINE_GRAIN_BUFFER), NAMED(CL_MEM_SVM_ATOMICS),
    NAMED(CL_MEM_KERNEL_READ_AND_WRITE), {0, NULL},
};

static const struct named_value migration_flags[] = {
    NAMED(CL_MIGRATE_MEM_OBJECT_HOST), NAMED(CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED), {0, NULL},
};

static const struct style styles[] = {
    {"u64", STYLE_NUMBER, 8},
    {"size_t", STYLE_NUMBER, 8},
    {"cl_ulong", STYLE_NUMBER, 8},
    {"hex", STYLE_HEX, 8},
    {"pointer", STYLE_POINTER, 8},
    {"double", STYLE_REAL, 8},
    {"long_double", STYLE_REAL, 1},
    {"object", STYLE_OBJECT, 8},
    {"char", STYLE_STRING, 1},
    {"strings", STYLE_STRINGS, 1},
    {"u8", STYLE_BYTES, 1},
    {"answer", STYLE_ANSWER, 1},
    {"properties", STYLE_PROPERTIES, 8, opencl_constants},

    {"command_flags", STYLE_FLAGS, 2, TABLE(
        {COMMAND_OUT_OF_ORDER, "out-of-order"}, {COMMAND_PROFILED, "profiled"},
        {COMMAND_BLOCKING, "blocking"}, {COMMAND_UNWATCHED, "unwatched"},
        {COMMAND_IN_BATCH, "in-command-buffer"}, {COMMAND_NOT_SYNCED, "not-synced"},
        {COMMAND_LEGACY_STREAM, "legacy-stream"}, {COMMAND_PER_THREAD_STREAM, "per-thread-stream"},
        {COMMAND_CREATED_STREAM, "created-stream"}, {COMMAND_NON_BLOCKING_STREAM, "non-blocking"},
        {COMMAND_INTO_GRAPH, "into-graph"}, {COMMAND_COOPERATIVE, "cooperative"})},
    {"command_kind", STYLE_NAMED, 4, TABLE(
        {COMMAND_OTHER, "other"}, {COMMAND_MARKER, "marker"}, {COMMAND_BARRIER, "barrier"},
        {COMMAND_BATCH, "command-buffer"}, {COMMAND_HOST_WAIT, "host-wait"})},
    {"direction", STYLE_NAMED, 1, TABLE(
        {DIRECTION_WRITE, "write"}, {DIRECTION_READ, "read"}, {DIRECTION_COPY, "copy"},
        {DIRECTION_FILL, "fill"}, {DIRECTION_MAP, "map"}, {DIRECTION_UNMAP, "unmap"})},
    {"host_memory", STYLE_NAMED, 1, TABLE(
        {HOST_NONE, "none"}, {HOST_PAGEABLE, "pageable"}, {HOST_MAPPED, "mapped"},
        {HOST_PINNED, "pinned"})},
    {"memory_kind", STYLE_NAMED, 1, TABLE(
        {MEMORY_HOST, "host"}, {MEMORY_BUFFER, "buffer"}, {MEMORY_IMAGE, "image"},
        {MEMORY_SHARED, "shared"}, {MEMORY_PIPE, "pipe"}, {MEMORY_DEVICE, "device"},
        {MEMORY_MANAGED, "managed"}, {MEMORY_PINNED, "pinned"}, {MEMORY_BORROWED, "borrowed"})},
    {"moment", STYLE_NAMED, 2, TABLE({MOMENT_BEFORE, "before"}, {MOMENT_AFTER, "after"})},
    {"snapshot_result", STYLE_NAMED, 2, TABLE(
        {SNAPSHOT_TAKEN, "taken"}, {SNAPSHOT_FAILED, "failed"},
        {SNAPSHOT_OVER_BUDGET, "over-budget"}, {SNAPSHOT_SKIPPED, "skipped"},
        {SNAPSHOT_IN_GRAPH, "in-graph"}, {SNAPSHOT_NO_LAYOUT, "no-layout"},
        {SNAPSHOT_REDACTED, "redacted"}, {SNAPSHOT_UNSAFE, "unsafe"})},
    {"digest_flags", STYLE_FLAGS, 4, TABLE(
        {DIGEST_HASHED, "hashed"}, {DIGEST_MASKED, "masked"}, {DIGEST_SCANNED, "scanned"},
        {DIGEST_GUESSED, "guessed"}, {DIGEST_STRAY_NAN, "stray-nan"}, {DIGEST_POINTERS, "pointers"})},
    {"object_kind", STYLE_NAMED, 4, TABLE(
        {KIND_PLATFORM, "platform"}, {KIND_DEVICE, "device"}, {KIND_CONTEXT, "context"},
        {KIND_QUEUE, "queue"}, {KIND_MEMORY, "buffer"}, {KIND_SAMPLER, "sampler"},
        {KIND_PROGRAM, "program"}, {KIND_KERNEL, "kernel"}, {KIND_EVENT, "event"},
        {KIND_BATCH, "command-buffer"}, {KIND_GRAPH, "graph"}, {KIND_MARK, "event"})},
    {"instrumented", STYLE_NAMED, 4, TABLE(
        {INSTRUMENTED, "instrumented"}, {INSTRUMENTATION_FAILED, "failed"},
        {INSTRUMENTATION_REFUSED, "refused"}, {INSTRUMENTATION_FOREIGN, "other-version"})},
    {"transport", STYLE_NAMED, 4, TABLE(
        {TRANSPORT_ANY, "none"}, {TRANSPORT_DBUF, "DBUF"}, {TRANSPORT_COMCH, "COMCH"})},
    {"CUresult", STYLE_NAMED, 4, cuda_statuses},
    {"end_status", STYLE_NAMED, 4, all_statuses},

    {"status", STYLE_NAMED, 4, opencl_statuses},
    {"cl_bool", STYLE_NAMED, 4, TABLE(NAMED(CL_FALSE), NAMED(CL_TRUE))},
    {"execution_status", STYLE_NAMED, 4, TABLE(
        NAMED(CL_COMPLETE), NAMED(CL_RUNNING), NAMED(CL_SUBMITTED), NAMED(CL_QUEUED))},
    {"cl_device_type", STYLE_FLAGS, 8, TABLE(
        NAMED(CL_DEVICE_TYPE_ALL), NAMED(CL_DEVICE_TYPE_DEFAULT), NAMED(CL_DEVICE_TYPE_CPU),
        NAMED(CL_DEVICE_TYPE_GPU), NAMED(CL_DEVICE_TYPE_ACCELERATOR), NAMED(CL_DEVICE_TYPE_CUSTOM))},
    {"cl_command_queue_properties", STYLE_FLAGS, 8, TABLE(
        NAMED(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), NAMED(CL_QUEUE_PROFILING_ENABLE),
        NAMED(CL_QUEUE_ON_DEVICE), NAMED(CL_QUEUE_ON_DEVICE_DEFAULT))},
    {"cl_map_flags", STYLE_FLAGS, 8, TABLE(
        NAMED(CL_MAP_READ), NAMED(CL_MAP_WRITE), NAMED(CL_MAP_WRITE_INVALIDATE_REGION))},
    {"cl_mem_flags", STYLE_FLAGS, 8, memory_flags},
    {"cl_svm_mem_flags", STYLE_FLAGS, 8, memory_flags},
    {"cl_mem_migration_flags", STYLE_FLAGS, 8, migration_flags},
    {"cl_mem_migration_flags_ext", STYLE_FLAGS, 8, migration_flags},
    {"cl_image_desc", STYLE_IMAGE_SHAPE, 8, opencl_constants},
    CONSTANT(constant, "CL_"),
    CONSTANT(cl_addressing_mode, "CL_ADDRESS_"),
    CONSTANT(cl_buffer_create_type, "CL_BUFFER_CREATE_"),
    CONSTANT(cl_command_buffer_info_khr, "CL_COMMAND_BUFFER_"),
    CONSTANT(cl_command_queue_info, "CL_QUEUE_"),
    CONSTANT(cl_context_info, "CL_CONTEXT_"),
    CONSTANT(cl_device_info, "CL_D"),
    CONSTANT(cl_event_info, "CL_EVENT_"),
    CONSTANT(cl_filter_mode, "CL_FILTER_"),
    CONSTANT(cl_gl_context_info, "CL_"),
    CONSTANT(cl_gl_object_type, "CL_GL_OBJECT_"),
    CONSTANT(cl_gl_texture_info, "CL_GL_"),
    CONSTANT(cl_image_format, "CL_"),
    CONSTANT(cl_image_info, "CL_IMAGE_"),
    CONSTANT(cl_kernel_arg_info, "CL_KERNEL_ARG_"),
    CONSTANT(cl_kernel_exec_info, "CL_KERNEL_EXEC_"),
    CONSTANT(cl_kernel_info, "CL_KERNEL_"),
    CONSTANT(cl_kernel_sub_group_info, "CL_KERNEL_"),
    CONSTANT(cl_kernel_work_group_info, "CL_KERNEL_"),
    CONSTANT(cl_mem_info, "CL_MEM_"),
    CONSTANT(cl_mem_info_intel, "CL_MEM_ALLOC_"),
    CONSTANT(cl_mem_object_type, "CL_MEM_OBJECT_"),
    CONSTANT(cl_pipe_info, "CL_PIPE_"),
    CONSTANT(cl_platform_info, "CL_PLATFORM_"),
    CONSTANT(cl_profiling_info, "CL_PROFILING_"),
    CONSTANT(cl_program_build_info, "CL_PROGRAM_"),
    CONSTANT(cl_program_info, "CL_PROGRAM_"),
    CONSTANT(cl_sampler_info, "CL_SAMPLER_"),
};
// clang-format on

const struct style *style_of(const char *type)
{
    static const struct style number = {"u32", STYLE_NUMBER, 4};

    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (strcmp(styles[i].type, type) == 0)
            return &styles[i];
    return &number;
}
