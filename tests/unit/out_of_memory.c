// SPDX-License-Identifier: MIT
/* <flyrec/tracedat.h> when each of its allocations fails in turn. */
#include <flyrec/tracedat.h>

#include "unit.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/flyrec-test-XXXXXX", path[64];

/* Volatile, since the compiler takes the allocators for functions that touch no variable. */
static volatile long allocations, failing;

static bool may_allocate(void)
{
    if (++allocations != failing)
        return true;
    errno = ENOMEM;
    return false;
}

/* The linker sends flyrec's calls of `name` here. */
#define FAILING(type, name, failure, parameters, ...)                 \
    type real_##name parameters __asm__("__real_" #name);             \
    type wrapped_##name parameters __asm__("__wrap_" #name);          \
    __attribute__((used)) type wrapped_##name parameters              \
    {                                                                 \
        return may_allocate() ? real_##name(__VA_ARGS__) : (failure); \
    }

FAILING(void *, malloc, NULL, (size_t size), size)
FAILING(void *, calloc, NULL, (size_t count, size_t size), count, size)
FAILING(void *, realloc, NULL, (void *old, size_t size), old, size)
FAILING(char *, strdup, NULL, (const char *string), string)
FAILING(int, vasprintf, -1, (char **out, const char *format, va_list list), out, format, list)
FAILING(int, __vasprintf_chk, -1, (char **out, int flag, const char *format, va_list list), out,
        flag, format, list)
FAILING(void *, ZSTD_createCCtx, NULL, (void), )
FAILING(void *, ZSTD_createDCtx, NULL, (void), )

static int count_entries(const char *name)
{
    DIR *listing = opendir(name);
    int count = 0;

    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2;
}

/* AddressSanitizer has its own heap, and reports leaks itself. */
static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

/* `run` returns the result of closing or releasing, and `expected` is its errno with all memory. */
static void fail_each_allocation(int (*run)(void), int expected, long at_least)
{
    assert_int_equal(run() ? errno : 0, expected);
    unlink(path);
    allocations = 0;
    run();
    unlink(path);

    long count = allocations;
    int descriptors = count_entries("/proc/self/fd");
    size_t bytes = heap_bytes();

    assert_in_range(count, at_least, 100000);
    for (long i = 1; i <= count; i++) {
        allocations = 0;
        failing = i;
        assert_int_equal(run(), -1);
        failing = 0;
        assert_int_equal(errno, ENOMEM);
        assert_non_null(strstr(flyrec_dat_error(), "out of memory"));
        assert_int_equal(count_entries(folder), 0);
        assert_int_equal(count_entries("/proc/self/fd"), descriptors);
        assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
        assert_int_equal(heap_bytes(), bytes);
    }
}

static int write_trace(void)
{
    static char long_text[10000];
    const struct flyrec_dat_field fields[] = {{.name = "text", .type = FLYREC_DAT_STRING},
                                              {.name = "real", .type = FLYREC_DAT_DOUBLE}};
    flyrec_dat_writer *writer = flyrec_dat_create(path, NULL);
    int type = flyrec_dat_define(writer, "test", "sample", fields, 2);

    memset(long_text, 'a', sizeof long_text - 1);
    for (int i = 0; i < 40; i++) {
        int stream = flyrec_dat_stream(writer, i % 2 ? "other" : NULL, i % 3);
        /* The long text makes the pages grow. */
        struct flyrec_dat_value values[] = {{.s = i == 30 ? long_text : "short"}, {.f = i}};

        flyrec_dat_name_task(writer, i % 5, i < 20 ? "early" : "late");
        flyrec_dat_append(writer, stream, i, i % 5, type, values);
        if (i % 13 == 0)
            flyrec_dat_lose(writer, stream, 1);
    }
    return flyrec_dat_close(writer);
}

static const char *input;

static int read_trace(void)
{
    flyrec_dat_reader *reader = flyrec_dat_open(input);
    const struct flyrec_dat_event *event = flyrec_dat_next(reader);

    flyrec_dat_seek(reader, event ? event->time + 1 : 0);
    for (int i = 0; i < 12 && flyrec_dat_next(reader); i++)
        flyrec_dat_text(reader);
    return flyrec_dat_release(reader);
}

TEST(a_writer_leaves_nothing_behind)
{
    fail_each_allocation(write_trace, 0, 100);
}

TEST(a_reader_leaves_nothing_behind)
{
    input = STORED_FOLDER "/kernel-7.dat";
    fail_each_allocation(read_trace, 0, 50);
    input = STORED_FOLDER "/composed-2.dat";
    fail_each_allocation(read_trace, 0, 50);
    input = STORED_FOLDER "/no-such.dat";
    fail_each_allocation(read_trace, ENOENT, 5);
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_writer_leaves_nothing_behind),
                                       cmocka_unit_test(a_reader_leaves_nothing_behind)};

    /* glibc counts the blocks in its per-thread cache as in use. */
    if (count == 1 && setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1) == 0)
        return execl(words[0], words[0], "again", NULL);
    snprintf(path, sizeof path, "%s/a.dat", mkdtemp(folder));

    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    rmdir(folder);
    return failed;
}
