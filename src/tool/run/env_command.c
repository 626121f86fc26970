// SPDX-License-Identifier: MIT
#include "tool/host/environment.h"
#include "tool/options/common_options.h"
#include "tool/output/json.h"
#include "tool/output/terminal.h"

#include <stdlib.h>

struct env_options {
    struct invocation invocation;
    bool export;
};

// clang-format off
static const struct option_row env_options[] = {
    {"export", FLAG_IN(struct env_options, export), .help = "begin each line with export, for eval"},
    {0}};
// clang-format on

/* Globs and "!" stay unquoted, since `env $(flyrec env)` would take quotes literally. */
static void add_value(struct text *out, const char *value)
{
    if (strpbrk(value, " \t\"'\\$`;&|<>(){}~#"))
        text_add_shell_word(out, value);
    else
        text_add(out, value);
}

static int run(void *given)
{
    struct env_options *options = given;
    const char *directory = getenv("FLYREC_DIR");
    struct environment environment;
    struct screen screen;
    struct error error;

    if (!environment_build(&environment, &options->invocation.settings, &error))
        return bad_input("%s", error.message);
    if (directory && *directory)
        environment_add(&environment, "FLYREC_DIR", directory);
    screen_open(&screen, &options->invocation);

    struct text *out = &screen.printer.text;

    text_add(out, options->invocation.json ? "{" : "");
    for (size_t i = 0; i < environment.count; i++) {
        char *value = environment.assignments[i];
        const char *name = strsep(&value, "=");

        if (options->invocation.json) {
            json_string(out, name, value);
            continue;
        }
        text_printf(out, "%s%s=", options->export ? "export " : "", name);
        add_value(out, value);
        text_add_char(out, '\n');
    }
    text_add(out, options->invocation.json ? "}\n" : "");
    environment_free(&environment);
    return screen_close(&screen) ? 0 : EXIT_BAD_INPUT;
}

const struct command env_command = {
    .name = "env",
    .run = run,
    .options_size = sizeof(struct env_options),
    .tables = {{env_options}, RECORDING_TABLES},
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
