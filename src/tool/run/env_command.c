// SPDX-License-Identifier: MIT
#include "tool/host/environment.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"
#include "util/io.h"

#include <stdlib.h>

/*
 * Globs and "!" need no quotes in an assignment, and `env $(flyrec env)` would take them
 * literally.
 */
static void add_value(struct text *out, const char *value)
{
    if (strpbrk(value, " \t\"'\\$`;&|<>(){}~#"))
        text_add_shell_word(out, value);
    else
        text_add(out, value);
}

static int run(struct request *request)
{
    const char *directory = getenv("FLYREC_DIR");
    struct environment environment;
    struct screen screen;
    struct error error;

    if (!environment_build(&environment, &request->settings, &error)) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    if (directory && *directory)
        environment_add(&environment, "FLYREC_DIR", directory);
    request->no_pager = true;
    screen_open(&screen, request);

    struct text *out = &screen.printer.text;

    text_add(out, request->json ? "{" : "");
    for (size_t i = 0; i < environment.count; i++) {
        char *value = environment.assignments[i];
        const char *name = strsep(&value, "=");

        if (request->json) {
            json_string(out, name, value);
            continue;
        }
        text_printf(out, "%s%s=", request->export ? "export " : "", name);
        add_value(out, value);
        text_add_char(out, '\n');
    }
    text_add(out, request->json ? "}\n" : "");
    environment_free(&environment);
    return screen_close(&screen) ? 0 : EXIT_BAD_INPUT;
}

const struct command env_command = {
    .name = "env",
    .bit = FOR_ENV,
    .run = run,
    .operands = "",
    .purpose = "print the environment that records a program without flyrec",
    .details =
        "Prints NAME=value lines, for env, a shell, gdb or a service. The program then keeps its\n"
        "latest events in an arena in shared memory, which flyrec recover turns into a trace.",
    .examples = "  env $(flyrec env --values) ./app; flyrec recover PID\n"
                "  gdb -ex \"set exec-wrapper env $(flyrec env | tr '\\n' ' ')\" ./app\n"
                "  eval \"$(flyrec env --export --kernel 'gemm*')\"\n"
                "  flyrec env > flyrec.conf                   for systemd's EnvironmentFile=\n",
};
