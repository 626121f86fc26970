// SPDX-License-Identifier: MIT
#include "util/spelling.h"

#define MAX_LENGTH 63

size_t spelling_distance(const char *word, size_t length, const char *name)
{
    size_t row[MAX_LENGTH + 1];

    length = min_u64(length, MAX_LENGTH);

    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (word[i - 1] != *name);

            diagonal = row[i];
            row[i] = min_u64(replaced, min_u64(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

void spelling_consider(struct spelling *spelling, const char *name)
{
    if (spelling->length < 3 || spelling->length > MAX_LENGTH)
        return;

    bool abbreviates = strncmp(spelling->word, name, spelling->length) == 0;
    size_t distance = abbreviates ? 1 : spelling_distance(spelling->word, spelling->length, name);

    if (distance <= 2 && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = name;
        spelling->distance = distance;
    }
}
