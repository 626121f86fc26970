// SPDX-License-Identifier: MIT
/*
 * A column store answers this with libdax, and checks the answer against a plain loop:
 *
 *     SELECT count(*), sum(price) FROM orders
 *     WHERE day BETWEEN 91 AND 181 AND (region = 3 OR product IN promoted) AND paid <> shipped
 *
 * Each round asks twice: with synchronous calls, then with posts.
 */
#include "dax.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define FIRST_DAY 91
#define LAST_DAY 181
#define DAYS 365
#define MAX_RUN 256 /* a count has 8 bits, and DAX_ADD_ONE */
#define REGION 3
#define PRODUCT_BITS 12
#define QUEUE_LENGTH 16
#define MAX_ROWS 100000000
#define PRICES_PER_LINE 16 /* that fill 64 bytes */

static const char usage[] =
    "usage: query [OPTION...]\n"
    "Runs a query over a table of orders with libdax, and checks the answer.\n"
    "  --rows N           in the table (100000)\n"
    "  --rounds N         how often to ask; 0 is until SIGINT or SIGTERM (1)\n"
    "  --pause MS         between rounds (0)\n"
    "  --page-size BYTES  of the engine; larger pages are crossed less often (8192)\n"
    "  --vector N         rows in each batch; the engine splits more than 32768 (all)\n"
    "  --plain            do not compress the column of days into runs\n"
    "  --help\n";

struct answer {
    uint64_t orders, worth;
};

static uint64_t rows = 100000, rounds = 1, pause_ms, page_size = 8192, batch_rows = MAX_ROWS;
static bool is_plain;
static volatile sig_atomic_t is_stopping;

static dax_context_t *context;
static dax_queue_t *queue;
static bool is_posting;
static uint64_t last_count;
static uint64_t commands; /* so far; the number is also a post's udata */

static struct {
    dax_vec_t day, region, product, paid, shipped, price, promoted;
    dax_vec_t *day_runs; /* for each batch, since runs cannot be cut at any row */
} table;

/* For one batch; and `report`, where the prices of all batches are gathered. */
static struct {
    dax_vec_t in_quarter, in_region, is_promoted, is_unsettled, either, both, wanted;
    dax_vec_t wide_prices, picked, report;
} scratch;

/* Columns */

static uint64_t bits_in(const dax_vec_t *vector)
{
    return vector->elem_width * (vector->format == DAX_BITS ? 1 : 8);
}

/* Each begins a page, and is made of small ones, so that the counters are the same in every run. */
static dax_vec_t new_vector(uint64_t format, uint32_t width, uint64_t elements)
{
    dax_vec_t vector = {format, elements, NULL, width};
    const size_t size = DAX_OUTPUT_SIZE(elements, bits_in(&vector)) + page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(1, "no memory for a column");
    madvise(memory, size, MADV_NOHUGEPAGE);
    vector.data = memory + -(uintptr_t)memory % page_size;
    return vector;
}

static dax_vec_t part_of(dax_vec_t column, uint64_t first, uint64_t count)
{
    const uint64_t bit = first * bits_in(&column);

    column.data = (uint8_t *)column.data + bit / 8;
    column.offset = bit % 8;
    column.elements = count;
    return column;
}

/* The element must still be zero. Returns the value. */
static uint64_t put(const dax_vec_t *column, uint64_t row, uint64_t value)
{
    const uint64_t end = (row + 1) * bits_in(column);
    uint8_t *bytes = column->data;

    for (uint64_t bit = row * bits_in(column); bit < end; bit++)
        bytes[bit / 8] |= (value >> (end - 1 - bit) & 1) << (7 - bit % 8);
    return value;
}

/* Stores a value below the limit, the same in every run, and returns it. */
static uint64_t invent(const dax_vec_t *column, uint64_t row, uint64_t limit)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005 + 1442695040888963407;
    return put(column, row, (state >> 33) % limit);
}

/* Orders are stored as they come, so their days make long runs. */
static uint64_t day_of(uint64_t row)
{
    return row * DAYS / rows;
}

/* Returns the right answer. */
static struct answer make_table(void)
{
    bool is_promoted[1 << PRODUCT_BITS];
    struct answer answer = {0};

    table.promoted = new_vector(DAX_BITS, 1, 1 << PRODUCT_BITS);
    table.day = new_vector(DAX_BYTES, 2, rows);
    table.region = new_vector(DAX_BITS, 4, rows);
    table.product = new_vector(DAX_BITS, PRODUCT_BITS, rows);
    table.paid = new_vector(DAX_BITS, 1, rows);
    table.shipped = new_vector(DAX_BITS, 1, rows);
    table.price = new_vector(DAX_BYTES, 3, rows);
    for (uint64_t product = 0; product < table.promoted.elements; product++)
        is_promoted[product] = invent(&table.promoted, product, 2);
    for (uint64_t row = 0; row < rows; row++) {
        const uint64_t day = put(&table.day, row, day_of(row));
        const uint64_t region = invent(&table.region, row, 12);
        const uint64_t product = invent(&table.product, row, 1 << PRODUCT_BITS);
        const uint64_t paid = invent(&table.paid, row, 2);
        const uint64_t shipped = invent(&table.shipped, row, 2);
        const uint64_t price = invent(&table.price, row, 100000);

        if (day >= FIRST_DAY && day <= LAST_DAY && (region == REGION || is_promoted[product]) &&
            paid != shipped) {
            answer.orders++;
            answer.worth += price;
        }
    }
    return answer;
}

static uint64_t whole_lines(uint64_t prices)
{
    return (prices + PRICES_PER_LINE - 1) / PRICES_PER_LINE * PRICES_PER_LINE;
}

static uint64_t batches(void)
{
    return (rows + batch_rows - 1) / batch_rows;
}

static void compress_days(void)
{
    const uint64_t most = DAYS + batches() + rows / MAX_RUN;
    const dax_vec_t days = new_vector(DAX_BYTES, 2, most), counts = new_vector(DAX_BYTES, 1, most);
    uint8_t *count = counts.data;

    if (!(table.day_runs = calloc(batches(), sizeof *table.day_runs)))
        err(1, "no memory for a column");
    for (uint64_t row = 0, runs = 0; row < rows; row++) {
        dax_vec_t *batch = &table.day_runs[row / batch_rows];

        if (row % batch_rows == 0) {
            *batch = part_of(days, runs, 0);
            batch->format |= DAX_RLE | DAX_ADD_ONE;
            batch->aux_data = count + runs;
            batch->aux_width = 8;
        }
        if (batch->elements && day_of(row) == day_of(row - 1) && count[runs - 1] < MAX_RUN - 1) {
            count[runs - 1]++;
        } else {
            put(&days, runs++, day_of(row));
            batch->elements++;
        }
    }
}

static void make_scratch(void)
{
    dax_vec_t *of_bits[] = {&scratch.in_quarter,   &scratch.in_region, &scratch.is_promoted,
                            &scratch.is_unsettled, &scratch.either,    &scratch.both,
                            &scratch.wanted};

    for (size_t i = 0; i < sizeof of_bits / sizeof *of_bits; i++)
        *of_bits[i] = new_vector(DAX_BITS, 1, batch_rows);
    scratch.wide_prices = new_vector(DAX_BYTES, 4, batch_rows);
    scratch.picked = new_vector(DAX_BYTES, 4, whole_lines(batch_rows));
    scratch.report = new_vector(DAX_BYTES, 4, batches() * whole_lines(batch_rows));
}

/* Commands */

static void require(dax_status_t status, const char *what)
{
    if (status != DAX_SUCCESS)
        errx(1, "%s failed with status %d", what, status);
}

static void accept_result(dax_result_t result, const char *what)
{
    require(result.status, what);
    last_count = result.count;
}

/* Calls the command, or posts it to run if all before it succeed. */
#define RUN(command, ...)                                                                       \
    (commands++, is_posting ? require(command##_post(queue, DAX_SERIAL | DAX_COND, __VA_ARGS__, \
                                                     (void *)(uintptr_t)commands),              \
                                      #command)                                                 \
                            : accept_result(command(context, 0, __VA_ARGS__), #command))

/* Returns the last command's count. */
static uint64_t finish(void)
{
    dax_poll_t results[QUEUE_LENGTH];
    const int count = is_posting ? dax_poll(queue, results, QUEUE_LENGTH, -1) : 0;

    require(count < 0 ? count : DAX_SUCCESS, "dax_poll");
    for (int i = 0; i < count; i++)
        accept_result((dax_result_t){results[i].status, 0, results[i].count}, "a posted command");
    return last_count;
}

static dax_int_t constant(uint16_t number)
{
    uint16_t big_endian = htobe16(number);
    dax_int_t value;

    require(dax_int_create(context, &big_endian, sizeof big_endian, &value), "dax_int_create");
    return value;
}

/* Leaves the prices of the matching rows in `picked`, with zeros after them. Returns how many. */
static uint64_t pick_prices(uint64_t first, uint64_t count)
{
    dax_int_t first_day = constant(FIRST_DAY), last_day = constant(LAST_DAY);
    dax_int_t region = constant(REGION);

#define COLUMN(name) ((dax_vec_t[]){part_of(table.name, first, count)})
#define SCRATCH(name) ((dax_vec_t[]){part_of(scratch.name, 0, count)})
    RUN(dax_fill, 0, scratch.picked.data, whole_lines(count), sizeof(uint32_t));
    RUN(dax_scan_range, is_plain ? COLUMN(day) : &table.day_runs[first / batch_rows],
        SCRATCH(in_quarter), DAX_GE_AND_LE, &first_day, &last_day);
    RUN(dax_scan_value, COLUMN(region), SCRATCH(in_region), DAX_EQ, &region);
    RUN(dax_translate, COLUMN(product), SCRATCH(is_promoted), &table.promoted, PRODUCT_BITS);
    RUN(dax_or, SCRATCH(in_region), SCRATCH(is_promoted), SCRATCH(either));
    RUN(dax_xor, COLUMN(paid), COLUMN(shipped), SCRATCH(is_unsettled));
    RUN(dax_and, SCRATCH(in_quarter), SCRATCH(either), SCRATCH(both));
    RUN(dax_and, SCRATCH(both), SCRATCH(is_unsettled), SCRATCH(wanted));
    RUN(dax_extract, COLUMN(price), SCRATCH(wide_prices));
    RUN(dax_select, SCRATCH(wide_prices), SCRATCH(picked), SCRATCH(wanted));
    return finish();
}

static struct answer ask(void)
{
    uint32_t *report = scratch.report.data;
    struct answer answer = {0};
    uint64_t length = 0;

    for (uint64_t first = 0; first < rows; first += batch_rows) {
        const uint64_t left = rows - first;
        const uint64_t orders = pick_prices(first, left < batch_rows ? left : batch_rows);

        /* Whole lines keep the next batch's copy aligned; the zeros add nothing to the sum. */
        RUN(dax_copy, scratch.picked.data, report + length, whole_lines(orders) * sizeof *report);
        finish();
        length += whole_lines(orders);
        answer.orders += orders;
    }
    for (uint64_t i = 0; i < length; i++)
        answer.worth += be32toh(report[i]);
    return answer;
}

static void ask_both_ways(struct answer right)
{
    for (int way = 0; way < 2; way++) {
        is_posting = way;

        const struct answer given = ask();

        if (given.orders != right.orders || given.worth != right.worth)
            errx(1,
                 "wrong answer: %" PRIu64 " orders worth %" PRIu64 ", not %" PRIu64
                 " worth %" PRIu64,
                 given.orders, given.worth, right.orders, right.worth);
    }
}

/* The program */

static uint64_t number_for(const char *option, uint64_t least, uint64_t most)
{
    char *end;

    errno = 0;

    const uint64_t number = strtoull(optarg, &end, 10);

    if (errno || *optarg < '0' || *optarg > '9' || *end || number < least || number > most)
        errx(2, "%s takes a number from %" PRIu64 " to %" PRIu64, option, least, most);
    return number;
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"rows", required_argument, NULL, 'n'},   {"rounds", required_argument, NULL, 'r'},
        {"pause", required_argument, NULL, 'p'},  {"page-size", required_argument, NULL, 's'},
        {"vector", required_argument, NULL, 'v'}, {"plain", no_argument, NULL, 'P'},
        {"help", no_argument, NULL, 'h'},         {0}};

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'n':
            rows = number_for("--rows", 1, MAX_ROWS);
            break;
        case 'r':
            rounds = number_for("--rounds", 0, UINT32_MAX);
            break;
        case 'p':
            pause_ms = number_for("--pause", 0, UINT32_MAX);
            break;
        case 's':
            page_size = number_for("--page-size", 64, 256 << 20);
            break;
        case 'v':
            batch_rows = number_for("--vector", 1, MAX_ROWS);
            break;
        case 'P':
            is_plain = true;
            break;
        default:
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? 0 : 2);
        }
    }
    if (optind < argc)
        errx(2, "unexpected argument '%s'; try --help", argv[optind]);
    if (page_size & (page_size - 1))
        errx(2, "--page-size takes a power of two");
    if (batch_rows > rows)
        batch_rows = rows;
}

static void stop(__attribute__((unused)) int number)
{
    is_stopping = true;
}

/* Returns false if there is to be no next round. */
static bool wait_for_next_round(uint64_t done)
{
    if (pause_ms && done != rounds && !is_stopping)
        nanosleep(&(struct timespec){pause_ms / 1000, pause_ms % 1000 * 1000000}, NULL);
    return done != rounds && !is_stopping;
}

int main(int argc, char **argv)
{
    dax_limits_t limits;
    uint64_t done = 0;

    read_options(argc, argv);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    require(dax_thread_init(1, 1, 0, NULL, &context), "dax_thread_init");
    require(dax_get_limits(context, &limits), "dax_get_limits");
    limits.page_size = page_size;
    require(dax_set_limits(context, &limits), "dax_set_limits");
    require(dax_queue_create(context, QUEUE_LENGTH, &queue), "dax_queue_create");

    const struct answer right = make_table();

    compress_days();
    make_scratch();
    do {
        ask_both_ways(right);
        if (++done == 1) {
            printf("%" PRIu64 " orders worth %" PRIu64 "\n", right.orders, right.worth);
            fflush(stdout);
        }
    } while (wait_for_next_round(done));
    printf("rounds=%" PRIu64 " batches=%" PRIu64 " commands=%" PRIu64 "\n", done, batches(),
           commands);
    require(dax_thread_fini(context), "dax_thread_fini");
    free(table.day_runs);
    return 0;
}
