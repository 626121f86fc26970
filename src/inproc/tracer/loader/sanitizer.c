// SPDX-License-Identifier: MIT
/*
 * AddressSanitizer's shared runtime aborts a program if another library is loaded before it. ASan
 * takes its defaults from this function, so they hold even where a script overwrites ASAN_OPTIONS.
 * A program that defines the function itself still gets the launcher's ASAN_OPTIONS.
 */
const char *asan_default_options(void) __asm__("__asan_default_options")
    __attribute__((visibility("default")));

const char *asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
