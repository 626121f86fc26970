// SPDX-License-Identifier: MIT
#include "inproc/recorder/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRITE_TIMEOUT_MS 100

static bool is_remembered, is_quiet;
static struct stat at_load; /* all zero if it was closed */

void notice_keep_quiet(void)
{
    is_quiet = true;
}

void notice_remember_stderr(void)
{
    fstat(STDERR_FILENO, &at_load);
    is_remembered = true;
}

/* True if descriptor 2 is unchanged since load, a terminal, or open for appending like a log. */
static bool is_for_messages(void)
{
    struct stat now;

    if (fstat(STDERR_FILENO, &now) != 0)
        return false;
    return !is_remembered || (now.st_dev == at_load.st_dev && now.st_ino == at_load.st_ino) ||
           isatty(STDERR_FILENO) || (fcntl(STDERR_FILENO, F_GETFL) & O_APPEND);
}

/* A full pipe, or a terminal on hold, would block the program. */
static bool has_room(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, WRITE_TIMEOUT_MS) != 0;
}

/* A pipe that nobody reads raises SIGPIPE, and a file at the limit of `ulimit -f` SIGXFSZ. */
static void write_line(const char *line, size_t length)
{
    sigset_t fatal, before, pending;
    ssize_t written;

    if (is_quiet || !is_for_messages() || !has_room())
        return;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    sigpending(&pending);
    while ((written = write(STDERR_FILENO, line, length)) < 0 && errno == EINTR)
        continue;

    int raised = written >= 0 ? 0 : errno == EPIPE ? SIGPIPE : errno == EFBIG ? SIGXFSZ : 0;

    if (raised && !sigismember(&pending, raised)) {
        sigemptyset(&fatal);
        sigaddset(&fatal, raised);
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    }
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
    write_line(line, length);
    errno = saved_errno;
}
