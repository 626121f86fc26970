// SPDX-License-Identifier: MIT
/* The headings under which help and manual pages list a command's options. */
#pragma once

#include "tool/options/command.h"

/* Iterates over the options of a command, topic by topic. Start it as {.command = ...}. */
struct topic_cursor {
    const struct command *command;
    const char *heading; /* of the topic that the current option begins; otherwise NULL */
    size_t topic;
    struct option_cursor option;
};

/* Moves to the next option, and returns it; NULL after the last. The common options come first. */
const struct option_row *topic_next_option(struct topic_cursor *cursor);
