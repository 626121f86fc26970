// SPDX-License-Identifier: MIT
/* Lines with the options that select, and with the settings' variables. */
#include "fuzz.h"

#include "shared/events/levels.h"
#include "shared/settings/device_points.h"
#include "shared/settings/ranks.h"
#include "shared/settings/selection.h"

#include <stdlib.h>

#define MAX_OPTIONS 8

/* Others name files. */
static bool is_selecting(const char *word)
{
    static const char *const options[] = {
        "--events=", "--kernel=", "--launch=", "--level=",       "--channel=",
        "--from=",   "--to=",     "--cpu=",    "--pid=",         "--items=",
        "--mode=",   "--type=",   "--values=", "--null-buffer=", "--transfer-type="};

    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (strncmp(word, options[i], strlen(options[i])) == 0)
            return true;
    return false;
}

static void try_options(struct span input)
{
    char *lines[MAX_OPTIONS], *words[MAX_OPTIONS + 3] = {"report", "composed-2.dat"};
    size_t count = 2;

    for (size_t i = 0; i < MAX_OPTIONS; i++)
        if (is_selecting(lines[i] = take_string(&input, '\n')))
            words[count++] = lines[i];
    if (count > 2)
        command_run(&report_command, words);
    for (size_t i = 0; i < MAX_OPTIONS; i++)
        free(lines[i]);
}

static void try_variables(struct span input)
{
    static const char kernel[] = "at::native::fill<float, std::array<char*, 1ul> >";
    char *text = take_string(&input, '\0'), written[256];
    struct settings settings;
    struct error error;
    int level;

    if (ranks_check(text, &error))
        ranks_have(text, "3");
    settings_init(&settings);
    settings_from_text(&settings, text);
    settings_to_text(&settings, written, sizeof written);
    settings_element(&settings, kernel, "x", 1, settings.transfer_type);
    settings_is_null_buffer(&settings, 1);
    selection_to_record(&settings, "clEnqueueNDRangeKernel");
    selection_has_launch(&settings, kernel, 3);
    selection_has_device(&settings, &(struct device_identity){0, "cpu", "PoCL", "0000:3b:00.0"});
    device_kinds_wanted(&settings);
    levels_find(settings.text[SETTING_LEVEL], "dma.queue", &level);
    free(text);
}

static void run(struct span input)
{
    try_options(input);
    try_variables(input);
}

const struct fuzz_target filters_target = {"filters", run};
