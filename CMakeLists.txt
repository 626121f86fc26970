cmake_minimum_required(VERSION 3.18)
project(flyrec VERSION 0.1.0 LANGUAGES C ASM)

option(FLYREC_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(BUILD_TESTING "Build the tests" OFF)
option(FLYREC_BENCH_LTTNG "Build the benchmark's program for LTTng-UST" OFF)
option(FLYREC_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

add_compile_definitions(_GNU_SOURCE FLYREC_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wpointer-arith
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
                    -Wno-missing-field-initializers $<$<BOOL:${FLYREC_WERROR}>:-Werror>)

find_package(Threads REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h REQUIRED)
find_library(OPENCL_LIBRARY OpenCL)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(SDT_INCLUDE_DIR sys/sdt.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(JSON_LIBRARY json-c REQUIRED)
find_library(NETTLE_LIBRARY nettle REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)

add_subdirectory(src)

# flyrec itself needs no CUDA toolkit. The test double is built against that of version 13 or later.
find_program(NVCC nvcc HINTS /usr/local/cuda/bin)
if(NVCC AND (BUILD_TESTING OR FLYREC_BENCH_LTTNG))
  get_filename_component(toolkit "${NVCC}" REALPATH)
  get_filename_component(toolkit "${toolkit}" DIRECTORY)
  find_path(CUDA_INCLUDE_DIR cudaTypedefs.h HINTS "${toolkit}/../include")
endif()
if(CUDA_INCLUDE_DIR)
  file(STRINGS "${CUDA_INCLUDE_DIR}/cuda.h" is_recent REGEX "^#define CUDA_VERSION (1[3-9]|[2-9][0-9])[0-9][0-9][0-9]")
  if(is_recent)
    add_subdirectory(tests/cuda)
  endif()
endif()

# The programs that get traced need a loader to link against; flyrec itself does not.
if(OPENCL_LIBRARY)
  add_subdirectory(examples)
  add_subdirectory(bench)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
