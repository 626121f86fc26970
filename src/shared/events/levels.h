// SPDX-License-Identifier: MIT
/* Levels as users write them: "6", "debug", or "dma=7,irq*=off,3". */
#pragma once

#include "shared/base/basics.h"

#define LEVEL_OFF (-1)
#define LEVEL_CRIT 2
#define LEVEL_NOTICE 5
#define LEVEL_MAX 7

enum level_rule {
    RULE_NONE,
    RULE_FOR_ALL,
    RULE_BY_NAME,
};

/* A number from 0 to 7, its name, or "off". */
bool level_parse(const char *text, int *level);

/* "off", "emerg", ... "debug". */
const char *level_name(int level);

bool levels_check(const char *rules, struct error *error);

/*
 * Sets `level` if a rule covers the channel. The last rule that names the channel decides, or
 * failing that, the last rule without a name. `rules` may be NULL.
 */
enum level_rule levels_find(const char *rules, const char *channel, int *level);

/* Whether `name` is the pattern, or fits it where * stands for any text and ? for one byte. */
bool channel_matches(const char *pattern, const char *name);
