// SPDX-License-Identifier: MIT
#include "rounds.h"

#include <ftw.h>

#define MAX_WORDS 32
#define OPEN_FOLDERS 8

size_t round_limit = MAX_ROUNDS;

static double bytes_found;

static int add_size(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)path, (void)place;
    bytes_found += kind == FTW_F ? (double)status->st_size : 0;
    return 0;
}

static double size_of_trace(void)
{
    bytes_found = 0;
    nftw(trace, add_size, OPEN_FOLDERS, FTW_PHYS);
    return bytes_found;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void remove_trace(void)
{
    nftw(trace, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void append(struct series *series, double value)
{
    series->at[series->count++] = value;
}

/* Returns the new count. */
static size_t add_words(const char **words, size_t count, const char *const *more)
{
    for (; more && *more && count < MAX_WORDS; more++)
        words[count++] = *more;
    return count;
}

static void run_once(struct contender *contender, const char *const *program)
{
    const char *words[MAX_WORDS + 1] = {NULL};

    add_words(words, add_words(words, 0, contender->tool), program);
    remove_trace();

    struct outcome outcome = run_quietly(words);

    append(&contender->seconds,
           contender->times_itself ? outcome.numbers[1] / 1e9 : outcome.seconds);
    append(&contender->cpu_seconds, outcome.all_cpu_seconds);
    append(&contender->switches, outcome.switches);
    append(&contender->bytes, size_of_trace());
    for (size_t i = 0; i < MAX_NUMBERS; i++)
        append(&contender->printed[i], outcome.numbers[i]);
    if (contender->check && contender->seconds.count == 1)
        run_quietly(contender->check);
}

void run_rounds(struct contender *table, size_t count, size_t rounds)
{
    for (size_t round = 0; round < rounds && round < round_limit; round++) {
        for (size_t turn = 0; turn < count; turn++) {
            struct contender *next = &table[(round + turn) % count];

            if (!next->is_absent && (!next->most_rounds || round < next->most_rounds))
                run_once(next, next->program ? next->program : table->program);
        }
    }
    remove_trace();
}

struct series over(struct series dividend, struct series divisor)
{
    struct series result = {0};

    for (size_t i = 0; i < dividend.count && i < divisor.count; i++)
        append(&result, dividend.at[i] / divisor.at[i]);
    return result;
}

struct series minus(struct series minuend, struct series subtrahend)
{
    struct series result = {0};

    for (size_t i = 0; i < minuend.count && i < subtrahend.count; i++)
        append(&result, minuend.at[i] - subtrahend.at[i]);
    return result;
}

struct series scaled(struct series series, double factor)
{
    for (size_t i = 0; i < series.count; i++)
        series.at[i] *= factor;
    return series;
}

static double quartile(struct series series, size_t which)
{
    if (series.count == 0)
        return 0;
    sort_numbers(series.at, series.count);

    size_t quarters = (series.count - 1) * which;
    double below = series.at[quarters / 4], above = series.at[(quarters + 3) / 4];

    return below + (above - below) * (double)(quarters % 4) / 4;
}

double middle(struct series series)
{
    return quartile(series, 2);
}

void print_table(const char *title, const struct contender *table, size_t count, const char *unit,
                 double units)
{
    printf("\n%s\n  %-22s %6s %8s %7s %16s", title, "", "rounds", "seconds", "ratio", "quartiles");
    if (unit)
        printf(" %9s %9s %9s %9s  for each %s\n", "ns more", "CPU ns", "switches", "bytes", unit);
    else
        printf(" %9s %9s %9s\n", "CPU s", "switches", "MB");
    for (const struct contender *row = table; row < table + count; row++) {
        struct series ratio = over(row->seconds, table->seconds);

        if (!row->name || row->is_absent)
            continue;
        printf("  %-22s %6zu %8.3f %6.3fx %6.3f to %6.3f", row->name, ratio.count,
               middle(row->seconds), middle(ratio), quartile(ratio, 1), quartile(ratio, 3));
        if (unit)
            printf(" %9.1f %9.1f %9.4f %9.1f\n",
                   middle(minus(row->seconds, table->seconds)) * 1e9 / units,
                   middle(row->cpu_seconds) * 1e9 / units, middle(row->switches) / units,
                   middle(row->bytes) / units);
        else
            printf(" %9.2f %9.0f %9.1f\n", middle(row->cpu_seconds), middle(row->switches),
                   middle(row->bytes) / 1e6);
    }
}

void print_figure(const char *before, struct series figure, const char *after, const char *target)
{
    if (figure.count == 0)
        return;
    printf("%s %.3f%s, quartiles %.3f to %.3f", before, middle(figure), after, quartile(figure, 1),
           quartile(figure, 3));
    if (target)
        printf(" (%s)", target);
    putchar('\n');
}
