// SPDX-License-Identifier: MIT
#include "shared/arena/identity.h"

#include "shared/arena/flags.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define FORKED_WITHOUT_EXEC 0x40 /* PF_FORKNOEXEC, among the flags in /proc/PID/stat */
#define FIELDS_FROM_NAME_TO_FLAGS 7

struct keys {
    uint64_t arguments, operand;
    bool has_operand;
};

/* Static, because the caller may be a signal handler on a small stack. */
static char text[PATH_MAX];

static uint64_t hash_without_digits(uint64_t hash, const char *word)
{
    for (; *word; word++)
        if (*word < '0' || *word > '9')
            hash = hash_bytes(hash, word, 1);
    return hash;
}

static void add_argument(struct keys *keys, const char *word)
{
    keys->arguments = hash_without_digits(keys->arguments, word);
    if (keys->has_operand || *word == '-')
        return;
    keys->operand = hash_without_digits(keys->operand, word);
    keys->has_operand = true;
}

static void store(struct arena_header *header, uint64_t executable, const struct keys *keys)
{
    const uint64_t hashes[IDENTITY_KEYS] = {
        [IDENTITY_ARGUMENTS] = keys->arguments,
        [IDENTITY_OPERAND] = keys->operand,
        [IDENTITY_PARENT] = hash_number(executable, (uint64_t)getppid()),
        [IDENTITY_EXECUTABLE] = executable,
    };

    for (size_t key = 0; key < IDENTITY_KEYS; key++)
        header->identity[key] = (uint16_t)hash_slot(hashes[key], UINT16_MAX);
}

void identity_of_command(struct arena_header *header, const char *path, char *const *argv)
{
    uint64_t executable = hash_string(HASH_START, realpath(path, text) ? text : path);
    struct keys keys = {.arguments = executable, .operand = executable};

    while (*++argv)
        add_argument(&keys, *argv);
    store(header, executable, &keys);
}

static size_t end_text(ssize_t length)
{
    size_t end = length > 0 ? (size_t)length : 0;

    text[end] = '\0';
    return end;
}

/* Returns the length of what is now in `text`. */
static size_t read_text(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t length = end_text(fd < 0 ? 0 : read(fd, text, sizeof text - 1));

    if (fd >= 0)
        close(fd);
    return length;
}

/* A worker is a child that forked without exec. Ask the kernel: the library may be loaded later. */
static bool is_worker(void)
{
    const char *field = read_text("/proc/self/stat") ? strrchr(text, ')') : NULL;

    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_FLAGS; i++)
        field = strchr(field + 1, ' ');
    /* A daemon has forked too, but has left its parent's session. */
    return field && (strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC) &&
           getsid(0) == getsid(getppid());
}

void identity_of_self(struct arena_header *header)
{
    end_text(readlink("/proc/self/exe", text, sizeof text - 1));

    uint64_t executable = hash_string(HASH_START, text);
    struct keys keys = {.arguments = executable, .operand = executable};
    const char *end = text + read_text("/proc/self/cmdline");

    for (const char *word = text + strlen(text) + 1; word < end; word += strlen(word) + 1)
        add_argument(&keys, word);
    store(header, executable, &keys);
    if (is_worker())
        arena_set_flag(header, ARENA_OF_WORKER);
}
