// SPDX-License-Identifier: MIT
/* A program for NVIDIA's runtime. It prints each result, so that two runs can be compared. */
#include "kernels.cu"

#include <cstdio>
#include <cstdlib>

#ifdef WITH_CUBLAS
#include <cublas_v2.h>
#endif

#define SHOW(call) std::printf("%s: %d\n", #call, (int)(call))

int main(int argc, char **argv)
{
    const unsigned count = 1024;
    static float host[count];
    float *x = nullptr, *y = nullptr;
    cudaGraphExec_t instance = nullptr;
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;

    for (unsigned i = 0; i < count; i++)
        host[i] = (float)i;
    SHOW(cudaMalloc(&x, sizeof host));
    SHOW(cudaMalloc(&y, sizeof host));
    SHOW(cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(y, 0, sizeof host));
    SHOW(cudaMemcpyToSymbol(gain, &host[3], sizeof(float)));
    saxpy<<<16, 64>>>(count, 2, x, y);
    amplify<<<16, 64>>>(y);
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaStreamCreate(&stream));
    if (argc > 1) {
        SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        plain<<<16, 64, 0, stream>>>(y, 1);
        SHOW(cudaStreamEndCapture(stream, &graph));
        SHOW(cudaGraphInstantiate(&instance, graph));
        for (int i = 0; i < std::atoi(argv[1]); i++)
            SHOW(cudaGraphLaunch(instance, stream));
        SHOW(cudaDeviceSynchronize());
    }
#ifdef WITH_CUBLAS
    cublasHandle_t blas = nullptr;

    SHOW(cublasCreate(&blas));
    if (blas)
        SHOW(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 32, 32, 32, &host[1], x, 32, x, 32,
                         &host[1], y, 32));
#endif
    SHOW(cudaMemcpy(host, y, sizeof host, cudaMemcpyDeviceToHost));
    SHOW(cudaStreamDestroy(stream));
    SHOW(cudaFree(x));
    SHOW(cudaFree(y));
    SHOW(cudaDeviceReset());
    std::printf("%g\n", host[count - 1]);
}
