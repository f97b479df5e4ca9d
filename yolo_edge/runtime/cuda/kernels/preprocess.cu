// Colour, resize and scale: a frame of bytes to planar RGB in 0..1. The twin of preprocess.py.
//
// A block makes one tile of the output. It copies the rows under that tile to shared memory in
// 16-byte loads, because a Jetson does not cache the mapped frame, then filters across and down.
// The resize rule is all in the tables of fixed-point weights from resize.py.
#include "params.h"

namespace preprocessing {

constexpr int TILE_WIDTH = 64, TILE_HEIGHT = 16, THREADS = 512;  // as in layout.py
constexpr int THREAD_ROWS = THREADS / TILE_WIDTH;
constexpr int PIXELS_PER_THREAD = TILE_HEIGHT / THREAD_ROWS;
constexpr int STAGE_VECTORS = 1536, MAX_ROWS = 24;

struct alignas(16) Vector {
    unsigned words[4];
};

template <class T>
struct Rgb {
    T r, g, b;

    __device__ __forceinline__ void add(Rgb<int> pixel, int weight) {
        r += (T)pixel.r * weight, g += (T)pixel.g * weight, b += (T)pixel.b * weight;
    }

    __device__ __forceinline__ Rgb<int> rounded(int shift) const {
        const T half = (T)1 << shift >> 1;
        return {int((r + half) >> shift), int((g + half) >> shift), int((b + half) >> shift)};
    }
};

// The source pixels that one output pixel averages, along one axis.
struct Taps {
    int first, last;
    const int* weights;
};

struct Table {
    const int* entries;
    int stride, start, outputs;

    // A tile may pass the frame's edge; its spare threads repeat the nearest pixel.
    __device__ __forceinline__ Taps operator[](int output) const {
        const int* entry = entries + max(min(output - start, outputs - 1), 0) * stride;
        return {entry[0], entry[1], entry + 2};
    }

    __device__ __forceinline__ bool covers(int output) const {
        return output >= start && output < start + outputs;
    }
};

__device__ __forceinline__ int to_byte(int value) { return min(max(value, 0), 255); }

__device__ __forceinline__ Rgb<int> read_pixel(const unsigned char* row, int x, const FrameParams& p) {
    if (!p.is_yuv) {
        const unsigned char* pixel = row + x * p.channels;
        return {pixel[p.offsets[0]], pixel[p.offsets[1]], pixel[p.offsets[2]]};
    }
    // BT.601, limited range, in 20-bit fixed point so that it rounds as OpenCV does.
    constexpr int ONE = 1 << 20;
    const unsigned char* pair = row + (x & ~1) * 2;
    const int y = int(1.164 * ONE) * max(row[x * 2 + p.offsets[0]] - 16, 0) + ONE / 2;
    const int u = pair[p.offsets[1]] - 128, v = pair[p.offsets[2]] - 128;
    return {to_byte((y + int(1.596 * ONE) * v) >> 20),
            to_byte((y - int(0.813 * ONE) * v - int(0.391 * ONE) * u) >> 20),
            to_byte((y + int(2.018 * ONE) * u) >> 20)};
}

// `row` starts at source pixel `left`, which is even.
__device__ __forceinline__ Rgb<int> filter_row(const unsigned char* row, int left, Taps taps,
                                               const FrameParams& p) {
    Rgb<int> sum = {};
#pragma unroll 1
    for (int x = taps.first; x <= taps.last; ++x)
        sum.add(read_pixel(row, x - left, p), taps.weights[x - taps.first]);
    return sum.rounded(p.row_shift);
}

__device__ __forceinline__ int misalignment(const unsigned char* address) {
    return (unsigned long long)address % sizeof(Vector);
}

}  // namespace preprocessing

extern "C" __global__ void __launch_bounds__(preprocessing::THREADS, 2)
preprocess(const FrameParams* params, float* image, int width, int height) {
    using namespace preprocessing;
    __shared__ Vector stage[STAGE_VECTORS];
    __shared__ Rgb<int> filtered[MAX_ROWS][TILE_WIDTH];

    const FrameParams p = *params;
    const Table columns = {(const int*)(params + 1), p.x_stride, p.inner_left, p.inner_width};
    const Table rows = {columns.entries + p.inner_width * p.x_stride, p.y_stride, p.inner_top,
                        p.inner_height};
    const int tile_x = blockIdx.x * TILE_WIDTH, tile_y = blockIdx.y * TILE_HEIGHT;
    const int column = threadIdx.x % TILE_WIDTH, thread_row = threadIdx.x / TILE_WIDTH;
    const Taps across = columns[tile_x + column];

    // The window under this tile, widened to whole pairs of pixels for YUV.
    const int left = columns[tile_x].first & ~1;
    const int right = columns[tile_x + TILE_WIDTH - 1].last | p.is_yuv;
    const int top = rows[tile_y].first, bottom = rows[tile_y + TILE_HEIGHT - 1].last;
    const int row_bytes = (right - left + 1) * p.channels;
    const int row_vectors = (row_bytes + 2 * (sizeof(Vector) - 1)) / sizeof(Vector);
    const bool staged = row_vectors <= STAGE_VECTORS;  // unless it shrinks some 100 times
    const int batch = staged ? min(STAGE_VECTORS / row_vectors, MAX_ROWS) : MAX_ROWS;

    Rgb<long long> sums[PIXELS_PER_THREAD] = {};
    for (int first_row = top; first_row <= bottom; first_row += batch) {
        const int row_count = min(batch, bottom - first_row + 1);
        const unsigned char* window = p.pixels + (long long)first_row * p.pitch + left * p.channels;

        for (int i = threadIdx.x; staged && i < row_count * row_vectors; i += THREADS) {
            const unsigned char* row = window + i / row_vectors * p.pitch;
            const int offset = i % row_vectors * (int)sizeof(Vector) - misalignment(row);
            if (offset < row_bytes) stage[i] = *(const Vector*)(row + offset);
        }
        __syncthreads();

        for (int i = thread_row; i < row_count; i += THREAD_ROWS) {
            const unsigned char* row = window + i * p.pitch;
            if (staged) {
                const unsigned char* copy = (const unsigned char*)(stage + i * row_vectors);
                filtered[i][column] = filter_row(copy + misalignment(row), left, across, p);
            } else {
                filtered[i][column] = filter_row(row, left, across, p);
            }
        }
        __syncthreads();

#pragma unroll
        for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
            const Taps down = rows[tile_y + thread_row + i * THREAD_ROWS];
            const int last = min(down.last, first_row + row_count - 1);
#pragma unroll 1
            for (int y = max(down.first, first_row); y <= last; ++y)
                sums[i].add(filtered[y - first_row][column], down.weights[y - down.first]);
        }
    }

#pragma unroll
    for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
        const int x = tile_x + column, y = tile_y + thread_row + i * THREAD_ROWS;
        if (x >= width || y >= height) continue;
        const bool in_frame = columns.covers(x) && rows.covers(y);
        const Rgb<int> pixel =
            in_frame ? sums[i].rounded(p.image_shift) : Rgb<int>{p.fill, p.fill, p.fill};
        float* red = image + y * width + x;
        red[0] = pixel.r * p.scale;
        red[width * height] = pixel.g * p.scale;
        red[2 * width * height] = pixel.b * p.scale;
    }
}
