// SPDX-License-Identifier: MIT
/*
 * A program can test a weak reference to learn whether its loader has a function. flyrec exports
 * every core function, so such a reference would never be NULL, and the program would go on to call
 * a function that is not there. So before the program starts, those references are set to NULL.
 */
#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/loader/segments.h"
#include "inproc/tracer/opencl/routes.h"
#include "shared/base/affix.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_REFERENCES 512

/* The weak references that the dynamic linker has bound to flyrec's wrappers. */
struct references {
    size_t count;
    struct reference {
        void **slot;
        const char *name;
        bool is_read_only;
    } list[MAX_REFERENCES];
};

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)getpagesize();
}

/* 0 if the dynamic section has no such entry. */
static uintptr_t entry_of(const Elf64_Dyn *dynamic, int64_t tag)
{
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag == tag ? dynamic->d_un.d_val : 0;
}

static void add_reference(struct references *references, const struct dl_phdr_info *module,
                          void **slot, const char *name)
{
    const Elf64_Phdr *loaded = segment_of(module, PT_LOAD, (uintptr_t)slot);
    const Elf64_Phdr *relro = segment_of(module, PT_GNU_RELRO, 0);
    uintptr_t page = page_of((uintptr_t)slot),
              start = relro ? module->dlpi_addr + relro->p_vaddr : 0;

    if (loaded && (loaded->p_flags & PF_W) && references->count < MAX_REFERENCES)
        references->list[references->count++] = (struct reference){
            .slot = slot,
            .name = name,
            .is_read_only =
                relro && page >= page_of(start) && page < page_of(start + relro->p_memsz),
        };
}

static int find_references(struct dl_phdr_info *module, size_t size, void *references)
{
    const Elf64_Phdr *segment = segment_of(module, PT_DYNAMIC, 0);

    (void)size;
    /* Only in a writable dynamic section has the dynamic linker turned offsets into addresses. */
    if (!segment || !(segment->p_flags & PF_W))
        return 0;

    const Elf64_Dyn *dynamic = (const void *)(module->dlpi_addr + segment->p_vaddr);
    const Elf64_Rela *relocations = (const void *)entry_of(dynamic, DT_RELA);
    const Elf64_Sym *symbols = (const void *)entry_of(dynamic, DT_SYMTAB);
    const char *names = (const void *)entry_of(dynamic, DT_STRTAB);
    size_t count =
        relocations && symbols && names ? entry_of(dynamic, DT_RELASZ) / sizeof *relocations : 0;

    /* Skip the relative relocations, which come first and have no symbol. */
    for (size_t i = entry_of(dynamic, DT_RELACOUNT); i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        void **slot = (void **)(module->dlpi_addr + relocations[i].r_offset);

        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            starts_with(names + symbol->st_name, "cl") &&
            function_named(names + symbol->st_name, 0) < FUNCTION_COUNT &&
            (uintptr_t)slot % sizeof *slot == 0 && is_own_code(*slot))
            add_reference(references, module, slot, names + symbol->st_name);
    }
    return 0;
}

static void clear(const struct reference *reference)
{
    void *page = (void *)page_of((uintptr_t)reference->slot);

    if (reference->is_read_only && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0)
        return;
    *reference->slot = NULL;
    if (reference->is_read_only)
        mprotect(page, getpagesize(), PROT_READ);
}

__attribute__((constructor)) static void clear_references_to_missing_functions(void)
{
    static struct references references;
    int saved_errno = errno;

    /* In two steps, since dlopen may not be called from inside the walk. */
    dl_iterate_phdr(find_references, &references);
    for (size_t i = 0; i < references.count; i++)
        if (!find_next_definition(references.list[i].name))
            clear(&references.list[i]);
    errno = saved_errno;
}
