// SPDX-License-Identifier: MIT
#include "main.h"

long parameter;

int main(int argc, char **argv)
{
    setbuf(stdout, NULL);
    parameter = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (const struct scenario *scenario = scenarios; argc > 1 && scenario->name; scenario++) {
        if (strcmp(scenario->name, argv[1]) == 0) {
            scenario->run();
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return 99;
}
