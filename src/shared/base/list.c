// SPDX-License-Identifier: MIT
#include "shared/base/list.h"

bool list_next(struct list *list, const char *separators)
{
    while (list->rest && *list->rest) {
        const char *start = list->rest + strspn(list->rest, " ");
        size_t length = strcspn(start, separators);

        list->rest = start + length + (start[length] != '\0');
        while (length && start[length - 1] == ' ')
            length--;
        if (length == 0)
            continue;
        length = min_u64(length, LIST_ITEM_MAX);
        memcpy(list->item, start, length);
        list->item[length] = '\0';
        return true;
    }
    return false;
}

bool list_fits(const char *text, const char *separators)
{
    while (text && *text) {
        size_t length = strcspn(text, separators);

        if (length > LIST_ITEM_MAX)
            return false;
        text += length + (text[length] != '\0');
    }
    return true;
}

bool take_number(const char **text, uint64_t *number)
{
    const char *digit = *text;

    for (*number = 0; *digit >= '0' && *digit <= '9'; digit++)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *digit - '0', number))
            return false;

    bool found = digit != *text;

    *text = digit;
    return found;
}
