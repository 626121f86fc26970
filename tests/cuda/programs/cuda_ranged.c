// SPDX-License-Identifier: MIT
/* Launches inside NVTX's ranges, with NVIDIA's own header; a pool's blocks; a lack of memory. */
#include "cuda_scenario.h"

#include <flyrec/flyrec.h>
#include <nvtx3/nvToolsExt.h>

static void ranges(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("net");
    nvtxEventAttributes_t layer = {
        NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, "layer")};

    set_up();
    printf("%d\n", nvtxRangePushA("step"));
    saxpy(1, NULL);
    nvtxDomainRangePushEx(domain, &layer);
    saxpy(1, NULL);
    nvtxRangePop();
    saxpy(1, NULL);
    nvtxDomainRangePop(domain);
    nvtxMarkA("half");

    nvtxRangeId_t id = nvtxRangeStartW(L"\u00e9t\u00e9 \u20ac\033");

    saxpy(1, NULL);
    nvtxRangeEnd(id);
    printf("%d\n", nvtxRangePop());
    saxpy(1, NULL);
    print_result();
}

/* XLA names its operations for its own profiler only if it gets no handle for this domain. */
static void as_xla(void)
{
    puts(nvtxDomainCreateA("TSL") ? "to NVTX" : "to its own profiler");
    nvtxRangePushA("the user's");
    nvtxRangePop();
}

static void mark_registered(const char *text)
{
    nvtxMarkEx(&(nvtxEventAttributes_t){
        NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(NULL, text)});
}

static void registers_much(void)
{
    char text[4001] = "";

    for (size_t at = 0; at + 1 < sizeof text; at += 2)
        memcpy(text + at, "\u00e9", sizeof "\u00e9");
    mark_registered(text);
    mark_registered("early");
    for (int i = 0; i < 70000; i++) {
        snprintf(text, sizeof text, "name %d", i);
        nvtxDomainRegisterStringA(NULL, text);
    }
    mark_registered("late");
    mark_registered("early");
}

static void pools(void)
{
    set_up();

    CUdeviceptr block = y + 32;
    unsigned count = 2;
    float a = 2;

    flyrec_block_declare((void *)block, 0, 8, "output", "float");
    launch(SAXPY, count, NULL, ARGUMENTS(&count, &a, &x, &block));
    print_result();
}

static void runs_out(void)
{
    CUdeviceptr memory;

    set_up();
    printf("%d\n", cuMemAlloc(&memory, 1ull << 50));
}

const struct scenario scenarios[] = {
    {"ranges", ranges}, {"as_xla", as_xla},     {"registers_much", registers_much},
    {"pools", pools},   {"runs_out", runs_out}, {NULL}};
