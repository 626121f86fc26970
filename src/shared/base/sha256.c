// SPDX-License-Identifier: MIT
#include "shared/base/sha256.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES 64
#define ROUNDS 64

/* The fractions of the square roots, and of the cube roots, of the first primes. */
static const uint32_t initial_state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
static const uint32_t round_constants[ROUNDS] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word >> bits | word << (32 - bits);
}

static void take_block(uint32_t state[static 8], const uint8_t *block)
{
    uint32_t w[ROUNDS], v[8];

    for (size_t i = 0; i < 16; i++)
        w[i] = __builtin_bswap32((uint32_t)load_unsigned(block + 4 * i, 4));
    for (size_t i = 16; i < ROUNDS; i++)
        w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
               w[i - 7] + (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
    memcpy(v, state, sizeof v);
    /* Instead of moving the standard's variables a to h each round, this rotates their indices. */
#define AT(place) v[((place)-i) & 7]
#pragma GCC unroll 64
    for (size_t i = 0; i < ROUNDS; i++) {
        uint32_t a = AT(0), e = AT(4);

        AT(7) += (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & AT(5)) ^ (~e & AT(6))) +
                 round_constants[i] + w[i];
        AT(3) += AT(7);
        AT(7) += (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) +
                 ((a & AT(1)) ^ (a & AT(2)) ^ (AT(1) & AT(2)));
    }
#undef AT
    for (size_t i = 0; i < 8; i++)
        state[i] += v[i];
}

/* `rest` is the end of a message of `total` bytes. */
static void finish(uint32_t state[static 8], struct span rest, uint64_t total,
                   uint8_t digest[static SHA256_BYTES])
{
    uint8_t tail[2 * BLOCK_BYTES] = {0};
    uint64_t bits = __builtin_bswap64(total * 8);
    const uint8_t *at = rest.data;

    for (; rest.size >= BLOCK_BYTES; at += BLOCK_BYTES, rest.size -= BLOCK_BYTES)
        take_block(state, at);
    if (rest.size)
        memcpy(tail, at, rest.size);
    tail[rest.size] = 0x80;

    size_t length = rest.size + sizeof bits < BLOCK_BYTES ? BLOCK_BYTES : 2 * BLOCK_BYTES;

    memcpy(tail + length - sizeof bits, &bits, sizeof bits);
    for (size_t i = 0; i < length; i += BLOCK_BYTES)
        take_block(state, tail + i);
    for (size_t i = 0; i < SHA256_BYTES; i++)
        digest[i] = (uint8_t)(state[i / 4] >> (24 - 8 * (i % 4)));
}

void sha256_of(struct span data, uint8_t digest[static SHA256_BYTES])
{
    uint32_t state[8];

    memcpy(state, initial_state, sizeof state);
    finish(state, data, data.size, digest);
}

static bool take_file(int fd, uint8_t digest[static SHA256_BYTES], uint64_t *bytes)
{
    uint8_t buffer[4096];
    uint32_t state[8];
    ssize_t size;

    memcpy(state, initial_state, sizeof state);
    for (*bytes = 0; (size = read(fd, buffer, sizeof buffer)) == sizeof buffer; *bytes += size)
        for (size_t i = 0; i < sizeof buffer; i += BLOCK_BYTES)
            take_block(state, buffer + i);
    if (size >= 0)
        finish(state, (struct span){buffer, (size_t)size}, *bytes += size, digest);
    return size >= 0;
}

bool sha256_of_file(const char *path, uint8_t digest[static SHA256_BYTES], uint64_t *bytes)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    if (fd < 0)
        return false;

    int problem = fstat(fd, &status) != 0         ? errno
                  : S_ISDIR(status.st_mode)       ? EISDIR
                  : !S_ISREG(status.st_mode)      ? EINVAL
                  : !take_file(fd, digest, bytes) ? errno
                                                  : 0;

    close(fd);
    errno = problem;
    return !problem;
}
