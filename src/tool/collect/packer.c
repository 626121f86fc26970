// SPDX-License-Identifier: MIT
#include "tool/collect/packer.h"

#include "shared/base/signals.h"
#include "tool/collect/pack/matcher.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 1
#define FIRST_TRIAL 8         /* a stream with fewer chunks is compressed by zstd alone */
#define TRIAL_INTERVAL 64     /* in chunks */
#define BUDGET_PERCENT 150    /* of zstd's size */
#define LEAST_MATCHED_PAGES 4 /* fewer do not pay for the matcher's tables */
#define CHUNKS_PER_THREAD 2   /* a thread is not worth starting for fewer */

struct packer_thread {
    struct packer *packer;
    struct compressors *compressors;
    size_t count;
    size_t *next; /* the index of the next chunk that no thread has taken */
    uint64_t page_budget;
    pthread_t thread;
    bool missed_budget, failed;
};

static bool pack_with_zstd(struct compressors *compressors, struct span plain, struct text *packed)
{
    size_t bound = ZSTD_compressBound(plain.size);

    if (!compressors->zstd && !(compressors->zstd = ZSTD_createCCtx()))
        return false;
    ZSTD_CCtx_setParameter(compressors->zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(compressors->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    packed->length = 0;

    size_t size = ZSTD_compress2(compressors->zstd, text_extend(packed, bound), bound, plain.data,
                                 plain.size);

    packed->length = ZSTD_isError(size) ? 0 : size;
    return packed->length;
}

/* False if the result would be over the budget. */
static bool pack_with_matcher(struct compressors *compressors, struct span plain,
                              uint64_t page_budget, struct text *packed)
{
    size_t pages = plain.size / PAGE_BYTES;

    if (!compressors->block && !(compressors->block = zstd_block_create()))
        return false;

    struct span frame = matcher_compress(compressors->block, plain.data, pages);

    if (!frame.size || frame.size > pages * page_budget)
        return false;
    packed->length = 0;
    text_add_bytes(packed, frame.data, frame.size);
    return true;
}

static bool suits_matcher(struct span plain)
{
    return plain.size >= LEAST_MATCHED_PAGES * PAGE_BYTES;
}

static void *work(void *argument)
{
    struct packer_thread *worker = argument;
    struct packer *packer = worker->packer;

    /* Relaxed: the start and the join of the thread order the rest. */
    for (size_t i; (i = __atomic_fetch_add(worker->next, 1, __ATOMIC_RELAXED)) < worker->count;) {
        struct span plain = packer->plain[i];
        bool tries = worker->page_budget && suits_matcher(plain);

        if (tries &&
            pack_with_matcher(worker->compressors, plain, worker->page_budget, &packer->packed[i]))
            continue;
        worker->missed_budget |= tries;
        worker->failed |= !pack_with_zstd(worker->compressors, plain, &packer->packed[i]);
    }
    return NULL;
}

static size_t threads_for(size_t chunks)
{
    size_t wanted = min_u64(chunks / CHUNKS_PER_THREAD, PACKER_THREADS);
    cpu_set_t allowed;

    if (wanted > 1 && sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        wanted = min_u64(wanted, (uint64_t)CPU_COUNT(&allowed));
    return wanted;
}

/* Helper threads block signals, which must wake the main thread. */
static bool start(struct packer_thread *worker)
{
    sigset_t before;

    signals_block(&before);

    bool started = pthread_create(&worker->thread, NULL, work, worker) == 0;

    signals_restore(&before);
    return started;
}

/* Compresses the first chunk both ways, to set the budget. False without memory. */
static bool hold_trial(struct packer *packer, struct packing *packing)
{
    struct span plain = packer->plain[0];

    if (!pack_with_zstd(packer->compressors, plain, packer->packed))
        return false;

    uint64_t budget = packer->packed->length * BUDGET_PERCENT / 100 / (plain.size / PAGE_BYTES);

    packing->page_budget =
        pack_with_matcher(packer->compressors, plain, budget, packer->packed) ? budget : 0;
    /* After a miss, the next trial comes sooner, since one odd chunk may have caused it. */
    packing->next_trial =
        packing->chunks + (packing->page_budget ? TRIAL_INTERVAL : TRIAL_INTERVAL / 4);
    return true;
}

bool packer_run(struct packer *packer, struct packing *packing, size_t count)
{
    struct packer_thread workers[PACKER_THREADS];
    bool hurries = packer->must_keep_up && count == PACKER_CHUNKS;
    bool is_trial = count && !hurries && suits_matcher(packer->plain[0]) &&
                    packing->chunks >= max_u64(packing->next_trial, FIRST_TRIAL);
    size_t next = is_trial, wanted = threads_for(count - next), running = 1;
    bool failed = is_trial && !hold_trial(packer, packing);

    for (size_t i = 0; i < PACKER_THREADS; i++)
        workers[i] =
            (struct packer_thread){.packer = packer,
                                   .compressors = &packer->compressors[i],
                                   .count = count,
                                   .next = &next,
                                   .page_budget = hurries ? PAGE_BYTES : packing->page_budget};
    while (running < wanted && start(&workers[running]))
        running++;
    work(&workers[0]);
    for (size_t i = 0; i < running; i++) {
        if (i)
            pthread_join(workers[i].thread, NULL);
        failed |= workers[i].failed;
        if (workers[i].missed_budget)
            packing->next_trial = 0;
    }
    packing->chunks += count;
    return !failed;
}

void packer_free(struct packer *packer)
{
    for (size_t i = 0; i < PACKER_CHUNKS; i++)
        text_free(&packer->packed[i]);
    for (size_t i = 0; i < PACKER_THREADS; i++) {
        ZSTD_freeCCtx(packer->compressors[i].zstd);
        free(packer->compressors[i].block);
    }
}
