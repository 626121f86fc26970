// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/handles.h"

#include "inproc/tracer/cuda/context.h"
#include "inproc/tracer/objects/host_memory.h"
#include "inproc/tracer/values/digest.h"

#include <stdlib.h>

#define MAP_BYTES (CU_TENSOR_MAP_NUM_QWORDS * sizeof(uint64_t))
#define MAP_ALIGNMENT 64
#define SEARCHED_MAX_BYTES (1u << 20) /* of a transfer */

/* Some programs encode a map for each launch, so the newest of each set displaces the oldest. */
#define SETS 8192
#define WAYS 4

static bool has_textures;

/* Under the session lock. NULL until there is a map. */
static struct known_map {
    uint64_t hash;
    const void *tensor;
} (*known_maps)[WAYS];

void cuda_on_create_texture(struct call *call)
{
    if (cuda_forward(call))
        POKE(has_textures, true);
}

bool textures_exist(void)
{
    return PEEK(has_textures);
}

static void remember(const CUtensorMap *map, const void *tensor)
{
    uint64_t hash = XXH3_64bits(map, MAP_BYTES);

    session_lock();
    if (!known_maps)
        POKE(known_maps, calloc(SETS, sizeof *known_maps));
    if (known_maps) {
        struct known_map *set = known_maps[hash % SETS];
        size_t way = 0;

        while (way < WAYS - 1 && set[way].hash != hash)
            way++;
        memmove(set + 1, set, way * sizeof *set);
        set[0] = (struct known_map){.hash = hash, .tensor = tensor};
    }
    session_unlock();
}

/* All three functions begin with the same parameters. */
void cuda_on_encode_tensor_map(struct call *call)
{
    const struct cuTensorMapEncodeTiled_args *args = call->args;

    if (cuda_forward(call) && session_inspects)
        remember(args->tensorMap, args->globalAddress);
}

void cuda_on_move_tensor_map(struct call *call)
{
    const struct cuTensorMapReplaceAddress_args *args = call->args;

    if (cuda_forward(call) && session_inspects)
        remember(args->tensorMap, args->globalAddress);
}

const void *tensor_map_at(struct span bytes)
{
    if (bytes.size < MAP_BYTES || !PEEK(known_maps))
        return NULL;

    uint64_t hash = XXH3_64bits(bytes.data, MAP_BYTES);
    const void *tensor = NULL;

    session_lock();
    for (size_t way = 0; way < WAYS; way++)
        if (known_maps[hash % SETS][way].hash == hash)
            tensor = known_maps[hash % SETS][way].tensor;
    session_unlock();
    return tensor;
}

void tensor_maps_note_sent(const struct memory *memory, struct span bytes)
{
    if (!PEEK(known_maps) || bytes.size > SEARCHED_MAX_BYTES || !host_memory_is_readable(bytes))
        return;
    for (size_t at = 0; at < bytes.size; at += MAP_ALIGNMENT)
        if (tensor_map_at(
                (struct span){.data = (const char *)bytes.data + at, .size = bytes.size - at}))
            POKE(memory->whole->holds_tensor_map, true);
}
