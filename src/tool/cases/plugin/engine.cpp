// SPDX-License-Identifier: MIT
#include "tool/cases/plugin/engine.h"

#include <oclgrind/Context.h>
#include <oclgrind/Kernel.h>
#include <oclgrind/KernelInvocation.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>
#include <oclgrind/WorkGroup.h>
#include <oclgrind/WorkItem.h>

#include <llvm-c/Core.h>

using namespace oclgrind;

static const KernelInvocation *invocation;
static const WorkItem *running;

// LLVM's own wrap() and unwrap() are these casts, but its headers take seconds to compile.
static LLVMValueRef wrap(const void *value)
{
    return static_cast<LLVMValueRef>(const_cast<void *>(value));
}

engine_value engine_operand(LLVMValueRef value)
{
    TypedValue operand = running->getOperand(reinterpret_cast<const llvm::Value *>(value));

    return {operand.size, operand.num, operand.data};
}

engine_value engine_variable(LLVMValueRef variable)
{
    TypedValue pointer = running->getOperand(reinterpret_cast<const llvm::Value *>(variable));
    const Memory::Buffer *buffer =
        pointer.data ? running->getPrivateMemory()->getBuffer(pointer.getPointer()) : nullptr;

    return buffer ? engine_value{static_cast<unsigned>(buffer->size), 1, buffer->data}
                  : engine_value{};
}

LLVMBasicBlockRef engine_previous_block()
{
    return reinterpret_cast<LLVMBasicBlockRef>(wrap(running->getPreviousBlock()));
}

engine_object engine_object_at(spir_space space, uint64_t address)
{
    const WorkGroup *group = invocation->getCurrentWorkGroup();
    const Kernel *kernel = invocation->getKernel();
    const Memory *memory = space == SPIR_PRIVATE ? running->getPrivateMemory()
                           : space == SPIR_LOCAL ? group->getLocalMemory()
                                                 : invocation->getContext()->getGlobalMemory();
    // An address is a buffer's number and an offset, so a negative offset borrows from the number.
    uint64_t mask = memory->extractOffset(SIZE_MAX), buffer = (address + mask / 2) & ~mask;
    uint64_t start = buffer;
    LLVMValueRef found = nullptr;

    for (auto value = kernel->values_begin(); value != kernel->values_end(); value++) {
        LLVMTypeRef type = LLVMTypeOf(wrap(value->first));
        unsigned its = LLVMGetTypeKind(type) == LLVMPointerTypeKind
                           ? LLVMGetPointerAddressSpace(type)
                           : static_cast<unsigned>(SPIR_PRIVATE);

        if (its == SPIR_PRIVATE || (its == SPIR_CONSTANT ? 0u + SPIR_GLOBAL : its) != space)
            continue;

        uint64_t at = its == SPIR_LOCAL ? group->getLocalMemoryAddress(value->first)
                                        : value->second.getPointer();

        if ((at & ~mask) == buffer &&
            (!found || (at <= address && (at > start || start > address)))) {
            found = wrap(value->first);
            start = at;
        }
    }
    return {found, static_cast<int64_t>(address - start),
            memory->isAddressValid(buffer) ? memory->getBuffer(buffer)->size - (start - buffer)
                                           : 0};
}

const uint8_t *engine_argument_memory(unsigned index)
{
    const Kernel *kernel = invocation->getKernel();
    const Memory *memory = invocation->getContext()->getGlobalMemory();

    for (auto value = kernel->values_begin(); value != kernel->values_end(); value++)
        if (wrap(value->first) == LLVMGetParam(wrap(kernel->getFunction()), index))
            return static_cast<const uint8_t *>(memory->getPointer(value->second.getPointer()));
    return nullptr;
}

namespace
{

void switch_to(const WorkItem *item)
{
    if (item == running)
        return;

    Size3 local = item->getLocalID(), size = item->getWorkGroup()->getGroupSize();
    Size3 global = item->getGlobalID();
    const uint64_t id[] = {global.x, global.y, global.z};

    running = item;
    watch_switch(local.x + size.x * (local.y + size.y * local.z), id);
}

LLVMValueRef current_instruction()
{
    const WorkItem *item = invocation->getCurrentWorkItem();
    const WorkGroup *group = invocation->getCurrentWorkGroup();

    if (item)
        switch_to(item);
    return wrap(item    ? item->getCurrentInstruction()
                : group ? group->getCurrentBarrier()
                        : nullptr);
}

void tell(const Memory *memory, size_t address, size_t size, const uint8_t *stored,
          const AtomicOp *atomic = nullptr)
{
    engine_access access = {};

    access.space = static_cast<spir_space>(memory->getAddressSpace());
    access.address = address;
    access.size = size;
    if (memory->isAddressValid(address, size))
        access.host = static_cast<const uint8_t *>(memory->getPointer(address));
    access.stored = stored;
    access.is_write = stored || atomic;
    access.is_atomic = atomic;
    access.is_exchange = atomic && (*atomic == AtomicXchg || *atomic == AtomicCmpXchg);
    access.is_of_group = !invocation->getCurrentWorkItem();
    watch_access(current_instruction(), &access);
}

struct Watcher : Plugin {
    using Plugin::Plugin;

    bool isThreadSafe() const override
    {
        return false;
    }
    void kernelBegin(const KernelInvocation *begun) override
    {
        invocation = begun;
    }
    void kernelEnd(const KernelInvocation *) override
    {
        invocation = nullptr;
    }
    void workGroupBegin(const WorkGroup *group) override
    {
        Size3 size = group->getGroupSize();

        running = nullptr;
        watch_group_begin(size.x * size.y * size.z);
    }
    void workGroupComplete(const WorkGroup *) override
    {
        watch_group_end();
    }
    void workGroupBarrier(const WorkGroup *, uint32_t) override
    {
        watch_barrier();
    }
    void instructionExecuted(const WorkItem *item, const llvm::Instruction *instruction,
                             const TypedValue &result) override
    {
        switch_to(item);
        watch_instruction(wrap(instruction), {result.size, result.num, result.data});
    }
    void memoryAllocated(const Memory *memory, size_t address, size_t size, cl_mem_flags,
                         const uint8_t *contents) override
    {
        if (memory->getAddressSpace() != AddrSpaceGlobal)
            watch_allocation(static_cast<const uint8_t *>(memory->getPointer(address)), size,
                             contents);
    }
    void memoryLoad(const Memory *memory, const WorkItem *, size_t address, size_t size) override
    {
        tell(memory, address, size, nullptr);
    }
    void memoryLoad(const Memory *memory, const WorkGroup *, size_t address, size_t size) override
    {
        tell(memory, address, size, nullptr);
    }
    void memoryStore(const Memory *memory, const WorkItem *, size_t address, size_t size,
                     const uint8_t *data) override
    {
        tell(memory, address, size, data);
    }
    void memoryStore(const Memory *memory, const WorkGroup *, size_t address, size_t size,
                     const uint8_t *data) override
    {
        tell(memory, address, size, data);
    }
    void memoryAtomicLoad(const Memory *memory, const WorkItem *, AtomicOp op, size_t address,
                          size_t size) override
    {
        tell(memory, address, size, nullptr, &op);
    }
    void log(MessageType type, const char *message) override
    {
        if (type == ERROR && invocation)
            watch_error(current_instruction(), message);
    }
};

} // namespace

extern "C" __attribute__((visibility("default"))) void initializePlugins(Context *context)
{
    static Watcher watcher(context);

    context->registerPlugin(&watcher);
}
