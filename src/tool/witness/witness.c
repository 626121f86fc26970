// SPDX-License-Identifier: MIT
/*
 * The program "signal-witness". It stays in the launcher's process group and reports each signal
 * that it gets; tool/run/signals.h says why. It starts with all signals blocked.
 *
 * Its standard input is a socket to the launcher, on which it sends each signal's number as a byte.
 * It answers a byte from the launcher with 0, after all signals that it had got by then. It ends
 * when the launcher does.
 */
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool report(unsigned char number)
{
    return write(STDIN_FILENO, &number, 1) == 1;
}

int main(void)
{
    struct signalfd_siginfo signal;
    sigset_t all;

    /* Whoever waits for one of the program's pipes to close must not have to wait for us. */
    closefrom(STDOUT_FILENO);
    sigfillset(&all);

    struct pollfd sources[] = {
        {.fd = STDIN_FILENO, .events = POLLIN},
        {.fd = signalfd(-1, &all, SFD_NONBLOCK), .events = POLLIN},
    };

    while (sources[1].fd >= 0 && poll(sources, 2, -1) > 0) {
        bool is_asked = sources[0].revents != 0;
        char question;

        if (is_asked && read(STDIN_FILENO, &question, 1) != 1)
            return 0;
        while (read(sources[1].fd, &signal, sizeof signal) == sizeof signal)
            if (!report((unsigned char)signal.ssi_signo))
                return 0;
        if (is_asked && !report(0))
            return 0;
    }
    return 1;
}
