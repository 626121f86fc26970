// SPDX-License-Identifier: MIT
/*
 * Commands on columns of data, with the names, constants and layouts of Oracle's libdax.
 * README.md says what is left out.
 *
 * Data is unsigned and big-endian, and bits are packed from the top of each byte. A context and its
 * queues belong to the thread that made them: any other gets DAX_ETHREAD. A null pointer, and an
 * argument that breaks a rule given here, get DAX_EINVAL.
 */
#ifndef DAX_H
#define DAX_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

typedef enum {
    DAX_SUCCESS = 0,
    DAX_EINTERNAL = -1,
    DAX_EINVAL = -2,
    DAX_EPARSE = -3,    /* an element has a value that the command cannot take */
    DAX_EDATAFMT = -4,  /* a vector's format is not supported */
    DAX_EOVERFLOW = -5, /* the output has more elements than the destination */
    DAX_ENOMEM = -6,
    DAX_EADI = -7,
    DAX_ETHREAD = -8,
    DAX_EBUSY = -9,
    DAX_ENOACCESS = -10,
    DAX_EBADVER = -11,
    DAX_ENODEV = -12,
    DAX_ECANCEL = -13,
    DAX_EQEMPTY = -14,
    DAX_EQFULL = -15,
    DAX_ESERIAL = -16,
    DAX_ENOMATCH = -17,
    DAX_EZIP = -18,
    DAX_EPIPE = -19
} dax_status_t;

/* Contexts */

typedef struct dax_context dax_context_t;

#define DAX_ALLOC 0x1   /* take memory from the functions in dax_init_options_t */
#define DAX_EMULATE 0x2 /* do without the engine; so does DAX_EMULATE=1 in the environment */

typedef struct {
    void *(*alloc_func)(size_t size, void *cb_data);
    void (*free_func)(void *ptr, size_t size, void *cb_data);
    void *cb_data;
} dax_init_options_t;

/* The versions are 1.0, 1.1, 2.0 and 2.1. `args` is read only with DAX_ALLOC. */
dax_status_t dax_thread_init(unsigned major, unsigned minor, uint64_t options,
                             dax_init_options_t *args, dax_context_t **ctx);

/* It destroys the queues that are left. */
dax_status_t dax_thread_fini(dax_context_t *ctx);

/* The context's major version. */
dax_status_t dax_version(dax_context_t *ctx, uint32_t *version);

/* A context starts with those that DAX_DEBUG_OPTIONS names, as in "perf,sync". */
#define DAX_DEBUG_OFF 0x0
#define DAX_DEBUG_ARG 0x1   /* no effect: arguments are always checked */
#define DAX_DEBUG_EXTRA 0x2 /* no effect: so is data */
#define DAX_DEBUG_SYNC 0x4  /* a post returns only when its command has ended */
#define DAX_DEBUG_PERF 0x8  /* the probes get cycles and frequency */
#define DAX_DEBUG_ALL 0x10

dax_status_t dax_set_debug(dax_context_t *ctx, uint64_t options);

/* Those of formats and features that are left out are 0. Lengths are in elements. */
typedef struct {
    unsigned ones_saturates, max_elem_bits, max_elem_bytes, max_log_elem_bytes, max_var_elem_bytes;
    unsigned max_rle_elem_bits, max_width_elem_bits, max_scan_value_bytes, dst_align, dst_pad;
    unsigned trans_bitmap_align, zip_align, large_elem_align, zip_constrained, zip_native;
    unsigned max_native_bitmap, max_zip_symbols;
    uint64_t max_src_len, max_dst_len, debug_options, log_options;
    unsigned max_zip_contig, trans_bitmap_align_best, zip_align_best, pipe;
} dax_props_t;

dax_status_t dax_get_props(dax_context_t *ctx, dax_props_t *props);

/* What hardware would fix; libdax has no such calls. They change counters, and never results. */
typedef struct {
    uint64_t page_size;    /* a power of two, from 64 bytes to 256 MiB; at first 8 KiB */
    uint64_t max_elements; /* that the engine takes at once, from 1 to 2^20; at first 32,768 */
    uint64_t slots;        /* in the engine's queue, from 1 to 64; at first 4 */
} dax_limits_t;

dax_status_t dax_get_limits(dax_context_t *ctx, dax_limits_t *limits);

/* It waits for the posted commands to end. */
dax_status_t dax_set_limits(dax_context_t *ctx, const dax_limits_t *limits);

/* Data */

#define DAX_BYTES 0x0
#define DAX_FIXED 0x0
#define DAX_BITS 0x1
/*
 * For the source of a scan, translate or extract: `elements` counts runs, and each value of `data`
 * is repeated as often as the same element of `aux_data` says. A count of 0 gives DAX_EPARSE.
 */
#define DAX_RLE 0x4
#define DAX_ADD_ONE 0x10 /* with DAX_RLE: add 1 to each count */
/* These two get DAX_EDATAFMT, as do the last two anywhere else. */
#define DAX_VAR 0x2
#define DAX_ZIP 0x8

typedef struct dax_zip dax_zip_t;

typedef struct {
    uint64_t format;
    uint64_t elements; /* of a destination: how many it has room for */
    void *data;
    uint32_t elem_width; /* 1 to 16 bytes; or 1 to 16 bits, and to 24 in version 2 */
    uint8_t offset;      /* with DAX_BITS, the first element begins after 0 to 7 bits */
    /* With DAX_RLE, the counts: of 1, 2, 4 or 8 bits each, beginning after 0 to 7 bits. */
    uint8_t aux_offset;
    uint16_t aux_width;
    void *aux_data;
    /* The rest serve DAX_ZIP, and are ignored. */
    dax_zip_t *codec;
    uint64_t codewords;
} dax_vec_t;

/* The bytes to allocate for a destination. */
#define DAX_OUTPUT_SIZE(elements, bits) (((uint64_t)(elements) * (bits) + 511) / 512 * 64 + 64)

typedef struct {
    uint32_t format;
    uint32_t elem_width;
    uint64_t dword[3]; /* the most significant first; dword[0] is 0 */
} dax_int_t;

/* From 1 to 16 big-endian bytes. */
dax_status_t dax_int_create(dax_context_t *ctx, void *buf, size_t len, dax_int_t *val);

typedef enum {
    DAX_EQ = 0,
    DAX_GE = 1,
    DAX_NE = 2,
    DAX_LT = 3,
    DAX_LE = 5,
    DAX_GT = 7,
    /* For ranges: the element against the lower value, then against the upper. */
    DAX_EQ_OR_EQ = 16,
    DAX_GE_AND_LE = 17,
    DAX_NE_AND_NE = 18,
    DAX_LT_OR_GT = 19,
    DAX_GE_AND_LT = 21,
    DAX_LT_OR_GE = 23,
    DAX_GT_AND_LE = 25,
    DAX_LE_OR_GT = 27,
    DAX_GT_AND_LT = 29,
    DAX_LE_OR_GE = 31
} dax_compare_t;

/* Commands. A destination vector is aligned to 64 bytes, has offset 0, and overlaps no input. */

#define DAX_ONES_INDEX 0x1  /* in place of bits, the positions of the ones, in 2 or 4 bytes each */
#define DAX_CACHE_DST 0x2   /* a hint, which is ignored */
#define DAX_PAD_RIGHT 0x4   /* widen an element with zero bytes after it, not before */
#define DAX_INVERT 0x8      /* flip each bit of the output */
#define DAX_INVERT_SRC 0x10 /* flip each bit of src2 first */
#define DAX_NOWAIT 0x20     /* return DAX_EBUSY if the engine's queue is full */
#define DAX_COND 0x40   /* a post: end with DAX_ESERIAL if the queue's last SERIAL command failed */
#define DAX_SERIAL 0x80 /* a post: later COND commands depend on this one */
/* These three get DAX_EINVAL. */
#define DAX_PIPE_SRC 0x100
#define DAX_PIPE_AUX 0x200
#define DAX_PIPE_MASK 0x500

typedef struct {
    dax_status_t status;
    uint32_t reserved;
    uint64_t count; /* 0 on failure */
} dax_result_t;

/* The next six make a bit for each element, count the ones, and take ONES_INDEX and INVERT. */

dax_result_t dax_scan_value(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                            dax_compare_t op, dax_int_t *val);
dax_result_t dax_scan_range(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                            dax_compare_t op, dax_int_t *lower, dax_int_t *upper);

/*
 * Looks each element, of up to 24 bits, up in a vector of bits that is aligned like a destination.
 * An element that is past its end, or needs more than val_width bits, gives DAX_EPARSE.
 */
dax_result_t dax_translate(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                           dax_vec_t *bitmap, unsigned val_width);

/* On two vectors of bits, of one length. They also take INVERT_SRC. */
dax_result_t dax_and(dax_context_t *ctx, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                     dax_vec_t *dst);
dax_result_t dax_or(dax_context_t *ctx, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                    dax_vec_t *dst);
dax_result_t dax_xor(dax_context_t *ctx, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                     dax_vec_t *dst);

/*
 * Extract rounds each element up to whole bytes, then pads it, or drops its low bytes, to make 1,
 * 2, 4, 8 or 16. Select does so for those whose bit in the mask is 1; the mask is no shorter than
 * the source. Both count the elements written, and take PAD_RIGHT.
 */
dax_result_t dax_extract(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst);
dax_result_t dax_select(dax_context_t *ctx, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                        dax_vec_t *mask);

/* At any alignment; the result's count is 0. Fill repeats the low 1, 2, 4 or 8 bytes of `val`. */
dax_result_t dax_copy(dax_context_t *ctx, uint64_t flags, void *src, void *dst, size_t count);
dax_result_t dax_fill(dax_context_t *ctx, uint64_t flags, uint64_t val, void *dst, uint64_t count,
                      unsigned val_width);

/* Queues. A context's commands run in the order in which it was given them. */

typedef struct dax_queue dax_queue_t;

typedef struct {
    dax_status_t status;
    uint32_t reserved;
    uint64_t count;
    void *udata;
} dax_poll_t;

/* With `qlen` commands posted and not yet polled, another gets DAX_EQFULL. */
dax_status_t dax_queue_create(dax_context_t *ctx, int qlen, dax_queue_t **queue);

/* It cancels what has not begun, and waits for what has. */
dax_status_t dax_queue_destroy(dax_queue_t *queue);

/*
 * Takes the oldest results, and returns how many, or a status: DAX_EQEMPTY if nothing is posted.
 * It waits for `nres` of them, or for all if fewer are posted, for up to `timeout` nanoseconds;
 * without limit if that is negative.
 */
int dax_poll(dax_queue_t *queue, dax_poll_t res[], int nres, int64_t timeout);

/*
 * Commands that have not begun end with DAX_ECANCEL; all are still to be polled.
 * DAX_ENOMATCH says that none in the queue has that udata.
 */
dax_status_t dax_cancel(dax_queue_t *queue, void *udata);
dax_status_t dax_cancel_all(dax_queue_t *queue);

/* The structs are copied at once; the data is in use until the result is polled. */
dax_status_t dax_scan_value_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                 dax_compare_t op, dax_int_t *val, void *udata);
dax_status_t dax_scan_range_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                 dax_compare_t op, dax_int_t *lower, dax_int_t *upper, void *udata);
dax_status_t dax_translate_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                                dax_vec_t *bitmap, unsigned val_width, void *udata);
dax_status_t dax_and_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                          dax_vec_t *dst, void *udata);
dax_status_t dax_or_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                         dax_vec_t *dst, void *udata);
dax_status_t dax_xor_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src1, dax_vec_t *src2,
                          dax_vec_t *dst, void *udata);
dax_status_t dax_extract_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                              void *udata);
dax_status_t dax_select_post(dax_queue_t *queue, uint64_t flags, dax_vec_t *src, dax_vec_t *dst,
                             dax_vec_t *mask, void *udata);
dax_status_t dax_copy_post(dax_queue_t *queue, uint64_t flags, void *src, void *dst, size_t count,
                           void *udata);
dax_status_t dax_fill_post(dax_queue_t *queue, uint64_t flags, uint64_t val, void *dst,
                           uint64_t count, unsigned val_width, void *udata);

/* What the probes dax__execute and dax__poll get: a filter word, a request, a result and events. */

#define DAX_DFILTER_MAJOR(filter) ((filter) >> 24 & 0xff)
#define DAX_DFILTER_MINOR(filter) ((filter) >> 16 & 0xff)
#define DAX_DFILTER_CMD(filter) (0xffff & (filter))

typedef enum {
    DAX_CMD_SCAN_VALUE,
    DAX_CMD_SCAN_RANGE,
    DAX_CMD_TRANSLATE,
    DAX_CMD_SELECT,
    DAX_CMD_EXTRACT,
    DAX_CMD_COPY,
    DAX_CMD_FILL,
    DAX_CMD_AND,
    DAX_CMD_OR,
    DAX_CMD_XOR
} dax_cmd_t;

/* A call's arguments. The vectors that it does not have are zero. */
typedef struct {
    uint8_t major, minor;
    dax_cmd_t cmd;
    dax_context_t *ctx;
    dax_queue_t *queue; /* null if the call is synchronous */
    uint64_t flags;
    dax_vec_t src, src2, dst;
    void *udata;
    union {
        struct {
            dax_compare_t op;
            dax_int_t val;
        } scan_value;
        struct {
            dax_compare_t op;
            dax_int_t lower, upper;
        } scan_range;
        struct {
            dax_vec_t bitmap;
            size_t val_width;
        } translate;
        struct {
            dax_vec_t mask;
        } select;
        struct {
            void *src, *dst;
            size_t count;
        } copy;
        struct {
            uint64_t val;
            void *dst;
            size_t count;
            unsigned val_width;
        } fill;
    } arg;
} dax_request_t;

/* README.md gives each counter's rule. What is not measured has all its bits set. */
typedef struct {
    uint64_t frequency, cycles;
    unsigned page, emulate, nomap, copy, retry, split, unzip;
} dax_perf_event_t;

/* Scripts read these by offset. */
#ifdef __LP64__
#define DAX_AT_(type, member, offset) _Static_assert(offsetof(type, member) == (offset), #member)
#define DAX_SIZE_(type, size) _Static_assert(sizeof(type) == (size), #type)
DAX_SIZE_(dax_vec_t, 56);
DAX_AT_(dax_vec_t, elements, 8);
DAX_AT_(dax_vec_t, data, 16);
DAX_AT_(dax_vec_t, elem_width, 24);
DAX_AT_(dax_vec_t, offset, 28);
DAX_SIZE_(dax_int_t, 32);
DAX_AT_(dax_int_t, dword, 8);
DAX_SIZE_(dax_result_t, 16);
DAX_AT_(dax_result_t, count, 8);
DAX_SIZE_(dax_poll_t, 24);
DAX_AT_(dax_poll_t, udata, 16);
DAX_SIZE_(dax_request_t, 280);
DAX_AT_(dax_request_t, cmd, 4);
DAX_AT_(dax_request_t, ctx, 8);
DAX_AT_(dax_request_t, queue, 16);
DAX_AT_(dax_request_t, flags, 24);
DAX_AT_(dax_request_t, src, 32);
DAX_AT_(dax_request_t, src2, 88);
DAX_AT_(dax_request_t, dst, 144);
DAX_AT_(dax_request_t, udata, 200);
DAX_AT_(dax_request_t, arg, 208);
DAX_AT_(dax_request_t, arg.copy.count, 224);
DAX_AT_(dax_request_t, arg.fill.count, 224);
DAX_SIZE_(dax_perf_event_t, 48);
DAX_AT_(dax_perf_event_t, page, 16);
DAX_AT_(dax_perf_event_t, unzip, 40);
#undef DAX_AT_
#undef DAX_SIZE_
#endif

#pragma GCC visibility pop

#endif
