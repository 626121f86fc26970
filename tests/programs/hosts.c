// SPDX-License-Identifier: MIT
/* What the programs that a library finds itself in may do to it. */
#include "main.h"

#include <flyrec/flyrec.h>

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>

#define SMALL_STACK (256 << 10)

static FLYREC_DEFINE_CHANNEL(host, "host", 3, 0, 0);

static void print_peak_memory(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];

    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmPeak:", 7) == 0 || strncmp(line, "VmHWM:", 6) == 0)
            printf("%ld\n", strtol(strchr(line, ':') + 1, NULL, 10));
    REQUIRE(status && fclose(status) == 0);
}

static volatile sig_atomic_t handled[2];

static void on_signal(int signal)
{
    int which = signal == SIGPROF;

    flyrec_event(host, 0, "handler which=%d number=%d text=%s", which, handled[which], "handler");
    handled[which]++;
}

/* Two handlers interrupt the writes, and each other. The very first event is a handler's. */
static void signals(void)
{
    struct itimerval often = {{0, 100}, {0, 100}}, never = {0};
    long count = 0;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGALRM);
    setitimer(ITIMER_REAL, &often, NULL);
    setitimer(ITIMER_PROF, &often, NULL);
    for (; count < parameter || handled[0] < 50; count++)
        flyrec_event(host, 0, "main number=%ld", count);
    setitimer(ITIMER_REAL, &never, NULL);
    setitimer(ITIMER_PROF, &never, NULL);
    printf("%ld %d %d\n", count, handled[0], handled[1]);
}

static sigjmp_buf timed_out;

static void jump(int signal)
{
    siglongjmp(timed_out, signal);
}

/* Most of the jumps leave a write unfinished. */
static void jumps(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = jump}, NULL);
    for (volatile int round = 0; round < 50; round++) {
        if (sigsetjmp(timed_out, true))
            continue;
        ualarm(200, 0);
        for (long i = 0;; i++)
            flyrec_event(host, 0, "main number=%ld", i);
    }
    flyrec_log(host, 0, "after %s", "the jumps");
}

static void on_overflow(int signal)
{
    flyrec_log(host, 0, "signal %d: %s", signal, "last words");
    printf("%d\n", getpid());
    _exit(3);
}

/* A crash handler, on a small stack of its own, is the first to log. */
static void small_stack(void)
{
    static char stack[16 << 10];

    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_overflow, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGSEGV);
}

static void log_numbers(const char *who, long count)
{
    for (long i = 0; i < count; i++)
        flyrec_event(host, 0, "step who=%s number=%ld", who, i);
}

static void closes_descriptors(void)
{
    struct stat status;

    log_numbers("before", 1);
    closefrom(3);
    for (int fd = 3; fd < 20; fd++)
        REQUIRE(open("own", O_WRONLY | O_CREAT, 0600) == fd);
    log_numbers("after", parameter);
    flyrec_log(flyrec_channel_open("late", NULL), 0, "opened afterwards");
    for (int fd = 3; fd < 20; fd++)
        REQUIRE(fstat(fd, &status) == 0 && status.st_size == 0);
    printf("%d\n", getpid());
    closefrom(0);
    log_numbers("without", 1);
    abort();
}

static pthread_barrier_t all_alive;
static pthread_key_t at_thread_exit;

static void log_farewell(void *number)
{
    flyrec_event(host, 0, "thread number=%ld step=%d", (long)number - 1, 1);
}

static void *live_briefly(void *number)
{
    flyrec_event(host, 0, "thread number=%ld step=%d", (long)number, 0);
    pthread_setspecific(at_thread_exit, (char *)number + 1);
    return NULL;
}

static void *live_together(void *number)
{
    live_briefly(number);
    pthread_barrier_wait(&all_alive);
    return NULL;
}

/* Each logs twice: the second time, from the destructor of a key. */
static void run_threads(void *(*run)(void *), long together)
{
    pthread_t *threads = calloc((size_t)together, sizeof *threads);
    pthread_attr_t attributes;

    REQUIRE(threads && pthread_key_create(&at_thread_exit, log_farewell) == 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    for (long first = 0; first < parameter; first += together) {
        for (long i = 0; i < together; i++)
            REQUIRE(pthread_create(&threads[i], &attributes, run, (void *)(first + i)) == 0);
        for (long i = 0; i < together; i++)
            pthread_join(threads[i], NULL);
    }
    free(threads);
    printf("%d\n", getpid());
    print_peak_memory();
}

static void live_threads(void)
{
    pthread_barrier_init(&all_alive, NULL, (unsigned)parameter);
    run_threads(live_together, parameter);
}

static void short_threads(void)
{
    run_threads(live_briefly, 10);
}

/* The signal goes to the threads, and so to some whose destructors have run. */
static void *live_with_signals(void *number)
{
    sigset_t none;

    live_briefly(number);
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    return NULL;
}

static void signalled_threads(void)
{
    sigset_t alarm;

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    ualarm(50, 50);
    run_threads(live_with_signals, 1);
}

static void *use_everything(void *number)
{
    static FLYREC_DEFINE_CHANNEL(small, "small", 3, 4096, 2);
    flyrec_channel *opened = flyrec_channel_open("opened", NULL);
    char format[32];

    snprintf(format, sizeof format, "made up %ld: %%d", (long)number % 3);
    for (int i = 0; i < 2000; i++) {
        FLYREC_SCOPE(small, 1, "round number=%d", i);
        flyrec_log(opened, i % 4, "%s %d %f", "text", i, 0.5);
        flyrec_data(small, 1, format, sizeof format);
        flyrec_counter(host, 1, "rounds", i);
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        flyrec_log(host, 1, format, i);
        flyrec_channel_set_level(opened, 2 + i % 2);
    }
    flyrec_channel_close(opened);
    return NULL;
}

/* For ThreadSanitizer: threads that race for every first use, and take over each other's rings. */
static void races(void)
{
    for (int round = 0; round < 30; round++) {
        pthread_t threads[4];

        for (long i = 0; i < 4; i++)
            REQUIRE(pthread_create(&threads[i], NULL, use_everything, (void *)i) == 0);
        for (long i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
}

const struct scenario scenarios[] = {
    {"signals", signals},
    {"small_stack", small_stack},
    {"closes_descriptors", closes_descriptors},
    {"live_threads", live_threads},
    {"short_threads", short_threads},
    {"signalled_threads", signalled_threads},
    {"jumps", jumps},
    {"races", races},
    {NULL},
};
