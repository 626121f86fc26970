// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/unwind.h"

#include <setjmp.h>
#include <stdlib.h>
#include <unwind.h>

#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

struct walk {
    struct native_stack *stack;
    const void *lowest;
    uintptr_t callee_bottom, callee_frame_pointer;
    jmp_buf on_missing_table;
};

static __thread struct walk *current_walk __attribute__((tls_model("initial-exec")));

/* The linker's --wrap puts the second between libgcc's unwinder and the first. */
const void *find_table(void *address, void *bases) __asm__("__real__Unwind_Find_FDE");
const void *find_table_or_stop(void *address, void *bases) __asm__("__wrap__Unwind_Find_FDE");

/*
 * At an address without an unwind table, libgcc reads the code there to see whether it returns from
 * a signal handler. But a coroutine's stack may end in any bits, and the read would crash the
 * program.
 */
__attribute__((used)) const void *find_table_or_stop(void *address, void *bases)
{
    const void *table = find_table(address, bases);

    if (!table && current_walk)
        _longjmp(current_walk->on_missing_table, 1);
    return table;
}

/* Where the frame's callee has saved its return address, if it follows the usual convention. */
static const uintptr_t *find_slot(struct walk *walk, struct _Unwind_Context *context)
{
    uintptr_t bottom = _Unwind_GetCFA(context), callee_bottom = walk->callee_bottom;
#ifdef __aarch64__
    uintptr_t slot = walk->callee_frame_pointer + sizeof(uintptr_t);

    walk->callee_frame_pointer = _Unwind_GetGR(context, 29);
#else
    uintptr_t slot = bottom - sizeof(uintptr_t);
#endif

    walk->callee_bottom = bottom;
    return slot >= callee_bottom && slot < bottom ? (const uintptr_t *)slot : NULL;
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data)
{
    struct walk *walk = data;
    struct native_stack *stack = walk->stack;
    int is_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
    const uintptr_t *place = find_slot(walk, context);

    if (!stack->count && (const void *)place <= walk->lowest)
        return _URC_NO_REASON;
    if (!address || is_interrupted || !place || ((*place ^ address) & ADDRESS_BITS) ||
        stack->count == NATIVE_MAX_FRAMES)
        return _URC_END_OF_STACK;
    stack->slots[stack->count] = (struct stack_slot){.place = place, .value = *place};
    stack->addresses[stack->count++] = (const void *)address;
    return _URC_NO_REASON;
}

static __attribute__((noinline)) void walk_stack(struct walk *walk)
{
    current_walk = walk;
    if (_setjmp(walk->on_missing_table) == 0)
        _Unwind_Backtrace(take_frame, walk);
    current_walk = NULL;
}

struct native_stack *native_stack_unwind(const void *frame, const void *return_address)
{
    struct native_stack *stack = malloc(sizeof *stack);

    if (!stack)
        return NULL;
    stack->return_address = return_address;
    stack->count = stack->own_count = 0;
    walk_stack(&(struct walk){.stack = stack, .lowest = frame});
    while (stack->own_count < stack->count && stack->addresses[stack->own_count] != return_address)
        stack->own_count++;
    return stack;
}
