// SPDX-License-Identifier: MIT
#include "tool/run/run_metadata.h"

#include "shared/api/api.h"
#include "shared/base/affix.h"
#include "shared/base/list.h"
#include "tool/host/launcher.h"
#include "util/credentials.h"
#include "util/io.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECRET_WORDS "TOKEN SECRET PASSW KEY CREDENTIAL AUTH"

static bool is_stored(const char *variable)
{
    size_t length = strcspn(variable, "=");
    bool is_own = starts_with(variable, "FLYREC_") || starts_with(variable, "LD_KERNEL_");

    for (size_t i = 0; i < API_COUNT; i++)
        for (struct list list = {.rest = apis[i]->variables}; list_next(&list, " ");)
            is_own |= starts_with(variable, list.item);
    for (struct list list = {.rest = SECRET_WORDS}; is_own && list_next(&list, " ");)
        is_own = !memmem(variable, length, list.item, strlen(list.item));
    return is_own && variable[length];
}

static void add_variable(struct metadata *metadata, const char *variable)
{
    int length = (int)strcspn(variable, "=");
    struct text value = {0};

    text_add_without_credentials(&value, variable + length + 1);
    metadata_add(metadata, META_ENVIRONMENT, "%.*s=%s", length, variable, text_string(&value));
    text_free(&value);
}

static uint64_t cpu_ns(int who)
{
    struct rusage usage = {0};

    getrusage(who, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static void add_end(struct metadata *metadata, const struct launch *launch)
{
    if (launch->ended) {
        metadata_add_number(metadata, WIFSIGNALED(launch->status) ? META_SIGNAL : META_EXIT_STATUS,
                            WIFSIGNALED(launch->status) ? WTERMSIG(launch->status)
                                                        : WEXITSTATUS(launch->status));
        metadata_add_number(metadata, META_PROGRAM_CPU_NS, cpu_ns(RUSAGE_CHILDREN));
    }
    metadata_add_number(metadata, META_COLLECTOR_CPU_NS, cpu_ns(RUSAGE_SELF));
    metadata_add_number(metadata, META_END_NS, clock_ns(TRACE_CLOCK));
    metadata_add_number(metadata, META_END_REALTIME_NS, clock_ns(CLOCK_REALTIME));
}

void run_metadata_add(struct metadata *metadata, const struct launch *launch,
                      const struct config *config, const char *path)
{
    char directory[PATH_MAX];
    struct utsname system;
    struct text lines = {0};

    for (char **argument = launch->argv; *argument; argument++)
        metadata_add(metadata, META_ARGUMENT, "%s", *argument);
    if (getcwd(directory, sizeof directory))
        metadata_add(metadata, META_DIRECTORY, "%s", directory);
    if (uname(&system) == 0)
        metadata_add(metadata, META_SYSTEM, "%s %s %s", system.sysname, system.release,
                     system.machine);
    launcher_add_metadata(metadata);
    if (launch->obstacle)
        metadata_add(metadata, META_OBSTACLE, "%s", launch->obstacle);
    for (char **variable = environ; *variable; variable++)
        if (is_stored(*variable))
            add_variable(metadata, *variable);
    if (path)
        metadata_add(metadata, META_CONFIG_FILE, "%s", path);
    if (config)
        config_describe(config, &lines);
    for (size_t at = 0; at < lines.length; at += strlen(lines.data + at) + 1)
        metadata_add(metadata, META_CONFIG, "%s", lines.data + at);
    text_free(&lines);
    add_end(metadata, launch);
}

void run_metadata_echo(const struct config *config, const struct settings *settings)
{
    struct text lines = {0};

    say("configuration: mode=%s", settings->critical_only ? "CRIT" : "TRACE");
    for (enum setting setting = SETTING_SUB_MODE; setting < SETTING_COUNT; setting++)
        if (settings->text[setting])
            say("configuration: %s=%s", setting_variable(setting), settings->text[setting]);
    config_describe(config, &lines);
    for (size_t at = 0; at < lines.length; at += strlen(lines.data + at) + 1)
        say("configuration: %s", lines.data + at);
    text_free(&lines);
}
