// SPDX-License-Identifier: MIT
/* Logs from C++, from the first moment of a program to its last. An argument makes that a crash. */
#include <flyrec/flyrec.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

static FLYREC_DEFINE_CHANNEL(life, "life", FLYREC_DEBUG_LEVEL, 4096, 2);
static bool crashes;

/* Before any library's constructor, the C library's included. */
static void first_of_all()
{
    flyrec_log(life, 1, "preinit");
}

__attribute__((section(".preinit_array"), used)) static void (*preinit)() = first_of_all;

__attribute__((constructor(101))) static void first_constructor()
{
    flyrec_log(life, 1, "constructor");
}

__attribute__((destructor(101))) static void last_destructor()
{
    flyrec_log(life, 1, "destructor");
    if (crashes)
        std::abort();
}

static struct Object {
    Object()
    {
        flyrec_log(life, 1, "object made");
    }

    ~Object()
    {
        flyrec_log(life, 1, "object destroyed");
    }
} object;

template <typename Number> static void log_size()
{
    flyrec_event(life, 1, "type bytes=%zu", sizeof(Number));
}

int main(int argc, char **)
{
    const flyrec_channel_options options = FLYREC_CHANNEL_OPTIONS_INIT;

    crashes = argc > 1;
    log_size<char>();
    log_size<double>();
    try {
        FLYREC_SCOPE(life, 1, "attempt");
        [] { flyrec_log(life, 1, "%s", (std::string("a temporary ") + "in a lambda").c_str()); }();
        throw std::runtime_error("thrown");
    } catch (const std::exception &error) {
        flyrec_log(flyrec_channel_open("life", &options), 1, "%s", error.what());
    }
}
