// SPDX-License-Identifier: MIT
/*
 * lib/libflyrec-oclgrind.so is a plug-in for Oclgrind, which interprets a kernel's LLVM IR.
 * Oclgrind demands C++, so engine.cpp turns its calls into those below, and the checks are in C.
 * Work-groups run one at a time, and in a group each work-item runs until its next barrier.
 */
#pragma once
#include <llvm-c/Types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* SPIR's address spaces. */
enum spir_space {
    SPIR_PRIVATE,
    SPIR_GLOBAL,
    SPIR_CONSTANT,
    SPIR_LOCAL,
};

/* A scalar has one lane, and so has a struct. */
struct engine_value {
    unsigned size, lanes;
    const uint8_t *data;
};

struct engine_access {
    enum spir_space space; /* constant memory counts as global */
    uint64_t address, size;
    const uint8_t *host;   /* where the bytes are; NULL if the access is invalid */
    const uint8_t *stored; /* what a plain write is about to put there */
    bool is_write, is_atomic, is_exchange;
    bool is_of_group; /* an asynchronous copy */
};

/* The argument or variable that an address lies in, or is nearest to. */
struct engine_object {
    LLVMValueRef value; /* NULL if it is not known, as in private memory */
    int64_t offset;
    uint64_t bytes;
};

/* What the checks may ask, of the work-item that is running. */
struct engine_value engine_operand(LLVMValueRef value);
struct engine_value engine_variable(LLVMValueRef variable); /* the bytes of a private one */
LLVMBasicBlockRef engine_previous_block(void);
struct engine_object engine_object_at(enum spir_space space, uint64_t address);
const uint8_t *engine_argument_memory(unsigned index); /* of a buffer, on the host; or NULL */

/* What the checks are told. `index` counts the work-items of a group. */
void watch_group_begin(size_t work_items);
void watch_group_end(void);
void watch_barrier(void);
void watch_switch(size_t index, const uint64_t id[3]);
void watch_allocation(const uint8_t *host, size_t size, const uint8_t *contents);
void watch_access(LLVMValueRef instruction, const struct engine_access *access); /* before it */
void watch_instruction(LLVMValueRef instruction, struct engine_value result);    /* after it */
void watch_error(LLVMValueRef instruction, const char *message); /* one of Oclgrind's own */

#ifdef __cplusplus
}
#endif
