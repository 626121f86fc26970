// SPDX-License-Identifier: MIT
/* Makes buffers from many native stacks. For each it prints the size and the functions, innermost
 * first. */
#include "scenario.h"

#include <alloca.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define MAX_DEPTH 12
#define FRAME __attribute__((noinline))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static const char *volatile names[MAX_DEPTH + 1];
static unsigned way[MAX_DEPTH];
static size_t depth, next_size = 1;

static FRAME void allocate(void)
{
    printf("%zu allocate", next_size);
    for (size_t i = depth; i-- > 0;)
        printf(" %s", names[i]);
    puts("");
    REQUIRE(clCreateBuffer(context, 0, next_size++, NULL, NULL));
}

static void left(size_t level), right(size_t level), roomy(size_t level);
static void (*volatile const steps[])(size_t level) = {left, right, roomy};

#define GO_ON(level)                              \
    do {                                          \
        names[level] = __func__;                  \
        if ((level) + 1 == depth)                 \
            allocate();                           \
        else                                      \
            steps[way[(level) + 1]]((level) + 1); \
        STAY();                                   \
    } while (0)

/* These two have frames of one size, so only their return addresses tell stacks apart. */
static FRAME void left(size_t level)
{
    GO_ON(level);
}

static FRAME void right(size_t level)
{
    GO_ON(level);
}

static FRAME void roomy(size_t level)
{
    volatile char *room = alloca(16 * (1 + next_size % 4));

    *room = 0;
    GO_ON(level);
}

static FRAME void trees(void)
{
    unsigned seed = (unsigned)parameter;

    set_up();
    for (int i = 0; i < 1500; i++) {
        depth = 1 + rand_r(&seed) % (i % 2 ? 4 : MAX_DEPTH);
        for (size_t level = 0; level < depth; level++)
            way[level] = rand_r(&seed) % 3;
        steps[way[0]](0);
    }
}

static FRAME void in_handler(int number)
{
    (void)number;
    allocate();
    STAY();
}

static FRAME void *in_thread(void *unused)
{
    allocate();
    return unused;
}

static FRAME void in_context(void)
{
    allocate();
    STAY();
}

/* As many coroutine libraries do, it leaves bits that are no address where its caller would be. */
static FRAME void in_bare_coroutine(void)
{
    void *volatile *slot = (void **)__builtin_frame_address(0) + 1;
    void *caller = *slot;

    *slot = (void *)0x10;
    allocate();
    *slot = caller;
}

static void strange(void)
{
    static char stack[1 << 18];
    ucontext_t here, there;
    pthread_attr_t small;
    pthread_t thread;

    set_up();
    depth = 1;
    names[0] = "in_thread";
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN + 32768);
    REQUIRE(pthread_create(&thread, &small, in_thread, NULL) == 0 &&
            pthread_join(thread, NULL) == 0);
    names[0] = "in_handler";
    /* The thread raises it itself, so the handler may call anything. */
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    raise(SIGUSR1);
    names[0] = "in_context";
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, in_context, 0);
    swapcontext(&here, &there);
    names[0] = "in_bare_coroutine";
    in_bare_coroutine();
}

/* Loads the Python that $LIBPYTHON names after its first calls, and runs $SCRIPT in it. */
static void embeds(void)
{
    set_up();
    allocate();
    fflush(stdout);

    void *python = dlopen(getenv("LIBPYTHON"), RTLD_NOW | RTLD_GLOBAL);

    REQUIRE(python);
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    REQUIRE(((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(getenv("SCRIPT")) == 0);
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    next_size = 1000;
    allocate();
    STAY();
}

/* Loads, calls and unloads each library of $LIBRARIES, and prints where its function was. */
static void libraries(void)
{
    char folder[PATH_MAX];

    set_up();
    REQUIRE(getcwd(folder, sizeof folder));
    for (char *paths = getenv("LIBRARIES"), *path; (path = strsep(&paths, " "));) {
        void *library = dlopen(path, RTLD_NOW), *function = dlsym(library, "allocate");

        REQUIRE(library && function && chdir("/") == 0);
        printf("%p\n", function);
        REQUIRE(((void *(*)(cl_context, size_t))function)(context, next_size++));
        REQUIRE(dlclose(library) == 0 && chdir(folder) == 0);
    }
}

static pthread_barrier_t turn;

static int hold_lock(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    return 1;
}

static void *in_loader(void *unused)
{
    dl_iterate_phdr(hold_lock, NULL);
    return unused;
}

static void forks_in_loader(void)
{
    pthread_t thread;
    int status;

    set_up();
    REQUIRE(clReleaseMemObject(clCreateBuffer(context, 0, 2, NULL, NULL)) == CL_SUCCESS);
    pthread_barrier_init(&turn, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, in_loader, NULL) == 0);
    pthread_barrier_wait(&turn);
    if (fork() == 0) {
        allocate();
        _exit(0);
    }
    pthread_barrier_wait(&turn);
    REQUIRE(pthread_join(thread, NULL) == 0 && wait(&status) > 0 && status == 0);
}

const struct scenario scenarios[] = {{"trees", trees},
                                     {"strange", strange},
                                     {"embeds", embeds},
                                     {"libraries", libraries},
                                     {"forks_in_loader", forks_in_loader},
                                     {NULL}};
