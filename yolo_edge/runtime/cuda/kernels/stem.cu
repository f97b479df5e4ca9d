// A stem layer in one pass: convolution, 2x2 max pool, bias, leaky ReLU and, for an INT8 trunk,
// quantization. It needs sm_80's tensor cores. stem_layout.py lays out its memory.
//
// The input is FP16, channels last, inside a border of zeros, and is counted in quads of four
// values. A warp makes 8 pooled pixels of a row, and keeps its weights in registers while it walks
// down the rows. The four positions of a pool window fall in one thread, so pooling is three fmaxf.
#include "halves.h"

namespace stem {

constexpr int THREADS = 128, WARP_PIXELS = 8;  // as in stem_layout.py

struct Shape {
    int width, height;  // after the pool
    int warp_rows;
    int across, down;  // quads from one position of the convolution to the next
    int channels;      // that the output has room for
    int out_start, out_pixel, out_row, out_block;  // in bytes; a block is the channels of a warp
};

// sums (16x8) += pixels (16x16) * weights (16x8). `left` is in rows 0 to 7, and `right` in the rest.
__device__ __forceinline__ void multiply(float* sums, uint2 left, uint2 right, unsigned low, unsigned high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left.x), "r"(right.x), "r"(left.y), "r"(right.y), "r"(low), "r"(high));
}

__device__ __forceinline__ unsigned to_bytes(const float* values, float to_int8) {
    unsigned bytes = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i)
        bytes |= (max(min(__float2int_rn(values[i] * to_int8), 127), -128) & 255u) << 8 * i;
    return bytes;
}

// A window is STEPS x 4 quads, which `offsets` lists. A warp makes TILES x 8 channels, ordered so
// that each thread ends with neighbouring ones. `to_int8` is 0 for FP16 output.
template <int STEPS, int TILES>
__device__ __forceinline__ void pooled(const uint2* in, const int* offsets, const uint4* weights,
                                       const float* bias, char* out, const Shape shape, float slope,
                                       float to_int8) {
    constexpr int OWN = 2 * TILES;  // channels in a thread
    const int lane = threadIdx.x % 32, member = lane % 4;
    const int warp = (blockIdx.x * THREADS + threadIdx.x) / 32;
    const int row_warps = (shape.width + WARP_PIXELS - 1) / WARP_PIXELS;
    const int first = warp / row_warps * shape.warp_rows;
    const int x = warp % row_warps * WARP_PIXELS + lane / 4;
    const int channel = (blockIdx.y * 4 + member) * OWN;

    uint4 fragments[STEPS][TILES / 2];
    int offset[STEPS];
    float shift[OWN];
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        offset[step] = offsets[4 * step + member];
#pragma unroll
        for (int pair = 0; pair < TILES / 2; ++pair)
            fragments[step][pair] = weights[((blockIdx.y * STEPS + step) * TILES / 2 + pair) * 32 + lane];
    }
#pragma unroll
    for (int i = 0; i < OWN; ++i) shift[i] = bias[channel + i];

    for (int y = first; y < min(first + shape.warp_rows, shape.height); ++y) {
        // Threads past the edge repeat the last pixel, since the whole warp must multiply.
        const uint2* window = in + 2 * (y * shape.down + min(x, shape.width - 1) * shape.across);
        float sums[2][TILES][4] = {};
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            const uint2 *top = window + offset[step], *bottom = top + shape.down;
            const uint2 a = __ldg(top), b = __ldg(top + shape.across);
            const uint2 c = __ldg(bottom), d = __ldg(bottom + shape.across);
#pragma unroll
            for (int tile = 0; tile < TILES; tile += 2) {
                const uint4 w = fragments[step][tile / 2];
                multiply(sums[0][tile], a, b, w.x, w.y), multiply(sums[1][tile], c, d, w.x, w.y);
                multiply(sums[0][tile + 1], a, b, w.z, w.w), multiply(sums[1][tile + 1], c, d, w.z, w.w);
            }
        }
        float v[8] = {};
#pragma unroll
        for (int i = 0; i < OWN; ++i) {
            const float *top = sums[0][i / 2] + i % 2, *bottom = sums[1][i / 2] + i % 2;
            const float peak = fmaxf(fmaxf(top[0], top[2]), fmaxf(bottom[0], bottom[2])) + shift[i];
            v[i] = fmaxf(peak, peak * slope);
        }
        if (x < shape.width && channel < shape.channels) {
            char* pixel = out + (shape.out_start + y * shape.out_row + x * shape.out_pixel +
                                 (int)blockIdx.y * shape.out_block);
            const uint2 halves = {to_halves(v[0], v[1]), to_halves(v[2], v[3])};
            if (TILES == 2) {
                ((uint2*)pixel)[member] = halves;
            } else if (to_int8) {
                ((uint2*)pixel)[member] = {to_bytes(v, to_int8), to_bytes(v + 4, to_int8)};
            } else {
                ((uint4*)pixel)[member] = {halves.x, halves.y, to_halves(v[4], v[5]), to_halves(v[6], v[7])};
            }
        }
    }
}

}  // namespace stem

#define STEM_KERNEL(steps, tiles)                                                                 \
    extern "C" __global__ void __launch_bounds__(stem::THREADS) stem_##steps##_##tiles(           \
        const uint2* in, const int* offsets, const uint4* weights, const float* bias, char* out,  \
        int width, int height, int warp_rows, int across, int down, int channels, int out_start,  \
        int out_pixel, int out_row, int out_block, float slope, float to_int8) {                  \
        const stem::Shape shape = {width, height, warp_rows, across, down, channels, out_start,   \
                                   out_pixel, out_row, out_block};                                \
        stem::pooled<steps, tiles>(in, offsets, weights, bias, out, shape, slope, to_int8);       \
    }

// 3x3 over the colours, 3x3 over 16 channels, and 7x7 over the colours.
STEM_KERNEL(3, 2) STEM_KERNEL(3, 4)
STEM_KERNEL(9, 2) STEM_KERNEL(9, 4)
STEM_KERNEL(13, 2) STEM_KERNEL(13, 4)
