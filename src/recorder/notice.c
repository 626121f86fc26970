// SPDX-License-Identifier: MIT
#include "recorder/notice.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define ROOM_PATIENCE_MS 100

/* A pipe that nobody reads must not kill the program. */
static void write_without_signal(const char *line, size_t length)
{
    sigset_t broken_pipe, before, pending;
    ssize_t written;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    sigpending(&pending);
    while ((written = write(STDERR_FILENO, line, length)) < 0 && errno == EINTR)
        continue;
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void notice(const char *format, ...)
{
    char line[1280] = "flyrec: ";
    size_t length = strlen(line);
    int saved_errno = errno;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
            line[length] = '?';
    line[length++] = '\n';
    /* Nor may a full one, or a terminal on hold, block it. */
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, ROOM_PATIENCE_MS) != 0)
        write_without_signal(line, length);
    errno = saved_errno;
}
