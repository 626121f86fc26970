// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/unwind.h"

#include <setjmp.h>
#include <stdlib.h>
#include <unwind.h>

#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)
#define MAX_SAVED_REGISTERS 8

/* Its number in DWARF. */
#ifdef __aarch64__
#define FRAME_POINTER_REGISTER 29
#else
#define FRAME_POINTER_REGISTER 6
#endif

/* A frame at the time of its call. */
struct frame_state {
    uintptr_t bottom, frame_pointer;
};

struct stack_walk {
    struct native_stack *stack;
    const void *lowest;
    struct frame_state frame;       /* the last that the unwinder has given */
    struct stack_slot *unconfirmed; /* holds its frame pointer, or perhaps only a number */
    jmp_buf on_missing_table;
};

static __thread struct stack_walk *current_walk __attribute__((tls_model("initial-exec")));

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

/* Where a frame has saved its return address, if it follows the usual convention; or NULL. */
static const uintptr_t *return_slot(struct frame_state frame, struct frame_state caller)
{
#ifdef __aarch64__
    uintptr_t slot = frame.frame_pointer + sizeof(uintptr_t);
#else
    uintptr_t slot = caller.bottom - sizeof(uintptr_t);
#endif

    return slot >= frame.bottom && slot < caller.bottom ? (const uintptr_t *)slot : NULL;
}

static struct stack_slot *add_slot(struct native_stack *stack, const uintptr_t *place)
{
    stack->slots[stack->slot_count] = (struct stack_slot){.place = place, .value = *place};
    return &stack->slots[stack->slot_count++];
}

/*
 * Much code uses the frame pointer's register for any number, which must not be compared. Whether a
 * saved value was a frame pointer shows only when the unwinder reaches the frame that it points
 * into.
 */
static void track_frame_pointer(struct stack_walk *walk, struct frame_state caller,
                                const uintptr_t *slot)
{
    uintptr_t pointer = walk->frame.frame_pointer;

    if (pointer >= walk->frame.bottom && pointer < caller.bottom)
        walk->unconfirmed = NULL;
    if (caller.frame_pointer == pointer)
        return;
    if (walk->unconfirmed)
        walk->unconfirmed->place = NULL;
    walk->unconfirmed = NULL;
    for (const uintptr_t *saved = slot - 1;
         !walk->unconfirmed && saved >= slot - MAX_SAVED_REGISTERS &&
         (uintptr_t)saved >= walk->frame.bottom;
         saved--)
        if (*saved == caller.frame_pointer)
            walk->unconfirmed = add_slot(walk->stack, saved);
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data)
{
    struct stack_walk *walk = data;
    struct native_stack *stack = walk->stack;
    int is_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);

    if (!address || is_interrupted || stack->count == NATIVE_MAX_FRAMES)
        return _URC_END_OF_STACK;

    struct frame_state caller = {.bottom = _Unwind_GetCFA(context),
                                 .frame_pointer = _Unwind_GetGR(context, FRAME_POINTER_REGISTER)};
    const uintptr_t *slot = return_slot(walk->frame, caller);

    if (stack->count || (const void *)slot > walk->lowest) {
        /* On arm64, the upper bits of a saved address may be a signature. */
        if (!slot || ((*slot ^ address) & ADDRESS_BITS))
            return _URC_END_OF_STACK;
        track_frame_pointer(walk, caller, slot);
        add_slot(stack, slot);
        stack->frames[stack->count++] = (struct native_frame){
            .address = (const void *)address, .bottom = (const void *)caller.bottom};
    }
    walk->frame = caller;
    return _URC_NO_REASON;
}

static __attribute__((noinline)) void walk_stack(struct stack_walk *walk)
{
    current_walk = walk;
    if (_setjmp(walk->on_missing_table) == 0)
        _Unwind_Backtrace(take_frame, walk);
    current_walk = NULL;
}

struct native_stack *native_stack_unwind(const void *frame, const void *return_address)
{
    struct native_stack *stack = malloc(sizeof *stack);
    struct stack_walk walk = {.stack = stack, .lowest = frame};
    size_t kept = 0;

    if (!stack)
        return NULL;
    stack->return_address = return_address;
    stack->count = stack->own_count = stack->slot_count = 0;
    walk_stack(&walk);
    for (struct stack_slot *slot = stack->slots; slot < stack->slots + stack->slot_count; slot++)
        if (slot->place && slot != walk.unconfirmed)
            stack->slots[kept++] = *slot;
    stack->slot_count = kept;
    while (stack->own_count < stack->count &&
           stack->frames[stack->own_count].address != return_address)
        stack->own_count++;
    return stack;
}
