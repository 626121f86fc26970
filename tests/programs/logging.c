// SPDX-License-Identifier: MIT
/* The API of libflyrec, as a library's author uses it. */
#include "main.h"

#include <flyrec/flyrec.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static flyrec_channel *open_sized(const char *name, size_t size, size_t count)
{
    struct flyrec_channel_options options = FLYREC_CHANNEL_OPTIONS_INIT;

    options.sub_buffer_size = size;
    options.sub_buffer_count = count;
    return flyrec_channel_open(name, &options);
}

static void log_through(flyrec_channel *channel, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static void log_through(flyrec_channel *channel, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    flyrec_vlog(channel, 1, format, arguments);
    va_end(arguments);
}

static void every_kind(void)
{
    flyrec_channel *dma = flyrec_channel_open("dma", NULL);
    const uint8_t descriptor[] = {0xde, 0xad, 0, 0x01, 0xff};
    char why[] = "no credits";
    flyrec_span span;

    flyrec_log(dma, 2, "queue %d stalled for %lu ns: %s", 3, 1500ul, why);
    memset(why, 'x', sizeof why - 1);
    puts("dma <2> queue 3 stalled for 1500 ns: no credits");
    flyrec_data(dma, 3, descriptor, sizeof descriptor);
    puts("dma <3> 5 bytes: de ad 00 01 ff");
    flyrec_log(dma, 0, "no arguments, 100%%\n");
    puts("dma <0> no arguments, 100%");
    flyrec_span_begin(&span, dma, 3, "map bytes=%zu", (size_t)4096);
    puts("dma <3> begin map bytes=4096");
    flyrec_event(dma, 3, "submit queue=%d tag=%s load=%.2f at=%p", -7, "first", 0.5, (void *)0x10);
    puts("dma <3> submit queue=-7 tag=first load=0.50 at=0x10");
    flyrec_span_end(&span);
    flyrec_span_end(&span);
    puts("dma <3> end map; TIME");
    for (int depth = -1; depth < 2; depth++) {
        flyrec_counter(dma, 3, "depth", depth);
        printf("dma <3> depth value=%d\n", depth);
    }
    log_through(dma, "through %s", "a wrapper");
    puts("dma <1> through a wrapper");
    (flyrec_log)(dma, 1, "the %s", "function");
    puts("dma <1> the function");
    (flyrec_data)(dma, 1, "A", 1);
    puts("dma <1> 1 byte: 41");
    errno = ENOENT;
    flyrec_log(dma, 1, "open: %m");
    REQUIRE(errno == ENOENT);
    puts("dma <1> open: No such file or directory");
    flyrec_channel_close(dma);
    raise((int)parameter);
}

static void levels(void)
{
    flyrec_channel *channel = flyrec_channel_open("levels", NULL);
    int evaluated = 0, kept = 0;

    REQUIRE(flyrec_channel_level(channel) == 3);
    for (int limit = FLYREC_OFF; limit <= 7; limit++) {
        REQUIRE(flyrec_channel_set_level(channel, limit) == 0);
        REQUIRE(flyrec_channel_level(channel) == limit);
        for (int level = -2; level <= 9; level++) {
            flyrec_log(channel, level, "under %d, number %d", limit, ++evaluated);
            if (level >= 0 && level <= limit)
                printf("levels <%d> under %d, number %d\n", level, limit, ++kept);
        }
    }
    REQUIRE(flyrec_channel_set_level(channel, 8) == -EINVAL);
    REQUIRE(flyrec_channel_set_level(channel, -2) == -EINVAL);
    REQUIRE(flyrec_channel_open("levels", NULL) == channel);
    flyrec_channel_close(channel);
    REQUIRE(flyrec_channel_level(channel) == 7);
    flyrec_channel_close(channel);
    flyrec_log(channel, 0, "closed %d", ++evaluated);
    flyrec_log(NULL, 0, "no channel %d", ++evaluated);
    flyrec_data(NULL, 0, "", (size_t)++evaluated);
    REQUIRE(evaluated == kept);
}

/* Each site is passed often, since its first event takes another way than the later ones. */
static void integers(void)
{
    flyrec_channel *channels[] = {flyrec_channel_open("a", NULL), flyrec_channel_open("b", NULL)};

#define BOTH(...)                                                       \
    do {                                                                \
        flyrec_log(channels[i % 100 == 99], i % 70 == 69, __VA_ARGS__); \
        printf("%c <%d> ", "ab"[i % 100 == 99], i % 70 == 69);          \
        printf(__VA_ARGS__);                                            \
        putchar('\n');                                                  \
    } while (0)

    for (int i = 0; i < 1000; i++) {
        long big = -0x123456789l * i;

        BOTH("none");
        BOTH("%d", -i);
        BOTH("%ld", big);
        BOTH("%d %u", -i, ~i);
        BOTH("%d %ld", -i, big);
        BOTH("%ld %hhd", big, (signed char)i);
        BOTH("%p %lx", (void *)big, ~big);
        BOTH("%*d|", i % 9, i);
        BOTH("%d %ld %d %ld %d", i, big, -i, -big, 2 * i);
        if (i == 500)
            usleep(150000); /* more than a record's header can hold */
    }
}

/* Records of every size meet the end of a page at every place. */
static void strings(void)
{
    flyrec_channel *channels[] = {flyrec_channel_open("a", NULL), flyrec_channel_open("b", NULL)};
    static char letters[4200];
    const char *end = letters + sizeof letters - 1;

    for (size_t i = 0; i < sizeof letters - 1; i++)
        letters[i] = (char)('a' + i % 26);
    for (int i = 0; i < 1000; i++) {
        const char *volatile none = NULL, *text = end - (i % 25 ? i % 131 : 3200 + i);

        BOTH("%s|", text);
        BOTH("%d %s %f %s %ld", -i, end - i % 7, i / 8.0, text, 0x123456789l * i);
        BOTH("%g %p", i * 1e10, (void *)(0x1234l * (i + 1)));
        BOTH("%s %d", i % 3 ? "some" : none, i);
        BOTH("%.3s %s|", text, end - i % 5);
        if (i == 500)
            usleep(150000);
    }
}

static void steady(void)
{
    flyrec_channel *channel = flyrec_channel_open("a", NULL);

    for (int i = 0; i < 20000; i++)
        flyrec_log(channel, 1, "%d %d %s", i, i * 7919 % 10007,
                   "a string that makes the records large, so that few of them fill many pages, "
                   "and the stream is soon a long one");
}

static void bad_options(void)
{
    static const char *const names[] = {
        NULL,  "",     "a,b",
        "a=b", "a\nb", "0123456789012345678901234567890123456789012345678901234567890123"};
    struct {
        struct flyrec_channel_options known;
        long later;
    } options = {FLYREC_CHANNEL_OPTIONS_INIT};
    char name[16];

    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        REQUIRE(!flyrec_channel_open(names[i], NULL) && errno == EINVAL);
    REQUIRE(!open_sized("huge", SIZE_MAX, 2) && errno == EINVAL);
    REQUIRE(!open_sized("many", 4096, SIZE_MAX) && errno == EINVAL);
    options.known.size = sizeof options;
    REQUIRE(flyrec_channel_open("0", &options.known));
    options.later = 1;
    REQUIRE(!flyrec_channel_open("later", &options.known) && errno == EINVAL);
    options.known.size = 0;
    REQUIRE(!flyrec_channel_open("no size", &options.known) && errno == EINVAL);
    /* A shorter struct ends before the level, so that counts as 0 and the 99 is not read. */
    options.known.size = offsetof(struct flyrec_channel_options, level);
    options.known.level = 99;

    flyrec_channel *shorter = flyrec_channel_open("1", &options.known);

    REQUIRE(shorter && flyrec_channel_level(shorter) == 0);
    for (int i = 0; i <= 1024; i++) {
        snprintf(name, sizeof name, "%d", i);

        flyrec_channel *channel = flyrec_channel_open(name, NULL);

        REQUIRE(i < 1024 ? channel != NULL : !channel && errno == ENOSPC);
        flyrec_log(channel, 0, "one of many");
        if (channel)
            printf("%d <0> one of many\n", i);
    }
}

static void chatty_and_quiet(void)
{
    flyrec_channel *quiet = open_sized("quiet", 4096, 2), *chatty = open_sized("chatty", 8192, 4);

    flyrec_log(quiet, 1, "first");
    for (long i = 0; i < parameter; i++)
        flyrec_log(chatty, 1, "%ld", i);
    flyrec_log(quiet, 1, "last");
    printf("%d\n", getpid());
    abort();
}

static void *chatter(void *channel)
{
    for (long i = 0; i < 200000; i++)
        flyrec_log(channel, 1, "%ld", i);
    return NULL;
}

/* With default sizes, and only after many threads have taken what they could. */
static void quiet_comes_late(void)
{
    flyrec_channel *chatty = flyrec_channel_open("chatty", NULL), *quiet;
    pthread_t thread;

    for (int i = 0; i < 8; i++)
        REQUIRE(pthread_create(&thread, NULL, chatter, chatty) == 0 && !pthread_join(thread, NULL));
    quiet = flyrec_channel_open("quiet", NULL);
    for (long i = 0; i < parameter; i++)
        flyrec_log(quiet, 1, "%ld", i);
}

static void large_records(void)
{
    flyrec_channel *channel = flyrec_channel_open("large", NULL);
    static const char bytes[20000];

    for (long i = 0; i < parameter; i++)
        flyrec_data(channel, 1, bytes, sizeof bytes);
}

static void known_names(void)
{
    static const char *const names[] = {"ftrace", "sched", "flyrec", "opencl", "a b/c"};

    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        flyrec_channel *channel = flyrec_channel_open(names[i], NULL);

        flyrec_event(channel, 1, "bprint ip=%d", 1);
        flyrec_event(channel, 1, "launch kernel=%s", "k");
        printf("%s <1> bprint ip=1\n%s <1> launch kernel=k\n", names[i], names[i]);
    }
}

/* Keeps trying to write to a channel that it has frozen. */
static void frozen(void)
{
    flyrec_channel *channel = open_sized("frozen", 4096, 4);

    for (int i = 0; i < 100; i++)
        flyrec_event(channel, 1, "history number=%d", i);
    flyrec_channel_freeze(channel);
    printf("%d\n", getpid());
    for (;;)
        flyrec_log(channel, 7, "noise");
}

static void assertion(void)
{
    flyrec_channel *guarded = open_sized("guarded", 4096, 2), *other = open_sized("other", 4096, 2);
    int asserted = 0;

    for (int i = 0; i < 10000; i++) {
        flyrec_log(guarded, 1, "%d", i);
        flyrec_log(other, 1, "%d", i);
        asserted += flyrec_assert(guarded, i < 5);
    }
    REQUIRE(asserted == 5 && flyrec_channel_level(guarded) == FLYREC_OFF);
    printf("%d\n", getpid());
}

/* Logs on the channels "a" and "b" at every level for each line of input; exits at its end. */
static void serves(void)
{
    flyrec_channel *a = flyrec_channel_open("a", NULL), *b = flyrec_channel_open("b", NULL);
    char line[64];

    printf("%d\n", getpid());
    while (fgets(line, sizeof line, stdin)) {
        for (int level = 0; level < 8; level++) {
            flyrec_log(a, level, "%s", line);
            flyrec_log(b, level, "%s", line);
        }
        if (strcmp(line, "lock\n") == 0 && mlockall(MCL_CURRENT) != 0)
            perror("mlockall");
        if (strcmp(line, "crash\n") == 0)
            raise(SIGSEGV);
        if (strcmp(line, "fork\n") == 0 && fork() != 0)
            _exit(0);
        for (long i = strtol(line, NULL, 10); i > 0; i--)
            flyrec_event(a, 0, "step left=%ld", i - 1);
        puts("done");
    }
}

static long baton;

/* Two threads take turns, so each number is caused by the one before it. */
static void *pass_baton(void *parity)
{
    flyrec_channel *channel = open_sized("relay", 64 << 10, 4);

    for (long number = (long)parity;; number += 2) {
        /* The acquire pairs with the release below. */
        for (int spins = 0; __atomic_load_n(&baton, __ATOMIC_ACQUIRE) != number; spins++)
            if (spins > 1000)
                sched_yield();
        flyrec_event(channel, 0, "pass number=%ld", number);
        __atomic_store_n(&baton, number + 1, __ATOMIC_RELEASE);
        if (number == 50000)
            printf("%d\n", getpid());
    }
    return NULL;
}

static void relay(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, pass_baton, (void *)1) == 0);
    pass_baton(NULL);
}

const struct scenario scenarios[] = {
    {"every_kind", every_kind},
    {"levels", levels},
    {"integers", integers},
    {"strings", strings},
    {"steady", steady},
    {"bad_options", bad_options},
    {"chatty_and_quiet", chatty_and_quiet},
    {"quiet_comes_late", quiet_comes_late},
    {"large_records", large_records},
    {"known_names", known_names},
    {"frozen", frozen},
    {"assertion", assertion},
    {"serves", serves},
    {"relay", relay},
    {NULL},
};
