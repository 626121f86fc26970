// SPDX-License-Identifier: MIT
/* The main() of lib/flyrec-runner. tool/cases/replay/runner.h says why it is a second program. */
#include "tool/cases/replay/backend.h"
#include "tool/cases/replay/runner.h"
#include "tool/cli/commands.h"
#include "tool/options/parse.h"
#include "util/io.h"

#include <unistd.h>

static _Noreturn void list_devices(void)
{
    struct text list = {0};
    int out = dup(STDOUT_FILENO);

    /* What a driver prints is not part of the list. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    devices_list(&list);
    /* Some drivers crash in their destructors. */
    _exit(!write_all(out, list.data, list.length));
}

int main(int argc, char **argv)
{
    occupy_closed_descriptors();
    if (argc == 2 && strcmp(argv[1], RUNNER_LIST_DEVICES) == 0)
        list_devices();
    if (argc > 2 && strcmp(argv[1], replay_command.name) == 0)
        return command_run(&replay_command, argv + 1);
    return bad_input(RUNNER_NAME " is started by flyrec replay and flyrec doctor; use those");
}
