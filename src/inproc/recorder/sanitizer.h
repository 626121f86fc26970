// SPDX-License-Identifier: MIT
/*
 * A program built with ThreadSanitizer sees this library's calls of memcpy, but not its atomics.
 * These tell it of a release and of the acquire that pairs with it; elsewhere they do nothing.
 */
#pragma once

extern void sanitizer_release(const void *address) __asm__("__tsan_release") __attribute__((weak));
extern void sanitizer_acquire(const void *address) __asm__("__tsan_acquire") __attribute__((weak));

static inline void tsan_release(const void *address)
{
    if (sanitizer_release)
        sanitizer_release(address);
}

static inline void tsan_acquire(const void *address)
{
    if (sanitizer_acquire)
        sanitizer_acquire(address);
}
