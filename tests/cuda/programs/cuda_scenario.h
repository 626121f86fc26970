// SPDX-License-Identifier: MIT
/* What the programs for CUDA's driver share. They run on the test double, and on a real driver. */
#pragma once

#include "../../programs/main.h"

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>

#define CHECK(call) check_status((call), #call)
#define ARGUMENTS(...) ((void *[]){__VA_ARGS__})

#define SAXPY "_Z5saxpyjfPKfPf"
#define SCALE "_ZN4demo5scaleIdEEvc4PairT_"
#define AMPLIFY "_Z7amplifyPf"
#define GATHER "_Z6gatherPKPKfPf"
#define STORE "_Z5storePi"
#define SPIN "_Z4spinPVi"
#define NOTHING "_Z7nothingPKfPfi"

#define COUNT 16 /* floats in each of these */

extern CUcontext context;
extern CUmodule module;
extern CUdeviceptr x, y;

void check_status(CUresult status, const char *call);

/* The file that IMAGE names, or else kernels.fatbin, beside the program. It is on the heap. */
const char *image_path(void);
char *read_image(void);

/* The primary context, the module, x = 0, 1, 2 and so on, and y = 10, 10, 10. */
void set_up(void);
void tear_down(void);

/* The kernel that DOUBLE_STAND_IN names is asked for by the symbol in ALIAS, if that is set. */
CUfunction function_named(const char *symbol);

CUdeviceptr floats(size_t count, float first, float step);
CUcontext new_context(void);
CUstream new_stream(unsigned flags);

/* With one block. */
void launch(const char *symbol, unsigned threads, CUstream stream, void **arguments);
void saxpy(float a, CUstream stream);

/* Prints the last of y. */
void print_result(void);
