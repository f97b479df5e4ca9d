// Colour, resize and scale: a frame of bytes to planar RGB in 0..1. The twin of preprocess.py.
//
// A block makes one tile of the output. It copies the rows under that tile to shared memory in
// 16-byte loads, because a Jetson does not cache the mapped frame, then filters across and down.
#include "params.h"

namespace preprocessing {

constexpr int TILE_WIDTH = 64, TILE_HEIGHT = 16, THREADS = 256;  // as in layout.py
constexpr int THREAD_ROWS = THREADS / TILE_WIDTH;
constexpr int PIXELS_PER_THREAD = TILE_HEIGHT / THREAD_ROWS;
constexpr int STAGE_VECTORS = 1024, MAX_ROWS = 20;

struct alignas(16) Vector {
    unsigned words[4];
};

struct Rgb {
    float r, g, b;
};

// The source pixels that one output pixel averages, along one axis.
struct Taps {
    int first, last;
    float centre, falloff;

    __device__ __forceinline__ float weight(int source) const {
        return fmaf(-fabsf(source - centre), falloff, 1.0f);
    }
};

// A weighted mean. Dividing by the weights used gives every rule's behaviour at the border.
struct Mean {
    float r, g, b, total;

    __device__ __forceinline__ void add(Rgb pixel, float weight) {
        r = fmaf(pixel.r, weight, r);
        g = fmaf(pixel.g, weight, g);
        b = fmaf(pixel.b, weight, b);
        total += weight;
    }

    __device__ __forceinline__ Rgb value() const {
        const float scale = 1.0f / total;
        return {r * scale, g * scale, b * scale};
    }
};

__device__ __forceinline__ Taps taps_for(int output, Sampling sampling, int size) {
    const float centre = fmaf(output, sampling.step, sampling.origin);
    return {max((int)floorf(centre - sampling.radius) + 1, 0),
            min((int)ceilf(centre + sampling.radius) - 1, size - 1), centre,
            1.0f / sampling.radius};
}

__device__ __forceinline__ float to_level(float value) {
    return fminf(fmaxf(floorf(value + 0.5f), 0.0f), 255.0f);
}

__device__ __forceinline__ Rgb to_levels(Rgb pixel) {
    return {to_level(pixel.r), to_level(pixel.g), to_level(pixel.b)};
}

__device__ __forceinline__ Rgb read_pixel(const unsigned char* row, int x, const FrameParams& p) {
    if (!p.is_yuv) {
        const unsigned char* pixel = row + x * p.channels;
        return {(float)pixel[p.offsets[0]], (float)pixel[p.offsets[1]], (float)pixel[p.offsets[2]]};
    }
    const unsigned char* pair = row + (x & ~1) * 2;  // BT.601, limited range
    const float y = 1.164f * max(row[x * 2 + p.offsets[0]] - 16, 0);
    const float u = pair[p.offsets[1]] - 128, v = pair[p.offsets[2]] - 128;
    return to_levels({y + 1.596f * v, y - 0.813f * v - 0.391f * u, y + 2.018f * u});
}

// `row` starts at source pixel `left`, which is even.
__device__ __forceinline__ Rgb filter_row(const unsigned char* row, int left, Taps taps,
                                          const FrameParams& p) {
    Mean mean = {};
#pragma unroll 1
    for (int x = taps.first; x <= taps.last; ++x) mean.add(read_pixel(row, x - left, p), taps.weight(x));
    return p.round_rows ? to_levels(mean.value()) : mean.value();
}

__device__ __forceinline__ int misalignment(const unsigned char* address) {
    return (unsigned long long)address % sizeof(Vector);
}

}  // namespace preprocessing

extern "C" __global__ void __launch_bounds__(preprocessing::THREADS)
preprocess(const FrameParams* params, float* image, int width, int height) {
    using namespace preprocessing;
    __shared__ Vector stage[STAGE_VECTORS];
    __shared__ Rgb filtered[MAX_ROWS][TILE_WIDTH];

    const FrameParams p = *params;
    const int tile_x = blockIdx.x * TILE_WIDTH, tile_y = blockIdx.y * TILE_HEIGHT;
    const int column = threadIdx.x % TILE_WIDTH, thread_row = threadIdx.x / TILE_WIDTH;
    const Taps across = taps_for(min(tile_x + column, width - 1), p.x, p.width);

    // The window under this tile, widened to whole pairs of pixels for YUV.
    const int left = taps_for(tile_x, p.x, p.width).first & ~1;
    const int right = taps_for(min(tile_x + TILE_WIDTH, width) - 1, p.x, p.width).last | p.is_yuv;
    const int top = taps_for(tile_y, p.y, p.height).first;
    const int bottom = taps_for(min(tile_y + TILE_HEIGHT, height) - 1, p.y, p.height).last;
    const int row_bytes = (right - left + 1) * p.channels;
    const int row_vectors = (row_bytes + 2 * (sizeof(Vector) - 1)) / sizeof(Vector);
    const bool staged = row_vectors <= STAGE_VECTORS;  // unless it shrinks some 60 times
    const int batch = staged ? min(STAGE_VECTORS / row_vectors, MAX_ROWS) : MAX_ROWS;

    Mean means[PIXELS_PER_THREAD] = {};
    for (int first_row = top; first_row <= bottom; first_row += batch) {
        const int rows = min(batch, bottom - first_row + 1);
        const unsigned char* window = p.pixels + (long long)first_row * p.pitch + left * p.channels;

        for (int i = threadIdx.x; staged && i < rows * row_vectors; i += THREADS) {
            const unsigned char* row = window + i / row_vectors * p.pitch;
            const int offset = i % row_vectors * (int)sizeof(Vector) - misalignment(row);
            if (offset < row_bytes) stage[i] = *(const Vector*)(row + offset);
        }
        __syncthreads();

        for (int i = thread_row; i < rows; i += THREAD_ROWS) {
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
            const Taps down = taps_for(tile_y + thread_row + i * THREAD_ROWS, p.y, p.height);
            const int last = min(down.last, first_row + rows - 1);
#pragma unroll 1
            for (int y = max(down.first, first_row); y <= last; ++y)
                means[i].add(filtered[y - first_row][column], down.weight(y));
        }
    }

#pragma unroll
    for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
        const int x = tile_x + column, y = tile_y + thread_row + i * THREAD_ROWS;
        if (x >= width || y >= height) continue;
        const Rgb levels = p.round_output ? to_levels(means[i].value()) : means[i].value();
        float* red = image + y * width + x;
        red[0] = levels.r * (1.0f / 255);
        red[width * height] = levels.g * (1.0f / 255);
        red[2 * width * height] = levels.b * (1.0f / 255);
    }
}
