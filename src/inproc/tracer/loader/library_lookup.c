// SPDX-License-Identifier: MIT
#include "inproc/tracer/loader/library_lookup.h"

#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/loader/segments.h"
#include "shared/base/affix.h"
#include "shared/base/basics.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const entries[] = {
#define ENTRY(name) "flyrec_" #name,
#include "inproc/recorder/entries.def"
#undef ENTRY
};

bool library_hooks_symbol(const char *name)
{
    if (!starts_with(name, "flyrec_"))
        return false;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (strcmp(name, entries[i]) == 0)
            return true;
    return false;
}

/* Returns the PROT_ flags of the module's segment that holds `address`, or 0. */
static int protection_at(struct dl_phdr_info *module, size_t size, void *address)
{
    const Elf64_Phdr *part = segment_of(module, PT_LOAD, (uintptr_t)address);

    (void)size;
    if (!part)
        return 0;
    return PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
           (part->p_flags & PF_X ? PROT_EXEC : 0);
}

/* Changes the dynamic symbol of the function `from`, so that later look-ups give `to`. */
static void redirect_symbol(const void *from, const void *to)
{
    size_t page_bytes = (size_t)getpagesize();
    ElfW(Sym) *symbol = NULL;
    Dl_info module;

    if (!dladdr1(from, &module, (void **)&symbol, RTLD_DL_SYMENT) || module.dli_saddr != from)
        return;

    void *page = (void *)((uintptr_t)&symbol->st_value / page_bytes * page_bytes);
    int protection = dl_iterate_phdr(protection_at, &symbol->st_value);

    if (!protection || mprotect(page, page_bytes, protection | PROT_WRITE) != 0)
        return;
    symbol->st_value += (uintptr_t)to - (uintptr_t)from;
    mprotect(page, page_bytes, protection);
}

/*
 * Release 0.1.0 of the library does not forward its calls to the tracer. A plug-in that is loaded
 * with RTLD_DEEPBIND would bind to it, and crash on a channel that the tracer has made.
 */
static void make_library_forward(void *handle)
{
    static bool is_busy; /* a second thread could make the page read-only too soon */

    /* The acquire pairs with the release below. */
    if (__atomic_exchange_n(&is_busy, true, __ATOMIC_ACQUIRE))
        return;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        void *theirs = real_dlsym(handle, entries[i]);

        if (!theirs || is_own_code(theirs))
            break;

        void *in_use = real_dlsym(RTLD_DEFAULT, entries[i]);

        if (is_own_code(in_use))
            redirect_symbol(theirs, in_use);
    }
    dlerror();
    __atomic_store_n(&is_busy, false, __ATOMIC_RELEASE);
}

static __attribute__((constructor)) void at_load(void)
{
    int saved_errno = errno;

    make_library_forward(RTLD_NEXT);
    errno = saved_errno;
}

void *library_dlsym(void *handle, const char *name)
{
    int saved_errno = errno;

    make_library_forward(handle);
    errno = saved_errno;
    return next_dlsym(handle, name) ? next_dlsym(RTLD_DEFAULT, name) : NULL;
}
