// SPDX-License-Identifier: MIT
#include "tool/output/cuts.h"

#include "tool/output/width.h"
#include "util/alloc.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define DOTS "..."
#define DOTS_WIDTH (sizeof DOTS - 1)

/* The cells that look alike without their middles. */
struct lookalikes {
    const char *first;
    size_t common; /* the bytes that all begin with; SIZE_MAX while they are all equal */
    size_t numbered;
};

/* The end gets more room, since it has a kernel's arguments and tag, or a site's file and line. */
static void cut_middle(struct text *out, const char *cell, size_t width)
{
    size_t length = strlen(cell), room = width - DOTS_WIDTH;
    size_t start = width_take_start(cell, length, room / 3);
    size_t end = width_take_end(cell, length, room - width_of(cell, start));

    out->length = 0;
    text_add_bytes(out, cell, start);
    text_add(out, DOTS);
    text_add(out, cell + length - end);
}

/* Keeps the cell's start, and what follows the start of the word that has the offset `place`. */
static void cut_around(struct text *out, const char *cell, size_t width, size_t place)
{
    size_t length = strlen(cell), start = width_take_start(cell, length, width / 3);

    for (size_t back = width / 6; back && place && isalnum((unsigned char)cell[place - 1]); back--)
        place--;
    while (place && (cell[place] & 0xc0) == 0x80)
        place--;
    out->length = 0;
    if (place > start) {
        text_add_bytes(out, cell, start);
        text_add(out, DOTS);
        cell += place;
        length -= place;
    }

    size_t room = width - width_of(out->data, out->length);
    bool fits = width_of(cell, length) <= room;

    text_add_bytes(out, cell, fits ? length : width_take_start(cell, length, room - DOTS_WIDTH));
    text_add(out, fits ? "" : DOTS);
}

static void add_number(struct text *cut, size_t width, size_t number)
{
    char mark[32];
    size_t length = (size_t)snprintf(mark, sizeof mark, DOTS "~%zu", number);

    cut->length = width_take_start(cut->data, cut->length, width - min_u64(length, width));
    text_add(cut, mark);
}

static struct lookalikes *join_lookalikes(struct string_map *groups, struct text *cut,
                                          const char *cell, size_t width)
{
    cut_middle(cut, cell, width);

    struct lookalikes *group = string_map_get(groups, text_string(cut));
    size_t common = 0;

    if (!group) {
        string_map_set(groups, text_string(cut), group = xzalloc(sizeof *group));
        *group = (struct lookalikes){.first = cell, .common = SIZE_MAX, .numbered = 1};
    }
    while (cell[common] && cell[common] == group->first[common])
        common++;
    if (cell[common] != group->first[common])
        group->common = min_u64(group->common, common);
    return group;
}

void cuts_make(struct cuts *cuts, const char *const *cells, size_t count, size_t stride,
               size_t width)
{
    struct lookalikes **group_of = xzalloc(count * sizeof *group_of);
    struct string_map groups = {0}, shown = {0};
    struct text cut = {0};

    for (size_t i = 0; i < count; i++) {
        const char *cell = cells[i * stride];

        if (width_of(cell, strlen(cell)) > width)
            group_of[i] = join_lookalikes(&groups, &cut, cell, width);
        else
            string_map_set(&shown, cell, cuts);
    }
    for (size_t i = 0; i < count; i++) {
        const char *cell = cells[i * stride];

        if (!group_of[i] || string_map_get(&cuts->by_cell, cell))
            continue;
        if (group_of[i]->common == SIZE_MAX)
            cut_middle(&cut, cell, width);
        else
            cut_around(&cut, cell, width, group_of[i]->common);
        while (string_map_get(&shown, text_string(&cut)))
            add_number(&cut, width, ++group_of[i]->numbered);
        string_map_set(&shown, text_string(&cut), cuts);
        string_map_set(&cuts->by_cell, cell, xstrdup(text_string(&cut)));
    }
    string_map_free(&groups, free);
    string_map_free(&shown, NULL);
    text_free(&cut);
    free(group_of);
}

const char *cuts_get(const struct cuts *cuts, const char *cell)
{
    const char *cut = cuts->by_cell.count ? string_map_get(&cuts->by_cell, cell) : NULL;

    return cut ? cut : cell;
}

void cuts_free(struct cuts *cuts)
{
    string_map_free(&cuts->by_cell, free);
}
