// SPDX-License-Identifier: MIT
#include "collect/output.h"

#include "util/alloc.h"
#include "util/text.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* The innermost launcher first: torchrun and mpirun both run under Slurm. */
static const struct launcher {
    const char *rank, *size;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, /* a batch script itself has a rank, but no step */
};

static const char *number_named(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value && value[strspn(value, "0123456789")] == '\0' ? value : NULL;
}

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (number_named(launchers[i].rank))
            return &launchers[i];
    return NULL;
}

const char *output_rank(void)
{
    const struct launcher *launcher = find_launcher();

    return launcher ? number_named(launcher->rank) : NULL;
}

bool output_is_one_of_many(void)
{
    const struct launcher *launcher = find_launcher();
    const char *rank = output_rank(), *size = launcher ? number_named(launcher->size) : NULL;

    return (rank && strtoull(rank, NULL, 10) > 0) || (size && strtoull(size, NULL, 10) > 1);
}

/* `*form` is at the letter behind a %, and is left at the form's last character. */
static bool expand_form(struct text *name, const char **form, pid_t pid, struct error *error)
{
    const char *close = strchr(*form, '}');
    char host[HOST_NAME_MAX + 1] = "";

    if (**form == '%') {
        text_add_char(name, '%');
    } else if (**form == 'p') {
        text_add_signed(name, pid);
    } else if (**form == 'h') {
        gethostname(host, sizeof host - 1);
        text_add(name, host);
    } else if (**form == 'r') {
        const char *rank = output_rank();

        text_add(name, rank ? rank : "0");
    } else if (strncmp(*form, "q{", 2) == 0 && close) {
        char *variable = xasprintf("%.*s", (int)(close - *form - 2), *form + 2);
        const char *value = getenv(variable);

        if (value)
            text_add(name, value);
        else
            error_set(error, "the output's name uses the variable %s, which is not set", variable);
        free(variable);
        *form = close;
        return value != NULL;
    } else {
        return fail(error, "'%%%.1s' in the output's name is none of %%p, %%h, %%r, %%q{VAR}, %%%%",
                    *form);
    }
    return true;
}

char *output_expand(const char *pattern, pid_t pid, struct error *error)
{
    struct text name = {0};

    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            text_add_char(&name, *at);
            continue;
        }
        at++;
        if (!expand_form(&name, &at, pid, error)) {
            text_free(&name);
            return NULL;
        }
    }
    text_string(&name);
    return name.data;
}
