// Colour, resize and scale: a frame of bytes to RGB in 0..1. The twin of preprocess.py.
//
// A block makes one tile of the output. It copies the rows under that tile to shared memory in
// 16-byte loads, because a Jetson does not cache the mapped frame, then filters across and down.
// The resize rule is all in the tables of fixed-point weights from resize.py.
#include "halves.h"
#include "params.h"

namespace preprocessing {

constexpr int TILE_WIDTH = 64, TILE_HEIGHT = 16, THREADS = 256;  // as in layout.py
constexpr int THREAD_ROWS = THREADS / TILE_WIDTH;
constexpr int PIXELS_PER_THREAD = TILE_HEIGHT / THREAD_ROWS;
constexpr int STAGE_VECTORS = 1536, MAX_ROWS = 24;
constexpr int LOADS = 3;     // that a thread has under way at once while it stages
constexpr int FEW_TAPS = 3;  // a table's least; enough for two rules, and Pillow's up to a shrink of 1.5

struct Rgb {
    unsigned r, g, b;

    __device__ __forceinline__ void add(Rgb pixel, unsigned weight) {
        r += pixel.r * weight, g += pixel.g * weight, b += pixel.b * weight;
    }

    // Only the high half of each product, so that the second pass also fits 32 bits.
    __device__ __forceinline__ void add_high(Rgb pixel, unsigned weight) {
        r += __umulhi(pixel.r, weight), g += __umulhi(pixel.g, weight), b += __umulhi(pixel.b, weight);
    }

    __device__ __forceinline__ Rgb masked(unsigned mask) const { return {r & mask, g & mask, b & mask}; }
};

// The source pixels that one output pixel averages, along one axis.
struct Taps {
    int first, last;
    const unsigned* weights;
};

struct Table {
    const int* entries;
    int stride, start, outputs;

    // A tile may pass the frame's edge; its spare threads repeat the nearest pixel.
    __device__ __forceinline__ Taps operator[](int output) const {
        const int* entry = entries + (unsigned)(max(min(output - start, outputs - 1), 0) * stride);
        return {entry[0], entry[1], (const unsigned*)entry + 2};
    }

    __device__ __forceinline__ bool covers(int output) const {
        return (unsigned)(output - start) < (unsigned)outputs;
    }
};

__device__ __forceinline__ unsigned to_byte(int value) { return min(max(value, 0), 255); }

__device__ __forceinline__ Rgb from_yuv(int y, int u, int v) {
    // BT.601, limited range, in 20-bit fixed point so that it rounds as OpenCV does.
    constexpr int ONE = 1 << 20;
    y = int(1.164 * ONE) * max(y - 16, 0) + ONE / 2, u -= 128, v -= 128;
    return {to_byte((y + int(1.596 * ONE) * v) >> 20),
            to_byte((y - int(0.813 * ONE) * v - int(0.391 * ONE) * u) >> 20),
            to_byte((y + int(2.018 * ONE) * u) >> 20)};
}

__device__ __forceinline__ Rgb read_yuv(const unsigned char* row, int x, const FrameParams& p) {
    const unsigned char* pair = row + (x & ~1) * 2;
    return from_yuv(row[x * 2 + p.offsets[0]], pair[p.offsets[1]], pair[p.offsets[2]]);
}

// A row's taps, which count from `row`. That is at an even pixel.
__device__ __forceinline__ Rgb filter_row(const unsigned char* row, Taps taps, const FrameParams& p) {
    Rgb sum = {p.row_half, p.row_half, p.row_half};
    if (p.is_yuv) {
#pragma unroll 1
        for (int x = taps.first; x <= taps.last; ++x) sum.add(read_yuv(row, x, p), __ldg(taps.weights++));
    } else {
#pragma unroll 1
        for (int at = taps.first * p.channels; at <= taps.last * p.channels; at += p.channels)
            sum.add({row[at + p.offsets[0]], row[at + p.offsets[1]], row[at + p.offsets[2]]}, __ldg(taps.weights++));
    }
    return sum.masked(p.row_mask);
}

// However the bytes are aligned.
__device__ __forceinline__ int vectors_for(int bytes) { return (bytes + 2 * (sizeof(uint4) - 1)) / sizeof(uint4); }

// Rows of the frame under one tile, and where they go in shared memory.
struct Window {
    const unsigned char* start;
    int pitch, row_bytes, row_vectors;

    __device__ __forceinline__ int misalignment(int row) const {
        return ((unsigned)(unsigned long long)start + row * pitch) % sizeof(uint4);
    }

    __device__ __forceinline__ int staged_at(int row) const {
        return row * row_vectors * sizeof(uint4) + misalignment(row);
    }

    __device__ __forceinline__ void copy(int rows, uint4* stage) const {
        const unsigned reciprocal = ~0u / row_vectors;  // exact for so few vectors, given the 1 below
#pragma unroll 1
        for (int first = threadIdx.x; first < rows * row_vectors; first += LOADS * THREADS) {
            uint4 loaded[LOADS] = {};
#pragma unroll
            for (int j = 0, i = first; j < LOADS; ++j, i += THREADS) {
                const int row = __umulhi(i + 1, reciprocal);
                const int offset = (i - row * row_vectors) * sizeof(uint4) - misalignment(row);
                if (row < rows && offset < row_bytes)
                    loaded[j] = __ldg((const uint4*)(start + (long long)row * pitch + offset));
            }
#pragma unroll
            for (int j = 0; j < LOADS; ++j) stage[first + j * THREADS] = loaded[j];
        }
    }
};
static_assert(STAGE_VECTORS / 2 % (LOADS * THREADS) == 0, "`copy` writes whole rounds of loads");

// The colour under a window of NV12 or I420, as lines: one of U and V pairs for two rows of the
// frame, or one of U and then one of V. In I420, two lines share each row of the array.
struct Colours {
    const FrameParams& p;
    int left, first_row, bytes, vectors;  // the last two are a line's

    __device__ __forceinline__ const unsigned char* line(int index) const {
        if (p.planes == 1) return p.pixels + (long long)(p.frame_height + first_row / 2 + index) * p.pitch + left;
        const int half_row = first_row / 2 + index / 2 + index % 2 * (p.frame_height / 2);
        return p.pixels + (long long)(p.frame_height + half_row / 2) * p.pitch +
               (half_row % 2 * p.frame_width + left) / 2;
    }

    // The first line for a row of the window.
    __device__ __forceinline__ int index_for(int row) const {
        return ((first_row + row) / 2 - first_row / 2) * p.planes;
    }

    __device__ __forceinline__ void copy(int rows, uint4* stage) const {
#pragma unroll 2
        for (int i = threadIdx.x; i < (index_for(rows - 1) + p.planes) * vectors; i += THREADS) {
            const unsigned char* start = line(i / vectors);
            const int offset = i % vectors * sizeof(uint4) - (unsigned long long)start % sizeof(uint4);
            if (offset < bytes) stage[i] = __ldg((const uint4*)(start + offset));
        }
    }

    // With no `stage`, it is read from the frame.
    __device__ __forceinline__ const unsigned char* find(int index, const uint4* stage) const {
        if (!stage) return line(index);
        return (const unsigned char*)(stage + index * vectors) + (unsigned long long)line(index) % sizeof(uint4);
    }

    __device__ __forceinline__ Rgb filter_row(const unsigned char* y, int row, Taps taps, const uint4* stage) const {
        const unsigned char* u = find(index_for(row), stage);
        const unsigned char* v = p.planes == 1 ? u + 1 : find(index_for(row) + 1, stage);
        Rgb sum = {p.row_half, p.row_half, p.row_half};
#pragma unroll 1
        for (int x = taps.first; x <= taps.last; ++x) {
            const int at = x >> 1 << (2 - p.planes);
            sum.add(from_yuv(y[x], u[at], v[at]), __ldg(taps.weights++));
        }
        return sum.masked(p.row_mask);
    }
};

// `filter_row` for a thread's staged rows, with no loop over the taps. Spare taps have no weight.
template <int CHANNELS>
__device__ __forceinline__ void filter_few_taps(const unsigned char* copy, const Window& window, int rows,
                                                Taps taps, const FrameParams& p, Rgb* filtered) {
    unsigned weights[FEW_TAPS];
#pragma unroll
    for (int i = 0; i < FEW_TAPS; ++i) weights[i] = __ldg(taps.weights + i);
    copy += taps.first * CHANNELS;
#pragma unroll
    for (int i = 0; i < MAX_ROWS / THREAD_ROWS; ++i) {
        const int row = threadIdx.x / TILE_WIDTH + i * THREAD_ROWS;
        if (row >= rows) break;
        const unsigned char* pixel = copy + window.staged_at(row);
        const unsigned char *r = pixel + p.offsets[0], *g = pixel + p.offsets[1], *b = pixel + p.offsets[2];
        Rgb sum = {p.row_half, p.row_half, p.row_half};
#pragma unroll
        for (int x = 0; x < FEW_TAPS; ++x) sum.add({r[x * CHANNELS], g[x * CHANNELS], b[x * CHANNELS]}, weights[x]);
        filtered[row * TILE_WIDTH] = sum.masked(p.row_mask);
    }
}

}  // namespace preprocessing

// With no `border`, -1, the image is FP32 planes. For a stem it is FP16 RGBX with the offsets added,
// inside a border of zeros that is never written.
extern "C" __global__ void __launch_bounds__(preprocessing::THREADS, 3)
preprocess(const FrameParams* params, float* image, int width, int height, int border, float red_offset,
           float green_offset, float blue_offset) {
    using namespace preprocessing;
    __shared__ uint4 stage[STAGE_VECTORS + 1];  // each has room for the spare taps
    __shared__ Rgb filtered[MAX_ROWS + FEW_TAPS - 1][TILE_WIDTH];

    const FrameParams p = *params;
    const Table columns = {(const int*)(params + 1), p.x_stride, p.inner_left, p.inner_width};
    const Table rows = {columns.entries + p.inner_width * p.x_stride, p.y_stride, p.inner_top,
                        p.inner_height};
    const int tile_x = blockIdx.x * TILE_WIDTH, tile_y = blockIdx.y * TILE_HEIGHT;
    const int column = threadIdx.x % TILE_WIDTH, thread_row = threadIdx.x / TILE_WIDTH;

    // The window under this tile, widened to whole pairs of pixels for YUV.
    const int left = columns[tile_x].first & ~1;
    const int right = columns[tile_x + TILE_WIDTH - 1].last | p.is_yuv;
    const int top = rows[tile_y].first, bottom = rows[tile_y + TILE_HEIGHT - 1].last;
    const int row_bytes = (right - left + 1) * p.channels;
    const int row_vectors = vectors_for(row_bytes);
    // Planes of colour get half of the stage. Two lines of I420 take at most two more vectors.
    const int room = p.planes ? STAGE_VECTORS / 2 : STAGE_VECTORS, row_room = row_vectors + p.planes;
    const bool staged = row_room <= room;  // unless it shrinks some 100 times
    const int batch = staged && row_room * MAX_ROWS > room ? room / row_room : MAX_ROWS;
    Taps across = columns[tile_x + column];
    across.first -= left, across.last -= left;

    const unsigned half = 1u << p.image_shift >> 1;
    Rgb sums[PIXELS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < PIXELS_PER_THREAD; ++i) sums[i] = {half, half, half};
    for (int first_row = top; first_row <= bottom; first_row += batch) {
        const int row_count = min(batch, bottom - first_row + 1);
        const Window window = {p.pixels + (long long)first_row * p.pitch + left * p.channels, p.pitch,
                               row_bytes, row_vectors};
        const int line_bytes = row_bytes >> (p.planes == 2);
        const Colours colours = {p, left, first_row, line_bytes, vectors_for(line_bytes)};
        if (staged) window.copy(row_count, stage);
        if (staged && p.planes) colours.copy(row_count, stage + room);
        __syncthreads();

        const unsigned char* copy = (const unsigned char*)stage;
        if (p.planes) {
            for (int i = thread_row; i < row_count; i += THREAD_ROWS) {
                const unsigned char* y = staged ? copy + window.staged_at(i) : window.start + (long long)i * p.pitch;
                filtered[i][column] = colours.filter_row(y, i, across, staged ? stage + room : nullptr);
            }
        } else if (!staged) {
            for (int i = thread_row; i < row_count; i += THREAD_ROWS)
                filtered[i][column] = filter_row(window.start + (long long)i * p.pitch, across, p);
        } else if (p.x_stride == 2 + FEW_TAPS && p.channels == 3) {
            filter_few_taps<3>(copy, window, row_count, across, p, &filtered[0][column]);
        } else if (p.x_stride == 2 + FEW_TAPS && p.channels == 4) {
            filter_few_taps<4>(copy, window, row_count, across, p, &filtered[0][column]);
        } else {
            for (int i = thread_row; i < row_count; i += THREAD_ROWS)
                filtered[i][column] = filter_row(copy + window.staged_at(i), across, p);
        }
        __syncthreads();

        if (p.y_stride == 2 + FEW_TAPS && bottom - top < batch) {
#pragma unroll
            for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
                const Taps down = rows[tile_y + thread_row + i * THREAD_ROWS];
#pragma unroll
                for (int y = 0; y < FEW_TAPS; ++y)
                    sums[i].add_high(filtered[down.first - top + y][column], __ldg(down.weights + y));
            }
            break;
        }
#pragma unroll
        for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
            const Taps down = rows[tile_y + thread_row + i * THREAD_ROWS];
            const int first = max(down.first, first_row), last = min(down.last, first_row + row_count - 1);
            const unsigned* weight = down.weights + (first - down.first);
#pragma unroll 1
            for (int y = first - first_row; y <= last - first_row; ++y)
                sums[i].add_high(filtered[y][column], __ldg(weight++));
        }
    }

#pragma unroll
    for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
        const int x = tile_x + column, y = tile_y + thread_row + i * THREAD_ROWS;
        if (x >= width || y >= height) continue;
        const bool in_frame = columns.covers(x) && rows.covers(y);
        const auto scaled = [&](unsigned sum) { return (in_frame ? sum >> p.image_shift : p.fill) * p.scale; };
        const float r = scaled(sums[i].r), g = scaled(sums[i].g), b = scaled(sums[i].b);
        if (border < 0) {
            float* red = image + y * width + x;
            red[0] = r, red[width * height] = g, red[2 * width * height] = b;
        } else {
            ((uint2*)image)[(y + border) * (width + 2 * border) + x + border] = {
                to_halves(r + red_offset, g + green_offset), to_half(b + blue_offset)};
        }
    }
}
