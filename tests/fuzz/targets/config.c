// SPDX-License-Identifier: MIT
/* The file of --config-file. */
#include "fuzz.h"

#include "tool/run/config.h"

static void run(struct span input)
{
    struct text lines = {0};
    struct config config;
    struct error error = {""};

    put_file("config.json", input);
    if (config_load(&config, "config.json", &error)) {
        REQUIRE(!config.trace_cap || config.trace_cap >= MIN_TRACE_CAP);
        REQUIRE(!config.log_cap || config.log_cap >= MIN_LOG_CAP);
        config_describe(&config, &lines);
    } else {
        REQUIRE(error.message[0]);
    }
    text_free(&lines);
}

const struct fuzz_target config_target = {"config", run};
