// SPDX-License-Identifier: MIT
/*
 * `run -c` preloads this to hold a program once its libraries are loaded, since bpftrace finds
 * probes only in what a process has mapped. FLYREC_HOLD names a folder with two pipes.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOT_ATTACHED 125

__attribute__((constructor)) static void hold(void)
{
    const char *path = getenv("FLYREC_HOLD");
    int folder = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    char word;

    if (folder < 0)
        return;
    unsetenv("FLYREC_HOLD"); /* the program's children are not held */

    int pid = openat(folder, "pid", O_WRONLY | O_CLOEXEC);

    dprintf(pid, "%d\n", getpid());
    close(pid);

    int go = openat(folder, "go", O_RDONLY | O_CLOEXEC);

    if (read(go, &word, 1) != 1)
        _exit(NOT_ATTACHED);
    close(go);
    close(folder);
}
