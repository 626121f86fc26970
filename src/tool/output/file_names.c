// SPDX-License-Identifier: MIT
#include "tool/output/file_names.h"

#include "tool/host/launcher.h"
#include "util/alloc.h"
#include "util/text.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* `*form` points at the letter after a %, and is advanced to the placeholder's last character. */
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
        const char *rank = launcher_rank();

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
