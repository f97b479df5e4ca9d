// Lets the real .cu sources compile as C++: CUDA's types, intrinsics and PTX instructions.
// compile.py turns each `asm` statement into a call of the `ptx_` function of that name.
#pragma once
#include <dlfcn.h>
#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <cstdint>

#include "cuda_threads.h"

#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) short4 { short x, y, z, w; };
struct alignas(16) float4 { float x, y, z, w; };

using std::isfinite, std::max, std::min;
inline int __clz(unsigned bits) { return std::countl_zero(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (uint64_t)a * b >> 32; }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }

inline int __float2int_rn(float value) {
    return value != value ? 0 : value >= 0x1p31f ? INT_MAX : _mm_cvtss_si32(_mm_set_ss(value));
}

// Relaxed, as on a GPU: an atomic orders nothing around it.
inline int atomicAdd(int* at, int n) { return __atomic_fetch_add(at, n, __ATOMIC_RELAXED); }
inline unsigned atomicOr(unsigned* at, unsigned n) { return __atomic_fetch_or(at, n, __ATOMIC_RELAXED); }
inline unsigned atomicAnd(unsigned* at, unsigned n) { return __atomic_fetch_and(at, n, __ATOMIC_RELAXED); }

static void __syncthreads() { meet_block(); }

static int __syncthreads_or(int vote) {
    if (vote) votes.store(1, std::memory_order_relaxed);
    meet_block();
    return verdict;
}

inline void ptx_cvt_rn_f16_f32(unsigned short& half, float value) { half = _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT); }
inline void ptx_cvt_f32_f16(float& value, unsigned short half) { value = _cvtsh_ss(half); }

// Two 16-bit numbers times the low or the high two of four bytes.
inline int __dp2a_lo(int a, int b, int sum) { return sum + (int16_t)a * (int8_t)b + (a >> 16) * (int8_t)(b >> 8); }
inline int __dp2a_hi(int a, int b, int sum) { return __dp2a_lo(a, b >> 16, sum); }
inline void ptx_dp2a_lo_s32_s32(int& result, int a, int b, int sum) { result = __dp2a_lo(a, b, sum); }
inline void ptx_dp2a_hi_s32_s32(int& result, int a, int b, int sum) { result = __dp2a_hi(a, b, sum); }

// What a warp's threads hand each other. They write the first part, and read the second.
static struct Exchange {
    unsigned offered[WARP];
    alignas(32) uint16_t a[16][16], b[16][8];
    unsigned received[WARP];
    alignas(32) float product[16][8];
} exchanges[MOST_THREADS / WARP];

template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int distance) {
    if (lanes != ~0u) abort();
    Exchange& exchange = exchanges[threadIdx.x / WARP];
    exchange.offered[threadIdx.x % WARP] = std::bit_cast<unsigned>(value);
    meet_warp([](unsigned warp) { std::ranges::copy(exchanges[warp].offered, exchanges[warp].received); });
    return std::bit_cast<T>(exchange.received[threadIdx.x % WARP ^ distance]);
}

static void multiply_fragments(unsigned warp) {
    Exchange& exchange = exchanges[warp];
    const auto widened = [](const uint16_t* halves) { return _mm256_cvtph_ps(*(const __m128i*)halves); };
    alignas(32) float a[16][16];
    for (int i = 0; i < 32; ++i) _mm256_store_ps(a[i / 2] + i % 2 * 8, widened(exchange.a[i / 2] + i % 2 * 8));
    for (int top = 0; top < 16; top += 8) {
        __m256 sums[8] = {};
        for (int k = 0; k < 16; ++k) {
            const __m256 b = widened(exchange.b[k]);
#pragma GCC unroll 8
            for (int m = 0; m < 8; ++m) sums[m] = _mm256_fmadd_ps(_mm256_set1_ps(a[top + m][k]), b, sums[m]);
        }
        memcpy(exchange.product[top], sums, sizeof sums);
    }
}

// The fragment layouts are those of the PTX manual's "Matrix Fragments for mma.m16n8k16".
static inline void ptx_mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32(
    float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1, unsigned a2, unsigned a3,
    unsigned b0, unsigned b1, float c0, float c1, float c2, float c3) {
    Exchange& exchange = exchanges[threadIdx.x / WARP];
    const unsigned group = threadIdx.x % WARP / 4, pair = threadIdx.x % 4 * 2;
    memcpy(&exchange.a[group][pair], &a0, 4), memcpy(&exchange.a[group + 8][pair], &a1, 4);
    memcpy(&exchange.a[group][pair + 8], &a2, 4), memcpy(&exchange.a[group + 8][pair + 8], &a3, 4);
    exchange.b[pair][group] = b0, exchange.b[pair + 1][group] = b0 >> 16;
    exchange.b[pair + 8][group] = b1, exchange.b[pair + 9][group] = b1 >> 16;
    meet_warp(multiply_fragments);
    d0 = c0 + exchange.product[group][pair], d1 = c1 + exchange.product[group][pair + 1];
    d2 = c2 + exchange.product[group + 8][pair], d3 = c3 + exchange.product[group + 8][pair + 1];
}

// Any kernel's arguments. On x86-64, floats travel apart from integers and pointers, and a function
// ignores spare ones, so one call suits every signature.
struct Arguments {
    std::vector<uint64_t> integers;
    std::vector<float> floats;
};

static void launch(const char* name, Index blocks, unsigned threads, Arguments arguments) {
    void* kernel = dlsym(RTLD_DEFAULT, name);
    if (!kernel) throw std::runtime_error("no such kernel in the sources");
    arguments.integers.resize(16), arguments.floats.resize(4);
    const float* f = arguments.floats.data();
    run_grid(blocks, threads, [&] {
        [&]<size_t... I>(std::index_sequence<I...>) {
            using Kernel = void (*)(float, float, float, float, decltype(I)...);
            ((Kernel)kernel)(f[0], f[1], f[2], f[3], arguments.integers[I]...);
        }(std::make_index_sequence<16>());
    });
}

#include "kernel_sources.h"
