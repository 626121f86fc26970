// SPDX-License-Identifier: MIT
/*
 * One rank of a job of four, which describes its collectives to NVTX as NCCL does, with NVIDIA's
 * headers. RANK gives its rank. Each scenario but the first makes one mistake in the third step.
 */
#include "cuda_scenario.h"

#include <nvtx3/nvToolsExtPayload.h>

#define WORLD 0xfedcba9876543210
#define PAIR 0xa0 /* of ranks 0 and 1; the next is of the other two */
#define RANKS 4

enum mistake {
    NONE,
    SKIPS,
    SKIPS_BLOCK,
    RESIZES,
    OTHER_ROOT,
    OTHER_OPERATOR,
    OTHER_CALL,
    SHORT_MESSAGE,
    NO_MESSAGE,
    SKIPS_PAIR
};

/* All schemas here describe this one struct, each with some of its members. */
struct payload {
    uint64_t comm;
    size_t bytes;
    int first, second;
};

enum schema {
    COMMUNICATOR,
    ALL_REDUCE,
    BROADCAST,
    MESSAGE,
    ALL_GATHER,
    OLD_REDUCE
};

static nvtxDomainHandle_t domain;

#define ENTRY(member, kind, text)                               \
    {                                                           \
        .type = NVTX_PAYLOAD_ENTRY_TYPE_##kind, .name = (text), \
        .offset = offsetof(struct payload, member)              \
    }
#define COMM ENTRY(comm, UINT64, "NCCL communicator ID")
#define SIZE ENTRY(bytes, SIZE, "Message size [bytes]")

static void register_schemas(const char *name)
{
    static const nvtxPayloadSchemaEntry_t entries[][3] = {
        [COMMUNICATOR] = {COMM, ENTRY(first, INT, "No. of ranks"), ENTRY(second, INT, "Rank")},
        [ALL_REDUCE] = {COMM, SIZE, ENTRY(first, INT, "Reduction operation")},
        [BROADCAST] = {COMM, SIZE, ENTRY(first, INT, "Root")},
        [MESSAGE] = {COMM, SIZE, ENTRY(first, INT, "Peer rank")},
        /* Its last entry lies past the end. */
        [ALL_GATHER] = {COMM, SIZE, {.name = "Root", .offset = sizeof(struct payload) - 1}},
        [OLD_REDUCE] = {ENTRY(bytes, SIZE, "Bytes"), ENTRY(first, INT, "Root"),
                        ENTRY(second, INT, "Reduction operation")}};

    domain = nvtxDomainCreateA(name);
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        nvtxPayloadSchemaRegister(
            domain,
            &(nvtxPayloadSchemaAttr_t){.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                    NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                    NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                                                    NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE |
                                                    NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
                                       .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                       .entries = entries[i],
                                       .numEntries = 3,
                                       .payloadStaticSize = sizeof(struct payload),
                                       .schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + i});
}

static nvtxPayloadData_t data_of(enum schema schema, const struct payload *payload)
{
    return (nvtxPayloadData_t){NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + schema, sizeof *payload,
                               payload};
}

static void push(const char *name, const nvtxPayloadData_t *data)
{
    nvtxDomainRangePushEx(
        domain,
        &(nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .payloadType = data ? NVTX_PAYLOAD_TYPE_EXT : 0, .reserved0 = 1,
                                 .payload.ullValue = (uintptr_t)data,
                                 .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                 .message.registered = nvtxDomainRegisterStringA(domain, name)});
}

static void join(uint64_t comm, int ranks, int rank)
{
    struct payload payload = {comm, .first = ranks, .second = rank};
    nvtxPayloadData_t data = data_of(COMMUNICATOR, &payload);

    push("ncclCommInitRank", NULL);
    nvtxRangePopPayload(domain, &data, 1);
}

/* A send and a receive launch different kernels. */
static void call(const char *name, enum schema schema, struct payload payload)
{
    nvtxPayloadData_t data = data_of(schema, &payload);

    push(name, &data);
    if (strcmp(name, "ncclSend") == 0)
        launch(AMPLIFY, COUNT, NULL, ARGUMENTS(&x));
    nvtxDomainRangePop(domain);
}

/* With a parameter, it makes that many steps, and only the reductions of all ranks. */
static void train(enum mistake mistake)
{
    const char *text = getenv("RANK");
    int rank = text ? (int)strtol(text, NULL, 10) : 0;
    uint64_t pair = PAIR + (unsigned)rank / 2;

    set_up();
    register_schemas("NCCL");
    join(WORLD, RANKS, rank);
    join(pair, 2, rank % 2);
    for (long step = 1; step <= (parameter ? parameter : 5); step++) {
        enum mistake now = step == 3 ? mistake : NONE;

        saxpy(1, NULL);
        if (now != SKIPS_BLOCK)
            launch(NOTHING, 1, NULL, ARGUMENTS(&x, &y, &rank));
        if (now != SKIPS && now != SKIPS_BLOCK)
            call("ncclAllReduce", ALL_REDUCE,
                 (struct payload){WORLD, now == RESIZES ? 2048 : 4096,
                                  .first = now == OTHER_OPERATOR ? 2 : 0});
        if (parameter)
            continue;
        if (now == OTHER_CALL)
            call("ncclAllGather", ALL_GATHER, (struct payload){WORLD, .bytes = 64});
        else
            call("ncclBroadcast", BROADCAST,
                 (struct payload){WORLD, 64, .first = now == OTHER_ROOT});
        if (now != NO_MESSAGE)
            call(rank % 2 ? "ncclRecv" : "ncclSend", MESSAGE,
                 (struct payload){pair, now == SHORT_MESSAGE ? 8 : 16 * (size_t)step,
                                  .first = 1 - rank % 2});
        /* Only the second pair does this, and only once. */
        if (rank >= 2 && step == 3 && now != SKIPS_PAIR)
            call("ncclAllGather", ALL_GATHER, (struct payload){pair, .bytes = 32});
    }
    print_result();
}

/* What is not a collective, and a release whose payloads have no communicator. */
static void other_payloads(void)
{
    struct payload payload = {WORLD, 8, 1, 77};
    nvtxPayloadData_t data = data_of(ALL_REDUCE, &payload);

    set_up();
    register_schemas("NCCL");
    call("ncclReduce", OLD_REDUCE, payload);
    call("ncclPutSignal", MESSAGE, payload);
    data.size = 4;
    push("cut short", &data);
    nvtxRangePushPayload(domain, &data, 1);
    nvtxRangePopPayload(domain, NULL, 0);
    saxpy(1, NULL);
    nvtxDomainRangePop(domain);
    register_schemas("mine");
    call("ncclAllReduce", ALL_REDUCE, payload);
    print_result();
}

#define MISTAKE(name, mistake) \
    static void name(void)     \
    {                          \
        train(mistake);        \
    }

MISTAKE(sound, NONE)
MISTAKE(skips, SKIPS)
MISTAKE(skips_block, SKIPS_BLOCK)
MISTAKE(resizes, RESIZES)
MISTAKE(other_root, OTHER_ROOT)
MISTAKE(other_operator, OTHER_OPERATOR)
MISTAKE(other_call, OTHER_CALL)
MISTAKE(short_message, SHORT_MESSAGE)
MISTAKE(no_message, NO_MESSAGE)
MISTAKE(skips_pair, SKIPS_PAIR)

const struct scenario scenarios[] = {{"sound", sound},
                                     {"skips", skips},
                                     {"skips_block", skips_block},
                                     {"resizes", resizes},
                                     {"other_root", other_root},
                                     {"other_operator", other_operator},
                                     {"other_call", other_call},
                                     {"short_message", short_message},
                                     {"no_message", no_message},
                                     {"skips_pair", skips_pair},
                                     {"other_payloads", other_payloads},
                                     {0}};
