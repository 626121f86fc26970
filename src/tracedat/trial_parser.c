// SPDX-License-Identifier: MIT
#include "tracedat/trial_parser.h"

#include "util/alloc.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A request is one packet: the system's name with its NUL, then the format's text. */
static __attribute__((noinline)) _Noreturn void serve(int socket, struct tep_handle *tep,
                                                      struct print_guard *guard)
{
    static char request[NAME_MAX + 1 + TRIAL_MAX_BYTES];
    char result = TRIAL_SAFE;

    /* All signals are blocked, so a fault kills the child without running the parent's handler. */
    prctl(PR_SET_DUMPABLE, 0);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (ssize_t size;
         result == TRIAL_SAFE && (size = recv(STDIN_FILENO, request, sizeof request, 0)) > 0;) {
        size_t start = strlen(request) + 1;
        struct span text = {.data = request + start, .size = (size_t)size - start};
        struct tep_event *event = NULL;

        tep_parse_format(tep, &event, text.data, text.size, request);
        if (event && event->flags & TEP_EVENT_FL_FAILED && event->print_fmt.format)
            result = TRIAL_BAD_PRINT;
        else if (event && !print_guard_add_event(guard, event, text, &(struct guarded_event){0}))
            result = TRIAL_DAMAGED;
        send(STDIN_FILENO, &result, 1, 0);
    }
    _exit(0);
}

/* Without a pool of its own, a child that ran out of memory would jump into the caller's code. */
static _Noreturn void serve_in_own_pool(int socket, struct tep_handle *tep,
                                        struct print_guard *guard)
{
    static struct alloc_pool pool;

    current_pool = &pool;
    if (setjmp(pool.on_failure) == 0)
        serve(socket, tep, guard);
    _exit(ENOMEM);
}

static bool start(struct trial_parser *parser, struct tep_handle *tep, struct print_guard *guard)
{
    sigset_t all, before;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    pid_t child = fork();

    if (child == 0)
        serve_in_own_pool(ends[1], tep, guard);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (child < 0)
        close(ends[0]);
    else
        *parser = (struct trial_parser){.child = child, .socket = ends[0]};
    return child > 0;
}

enum trial_result trial_parse(struct trial_parser *parser, struct tep_handle *tep,
                              struct print_guard *guard, const char *system, struct span text)
{
    struct iovec parts[] = {
        {.iov_base = (void *)system, .iov_len = strlen(system) + 1},
        {.iov_base = (void *)text.data, .iov_len = text.size},
    };
    struct msghdr request = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    char result = TRIAL_UNUSABLE;

    if (!parser->child && !start(parser, tep, guard))
        return TRIAL_UNUSABLE;
    if (TEMP_FAILURE_RETRY(sendmsg(parser->socket, &request, MSG_NOSIGNAL)) > 0 &&
        TEMP_FAILURE_RETRY(recv(parser->socket, &result, 1, 0)) != 1)
        result = TRIAL_DAMAGED;
    if (result == TRIAL_SAFE)
        return TRIAL_SAFE;

    int status = trial_parser_stop(parser);

    if (WIFEXITED(status) && WEXITSTATUS(status) == ENOMEM)
        out_of_memory();
    /* A sound format may divide by a macro, which libtraceevent takes for 0. */
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGFPE ? TRIAL_UNUSABLE
                                                             : (enum trial_result)result;
}

int trial_parser_stop(struct trial_parser *parser)
{
    int status = 0;

    if (!parser->child)
        return 0;
    /* close() alone would not end the child if the caller has forked since. */
    shutdown(parser->socket, SHUT_RDWR);
    close(parser->socket);
    TEMP_FAILURE_RETRY(waitpid(parser->child, &status, 0));
    parser->child = 0;
    return status;
}
