// SPDX-License-Identifier: MIT
#include "tool/collect/packer.h"

#include "shared/base/signals.h"

#include <pthread.h>
#include <sched.h>
#define ZSTD_STATIC_LINKING_ONLY /* for one parameter, which a library without it just refuses */
#include <zstd.h>

#define COMPRESSION_LEVEL 1
#define SKIMMING_LEVEL (-10) /* looks for matches only at every tenth byte or so */
#define FASTEST_LEVEL (-1)   /* the fastest setting: pack() also turns off Huffman codes */
#define SKIMMING_MAX_PERCENT 135
#define TRIAL_INTERVAL 16
#define CHUNKS_PER_THREAD 2 /* a thread is not worth starting for fewer */

struct packer_thread {
    struct packer *packer;
    void **compressor;
    size_t count;
    size_t *next; /* the index of the next chunk that no thread has taken */
    pthread_t thread;
    int level;
    bool failed;
};

static bool pack(void **compressor, int level, struct span plain, struct text *packed)
{
    size_t bound = ZSTD_compressBound(plain.size);

    *compressor = *compressor ? *compressor : ZSTD_createCCtx();
    if (!*compressor)
        return false;
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_compressionLevel, level);
    /* A negative level would otherwise do without Huffman codes. */
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_literalCompressionMode, level != FASTEST_LEVEL);
    packed->length = 0;

    size_t size =
        ZSTD_compress2(*compressor, text_extend(packed, bound), bound, plain.data, plain.size);

    packed->length = ZSTD_isError(size) ? 0 : size;
    return packed->length;
}

static void *work(void *argument)
{
    struct packer_thread *worker = argument;
    struct packer *packer = worker->packer;

    /* Relaxed: the start and the join of the thread order the rest. */
    for (size_t i; (i = __atomic_fetch_add(worker->next, 1, __ATOMIC_RELAXED)) < worker->count;)
        worker->failed |=
            !pack(worker->compressor, worker->level, packer->plain[i], &packer->packed[i]);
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

/*
 * Events that are mostly changing numbers have many short matches, which take half the time and
 * save little. During a backlog, a sample is sometimes compressed at both levels to detect such
 * data.
 */
static int choose_level(struct packer *packer, size_t count)
{
    struct text *thorough = &packer->packed[0], *skimmed = &packer->packed[1];

    if (count < PACKER_CHUNKS)
        return COMPRESSION_LEVEL;
    if (packer->must_keep_up)
        return FASTEST_LEVEL;
    if (packer->backlogs++ % TRIAL_INTERVAL == 0)
        packer->skimming_pays =
            pack(packer->compressors, COMPRESSION_LEVEL, packer->plain[0], thorough) &&
            pack(packer->compressors, SKIMMING_LEVEL, packer->plain[0], skimmed) &&
            skimmed->length * 100 <= thorough->length * SKIMMING_MAX_PERCENT;
    return packer->skimming_pays ? SKIMMING_LEVEL : COMPRESSION_LEVEL;
}

bool packer_run(struct packer *packer, size_t count)
{
    struct packer_thread workers[PACKER_THREADS];
    size_t wanted = threads_for(count), running = 1, next = 0;
    int level = choose_level(packer, count);

    for (size_t i = 0; i < PACKER_THREADS; i++)
        workers[i] = (struct packer_thread){.packer = packer,
                                            .compressor = &packer->compressors[i],
                                            .count = count,
                                            .next = &next,
                                            .level = level};
    while (running < wanted && start(&workers[running]))
        running++;
    work(&workers[0]);
    while (--running) {
        pthread_join(workers[running].thread, NULL);
        workers[0].failed |= workers[running].failed;
    }
    return !workers[0].failed;
}

void packer_free(struct packer *packer)
{
    for (size_t i = 0; i < PACKER_CHUNKS; i++)
        text_free(&packer->packed[i]);
    for (size_t i = 0; i < PACKER_THREADS; i++)
        ZSTD_freeCCtx(packer->compressors[i]);
}
