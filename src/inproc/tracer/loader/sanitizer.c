// SPDX-License-Identifier: MIT
/*
 * AddressSanitizer's shared runtime ends a program in which another library comes ahead of it. It
 * takes its defaults from this function, so they hold even where a script sets ASAN_OPTIONS anew. A
 * program that defines the function itself still has the launcher's ASAN_OPTIONS.
 */
const char *asan_default_options(void) __asm__("__asan_default_options")
    __attribute__((visibility("default")));

const char *asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
