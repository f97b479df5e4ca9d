// The head: dense layers, then the step that makes the grid. head_layout.py lays out its memory.
//
// The trunk's output and every layer's lie one after another in `values`. A layer picks its vector
// from them by index, which covers flattening, the windows of a local layer, and any reordering.
#include "halves.h"

namespace head {

constexpr int THREADS = 1024, WARPS = THREADS / 32, GRID_THREADS = 128;  // as in head_layout.py
constexpr int HALF_SLICE = 1024;  // in 16 bytes; a slice of the vector takes 32 KB, which any GPU has
constexpr int LOADS = 4;  // that a thread has under way at once, to keep the memory busy
constexpr float LARGEST_STEP = 32767, SMALLEST_PEAK = 1e-30f;

// A row's 16 bytes of weights meet 32 bytes of the vector. Their halves lie apart, so that a warp
// reads neighbouring words.
__shared__ uint4 slice[2 * HALF_SLICE];
__shared__ unsigned warp_peaks[WARPS];

__device__ __forceinline__ unsigned warp_max(unsigned value) {
    for (int distance = 16; distance; distance /= 2) value = max(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

__device__ __forceinline__ float warp_sum(float value) {
    for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

// Unlike fmaxf, comparing these keeps a NaN, which then reaches the grid and is reported.
__device__ __forceinline__ unsigned magnitude(float value) { return __float_as_uint(value) & 0x7fffffff; }

// INT8 weights. The vector is rounded to 16 bits against its own peak, so nothing clips.
struct Bytes {
    static constexpr int COLUMNS = 16;  // in 16 bytes of weights
    static constexpr bool ROUNDS = true;

    static __device__ __forceinline__ unsigned steps(float low, float high, float to_steps) {
        return (__float2int_rn(low * to_steps) & 0xffffu) | (unsigned)__float2int_rn(high * to_steps) << 16;
    }

    static __device__ __forceinline__ void keep(unsigned quad, const float* v, float to_steps) {
        const uint2 rounded = {steps(v[0], v[1], to_steps), steps(v[2], v[3], to_steps)};
        ((uint2*)slice)[(quad / 2 % 2 * HALF_SLICE + quad / 4) * 2 + quad % 2] = rounded;
    }

    static __device__ __forceinline__ int four(unsigned weights, unsigned low, unsigned high, int sum) {
        asm("dp2a.lo.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(low), "r"(weights));
        asm("dp2a.hi.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(high), "r"(weights));
        return sum;
    }

    // Sixteen products fit an int, but a whole row's might not.
    static __device__ __forceinline__ float add(uint4 w, uint4 a, uint4 b, float sum) {
        return sum + four(w.w, b.z, b.w, four(w.z, b.x, b.y, four(w.y, a.z, a.w, four(w.x, a.x, a.y, 0))));
    }
};

// FP16 weights. The vector and the sum stay in FP32.
struct Halves {
    static constexpr int COLUMNS = 8;
    static constexpr bool ROUNDS = false;

    static __device__ __forceinline__ void keep(unsigned quad, const float* v, float) {
        slice[quad % 2 * HALF_SLICE + quad / 2] = {__float_as_uint(v[0]), __float_as_uint(v[1]),
                                                   __float_as_uint(v[2]), __float_as_uint(v[3])};
    }

    static __device__ __forceinline__ float two(unsigned weights, unsigned low, unsigned high, float sum) {
        sum = __fmaf_rn(from_half(weights), __uint_as_float(low), sum);
        return __fmaf_rn(from_half(weights >> 16), __uint_as_float(high), sum);
    }

    static __device__ __forceinline__ float add(uint4 w, uint4 a, uint4 b, float sum) {
        return two(w.w, b.z, b.w, two(w.z, b.x, b.y, two(w.y, a.z, a.w, two(w.x, a.x, a.y, sum))));
    }
};

template <class Weights>
constexpr int SLICE_COLUMNS = HALF_SLICE * Weights::COLUMNS;

// The block gathers `columns` values into `slice`. Returns the size of one step there.
template <class Weights>
__device__ __forceinline__ float load_slice(const float* values, const uint4* sources, int columns) {
    constexpr int QUADS = SLICE_COLUMNS<Weights> / 4 / THREADS;
    float held[QUADS][4];
    unsigned peak = magnitude(SMALLEST_PEAK);
#pragma unroll
    for (int i = 0; i < QUADS; ++i) {
        const int quad = i * THREADS + threadIdx.x;
        if (4 * quad >= columns) break;
        const uint4 at = sources[quad];
        held[i][0] = values[at.x], held[i][1] = values[at.y], held[i][2] = values[at.z], held[i][3] = values[at.w];
#pragma unroll
        for (int j = 0; j < 4; ++j) peak = max(peak, magnitude(held[i][j]));
    }
    if (Weights::ROUNDS) {
        peak = warp_max(peak);
        if (threadIdx.x % 32 == 0) warp_peaks[threadIdx.x / 32] = peak;
    }
    __syncthreads();  // by now every warp has also done with the last slice
    const float step = Weights::ROUNDS ? __uint_as_float(warp_max(warp_peaks[threadIdx.x % 32])) / LARGEST_STEP : 1;
    const float to_steps = 1 / step;
#pragma unroll
    for (int i = 0; i < QUADS; ++i) {
        const int quad = i * THREADS + threadIdx.x;
        if (4 * quad < columns) Weights::keep(quad, held[i], to_steps);
    }
    __syncthreads();
    return step;
}

// blockIdx.y is the group: one position of a local layer. A warp takes a row at a time, so each
// weight is read once. Between slices a row's sum waits in its output.
template <class Weights>
__device__ __forceinline__ void dense(float* values, const uint4* sources, const uint4* weights,
                                      const float* scales, const float* bias, int first_output, int rows,
                                      int columns, float slope) {
    const int lane = threadIdx.x % 32, row_vectors = columns / Weights::COLUMNS;
    const int first_row = blockIdx.y * rows + threadIdx.x / 32 * gridDim.x + blockIdx.x;
    const int end_row = (blockIdx.y + 1) * rows;
    for (int start = 0; start < columns; start += SLICE_COLUMNS<Weights>) {
        const int count = min(columns - start, (int)SLICE_COLUMNS<Weights>), vectors = count / Weights::COLUMNS;
        const float step = load_slice<Weights>(values, sources + (blockIdx.y * columns + start) / 4, count);
        for (int row = first_row; row < end_row; row += WARPS * gridDim.x) {
            const uint4* own = weights + (long long)row * row_vectors + start / Weights::COLUMNS;
            float sum = 0;
#pragma unroll 1
            for (int first = lane; first < vectors; first += 32 * LOADS) {
                uint4 loaded[LOADS];
#pragma unroll
                for (int j = 0, i = first; j < LOADS; ++j, i += 32)
                    if (i < vectors) loaded[j] = __ldcs(own + i);
#pragma unroll
                for (int j = 0, i = first; j < LOADS; ++j, i += 32)
                    if (i < vectors) sum = Weights::add(loaded[j], slice[i], slice[HALF_SLICE + i], sum);
            }
            sum = warp_sum(sum) * step;
            if (lane == 0) {
                if (start) sum += values[first_output + row];
                if (start + count == columns) {
                    sum = sum * scales[row] + bias[row];
                    if (sum < 0) sum *= slope;
                }
                values[first_output + row] = sum;
            }
        }
    }
}

// How one value of the grid is made: `GRID_VALUE` in artifact/ends.py.
struct GridValue {
    int source, sigmoid, softmax;
    float low, high;
    int squared;
    float gain;
};

__device__ __forceinline__ float squashed(float value, int sigmoid) {
    return sigmoid ? 1 / (1 + expf(-value)) : value;
}

}  // namespace head

#define DENSE_KERNEL(name, Weights)                                                                  \
    extern "C" __global__ void __launch_bounds__(head::THREADS)                                      \
    name(float* values, const uint4* sources, const uint4* weights, const float* scales,             \
         const float* bias, int first_output, int rows, int columns, float slope) {                  \
        head::dense<Weights>(values, sources, weights, scales, bias, first_output, rows, columns, slope); \
    }
DENSE_KERNEL(dense_int8, head::Bytes)
DENSE_KERNEL(dense_fp16, head::Halves)

// A thread for each value. A row of `softmaxes` lists the sources that one softmax spans.
extern "C" __global__ void __launch_bounds__(head::GRID_THREADS)
arrange_grid(const float* values, const head::GridValue* recipes, const int* softmaxes, float* grid,
             int count, int softmax_width) {
    using namespace head;
    const int index = blockIdx.x * GRID_THREADS + threadIdx.x;
    if (index >= count) return;
    const GridValue recipe = recipes[index];
    float value = squashed(values[recipe.source], recipe.sigmoid);
    if (recipe.softmax >= 0) {
        const int* rivals = softmaxes + recipe.softmax * softmax_width;
        float sum = 0;  // if this overflows, the value is too small for FP32 anyway
        for (int i = 0; i < softmax_width; ++i) sum += expf(squashed(values[rivals[i]], recipe.sigmoid) - value);
        value = 1 / sum;
    }
    if (value < recipe.low) value = recipe.low;
    if (value > recipe.high) value = recipe.high;
    grid[index] = (recipe.squared ? value * value : value) * recipe.gain;
}
