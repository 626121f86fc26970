// SPDX-License-Identifier: MIT
#include "shared/api/api.h"
#include "shared/api/opencl/parameters.h"

_Static_assert(MEMORY_WRITE_ONLY == CL_MEM_WRITE_ONLY && MEMORY_READ_ONLY == CL_MEM_READ_ONLY &&
                   MEMORY_USES_HOST_POINTER == CL_MEM_USE_HOST_PTR &&
                   MEMORY_HOST_ACCESSIBLE == CL_MEM_ALLOC_HOST_PTR &&
                   MEMORY_COPIES_HOST_POINTER == CL_MEM_COPY_HOST_PTR &&
                   MEMORY_FINE_GRAINED == CL_MEM_SVM_FINE_GRAIN_BUFFER,
               "an allocation's flags are stored as the program gave them");

static struct image_shape read_image(struct span bytes)
{
    cl_image_desc image = {0};

    if (bytes.size)
        memcpy(&image, bytes.data, min_u64(bytes.size, sizeof image));
    return (struct image_shape){.type = image.image_type,
                                .type_style = style_of("cl_mem_object_type"),
                                .is_2d = image.image_type == CL_MEM_OBJECT_IMAGE2D,
                                .width = image.image_width,
                                .height = image.image_height,
                                .depth = image.image_depth,
                                .array_size = image.image_array_size,
                                .row_pitch = image.image_row_pitch,
                                .buffer = (uintptr_t)image.buffer};
}

// clang-format off

static const struct api_function functions[] = {
#define CORE(name, class, meaning, result, handler, ...) API_FUNCTION(name, CLASS_##class, meaning, __VA_ARGS__)
#define EXTENSION CORE
#define REVISED CORE
#include "shared/api/opencl/functions.def"
};

/* cmake/OpenCLNames.cmake lists these two from the installed headers. */
static const struct named_value statuses[] = {
    {0, "CL_SUCCESS"},
#include "opencl_statuses.inc"
    {0, NULL},
};
static const struct named_value constants[] = {
#include "opencl_constants.inc"
    {0, NULL},
};

#define NAMED(constant) {constant, #constant}
#define CONSTANT(type, prefix) {#type, STYLE_NAMED, 4, constants, prefix}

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
    {"status", STYLE_NAMED, 4, statuses},
    {"cl_bool", STYLE_NAMED, 4, NAMES(NAMED(CL_FALSE), NAMED(CL_TRUE))},
    {"execution_status", STYLE_NAMED, 4, NAMES(
        NAMED(CL_COMPLETE), NAMED(CL_RUNNING), NAMED(CL_SUBMITTED), NAMED(CL_QUEUED))},
    {"cl_device_type", STYLE_FLAGS, 8, NAMES(
        NAMED(CL_DEVICE_TYPE_ALL), NAMED(CL_DEVICE_TYPE_DEFAULT), NAMED(CL_DEVICE_TYPE_CPU),
        NAMED(CL_DEVICE_TYPE_GPU), NAMED(CL_DEVICE_TYPE_ACCELERATOR), NAMED(CL_DEVICE_TYPE_CUSTOM))},
    {"cl_command_queue_properties", STYLE_FLAGS, 8, NAMES(
        NAMED(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), NAMED(CL_QUEUE_PROFILING_ENABLE),
        NAMED(CL_QUEUE_ON_DEVICE), NAMED(CL_QUEUE_ON_DEVICE_DEFAULT))},
    {"cl_map_flags", STYLE_FLAGS, 8, NAMES(
        NAMED(CL_MAP_READ), NAMED(CL_MAP_WRITE), NAMED(CL_MAP_WRITE_INVALIDATE_REGION))},
    {"cl_mem_flags", STYLE_FLAGS, 8, memory_flags},
    {"cl_svm_mem_flags", STYLE_FLAGS, 8, memory_flags},
    {"cl_mem_migration_flags", STYLE_FLAGS, 8, migration_flags},
    {"cl_mem_migration_flags_ext", STYLE_FLAGS, 8, migration_flags},
    {"cl_image_desc", STYLE_IMAGE_SHAPE, 8, .read_image = read_image},
    {"properties", STYLE_PROPERTIES, 8, NAMES(
        {CL_QUEUE_PROPERTIES, "cl_command_queue_properties"}, {CL_SAMPLER_NORMALIZED_COORDS, "cl_bool"},
        {CL_SAMPLER_ADDRESSING_MODE, "constant"}, {CL_SAMPLER_FILTER_MODE, "constant"},
        {CL_CONTEXT_PLATFORM, "pointer"})},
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
    {NULL},
};

static const struct answer_style answer_styles[] = {
    {"CL_DEVICE_TYPE", "cl_device_type"},
    {"CL_MEM_FLAGS", "cl_mem_flags"},
    {"CL_*QUEUE*_PROPERTIES", "cl_command_queue_properties"},
    {"CL_EVENT_COMMAND_EXECUTION_STATUS", "execution_status"},
    {"CL_EVENT_COMMAND_TYPE", "constant"},
    {"CL_MEM_TYPE", "constant"},
    {"CL_KERNEL_ARG_A*_QUALIFIER", "constant"},
    {"CL_SAMPLER_*_MODE", "constant"},
    {"CL_*_@(CAPABILITIES|CONFIG)", "hex"},
    {"CL_*_@(PLATFORM|DEVICE|CONTEXT|PROGRAM|QUEUE|MEMOBJECT|HOST_PTR)", "pointer"},
    {"CL_@(CONTEXT|PROGRAM)_DEVICES", "pointer"},
    {NULL},
};

const struct api opencl_api = {
    .id = API_OPENCL,
    .name = "OpenCL",
    .system = "opencl",
    .functions = functions,
    .function_count = COUNT_OF(functions),
    .usual_launch = "clEnqueueNDRangeKernel",
    .styles = styles,
    .statuses = {
        .style = "status",
        .names = statuses,
        .no_platform = CL_PLATFORM_NOT_FOUND_KHR,
        .awaited_command_failed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        .unexplained_failure = CL_DEVICE_NOT_FOUND, /* PoCL gives -1 for any command that fails */
        /* NVIDIA's runtime reports a lack of memory as CL_OUT_OF_RESOURCES. */
        .out_of_memory = {CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY,
                          CL_INVALID_BUFFER_SIZE},
    },
    .rules = {.commands_have_events = true, .failure_cancels = true, .needs_flush = true},
    .nouns = {.queue = "queue", .batch = "command-buffer", .batch_in_text = "command buffer", .allocation = "svm"},
    .advice = {
        .install_driver = "install a driver (pocl-opencl-icd runs on the CPU), and check OCL_ICD_VENDORS and "
                          "/etc/OpenCL/vendors",
        .add_trace_points = "include <flyrec/device.h> in the kernel's source, and end its parameters with "
                            "FLYREC_PARAM",
        .order_in_one_queue = "put the first one's event into the second one's wait list, or a barrier between them",
        .order_across_queues = "put the first one's event into the second one's wait list, or use one in-order queue",
        .unblock_transfer = "use pinned host memory, such as a mapped CL_MEM_ALLOC_HOST_PTR buffer",
        .unblock_launch = "use a device that runs commands on threads of its own, or launch from another thread",
        .await_command = "call clWaitForEvents on its event, or clFinish on its queue,",
        .foreign_pointer = "it points to memory that OpenCL did not allocate",
        .uncaptured_allocation = "SVM that is neither an argument nor declared with clSetKernelExecInfo",
    },
    .map_to_read = CL_MAP_READ,
    .map_to_overwrite = CL_MAP_WRITE_INVALIDATE_REGION,
    .event_status_query = CL_EVENT_COMMAND_EXECUTION_STATUS,
    .answer_styles = answer_styles,
    .eager_platforms = {"Portable Computing Language", "Intel(R) OpenCL"},
    .lazy_platforms = {"Oclgrind"},
    .variables = "OCL_ICD_ OPENCL_ POCL_ OCLGRIND_ PYOPENCL_ RUSTICL_ GPU_DEVICE_ GPU_MAX_ AMD_OCL_ ROCR_VISIBLE_ HSA_",
    .layer_variable = "OPENCL_LAYERS",
};
