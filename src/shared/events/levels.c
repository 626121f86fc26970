// SPDX-License-Identifier: MIT
#include "shared/events/levels.h"

#include "shared/base/list.h"

#include <strings.h>

static const char *const names[] = {"off",     "emerg",  "alert", "crit", "err",
                                    "warning", "notice", "info",  "debug"};

bool level_parse(const char *text, int *level)
{
    static const struct {
        const char *word;
        int level;
    } others[] = {{"-1", LEVEL_OFF}, {"error", 3}, {"warn", 4}};

    text += strspn(text, " ");
    *level = *text - '0';
    if (*level >= 0 && *level <= LEVEL_MAX && !text[1])
        return true;
    for (*level = LEVEL_OFF; *level <= LEVEL_MAX; ++*level)
        if (strcasecmp(text, level_name(*level)) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        *level = others[i].level;
        if (strcasecmp(text, others[i].word) == 0)
            return true;
    }
    return false;
}

const char *level_name(int level)
{
    return level >= LEVEL_OFF && level <= LEVEL_MAX ? names[level + 1] : "?";
}

/* Cuts "CHANNEL=LEVEL" or "CHANNEL:LEVEL" down to the channel, and "LEVEL" to nothing. */
static bool split_rule(char *rule, int *level)
{
    char *separator = strchr(rule, '=') ? strchr(rule, '=') : strrchr(rule, ':');

    if (separator == rule || !level_parse(separator ? separator + 1 : rule, level))
        return false;

    char *end = separator ? separator : rule;

    while (end > rule && end[-1] == ' ')
        end--;
    *end = '\0';
    return true;
}

bool levels_check(const char *rules, struct error *error)
{
    size_t count = 0;
    int level;

    for (struct list list = {.rest = rules}; list_next(&list, ","); count++)
        if (!split_rule(list.item, &level))
            return fail(error,
                        "'%s' is not LEVEL or CHANNEL=LEVEL; a level is 0 to 7, off, or one of "
                        "emerg, alert, crit, err, warning, notice, info, debug",
                        list.item);
    return count || fail(error, "the list is empty");
}

enum level_rule levels_find(const char *rules, const char *channel, int *level)
{
    enum level_rule found = RULE_NONE;
    int given;

    for (struct list list = {.rest = rules}; list_next(&list, ",");) {
        if (!split_rule(list.item, &given))
            continue;

        bool general = !list.item[0] || strcmp(list.item, "*") == 0;

        if (general ? found == RULE_BY_NAME : !channel_matches(list.item, channel))
            continue;
        found = general ? RULE_FOR_ALL : RULE_BY_NAME;
        *level = given;
    }
    return found;
}

/* Not fnmatch, which may allocate, and would take the brackets of "queue[0]" for a set. */
bool channel_matches(const char *pattern, const char *name)
{
    const char *star = NULL, *resume = NULL;

    while (*name) {
        if (*pattern == '*') {
            star = pattern++;
            resume = name;
        } else if (*pattern == *name || *pattern == '?') {
            pattern++;
            name++;
        } else if (star) {
            pattern = star + 1;
            name = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}
