// SPDX-License-Identifier: MIT
/* Preloaded, it prints the pid and holds the program until the pipe "gate" is opened. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void wait_at_gate(void)
{
    if (access("gate", F_OK) != 0)
        return;
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    close(open("gate", O_RDONLY));
    unlink("gate");
}
