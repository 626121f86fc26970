// SPDX-License-Identifier: MIT
#include "tool/output/terminal.h"

#include "tool/host/executable.h"
#include "util/io.h"
#include "util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

bool terminal_wants_colour(const struct invocation *invocation, int fd)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

    if (invocation->colour && strcmp(invocation->colour, "auto") != 0)
        return strcmp(invocation->colour, "always") == 0;
    return isatty(fd) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* A shell command, or NULL for none. */
static const char *pager_command(void)
{
    const char *chosen = getenv("FLYREC_PAGER");
    struct error error;
    int status;

    if (!chosen)
        chosen = getenv("PAGER");
    if (chosen)
        return *chosen ? chosen : NULL;

    char *less = executable_find("less", &status, &error);

    chosen = less ? "less" : NULL;
    free(less);
    return chosen;
}

static void start_pager(struct screen *screen, const char *command)
{
    char *argv[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    /* For less: quit if the text fits the screen, pass colours, and do not clear the screen. */
    setenv("LESS", "FRX", 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    if (posix_spawn(&screen->pager, "/bin/sh", &actions, NULL, argv, environ) == 0) {
        screen->printer.width = printer_width(&screen->printer);
        screen->printer.fd = ends[1];
        /* flyrec must outlive the pager, or the shell gets the terminal in raw mode. */
        signal(SIGPIPE, SIG_IGN);
        signal(SIGINT, SIG_IGN);
    } else {
        screen->pager = 0;
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

void screen_open(struct screen *screen, const struct invocation *invocation)
{
    const char *pager = !invocation->no_pager && isatty(STDOUT_FILENO) ? pager_command() : NULL;

    *screen =
        (struct screen){.printer = {.fd = STDOUT_FILENO,
                                    .colour = terminal_wants_colour(invocation, STDOUT_FILENO)}};
    if (pager)
        start_pager(screen, pager);
}

bool screen_close(struct screen *screen)
{
    struct printer *printer = &screen->printer;

    printer_flush(printer);
    text_free(&printer->text);
    if (screen->pager) {
        close(printer->fd);
        waitpid(screen->pager, NULL, 0);
    }
    if (printer->problem && printer->problem != EPIPE)
        say("cannot write the output: %s", strerror(printer->problem));
    return !printer->problem || printer->problem == EPIPE;
}

static bool print_to(int fd, struct text *text)
{
    struct screen screen = {.printer = {.fd = fd, .text = *text}};

    *text = (struct text){0};
    return screen_close(&screen);
}

bool print_and_free(struct text *text)
{
    return print_to(STDOUT_FILENO, text);
}

bool print_beside(const char *output, struct text *text)
{
    return print_to(path_shares_stream(output, STDOUT_FILENO) ? STDERR_FILENO : STDOUT_FILENO,
                    text);
}
