// Decode, threshold, per-class NMS and sort, in one block. The twin of decode.py.
//
// Greedy NMS runs in rounds, all classes at once. A candidate with no better undecided neighbour
// is kept, and its neighbours are dropped. That is the serial result, in a few rounds.
#include "params.h"

namespace decoding {

constexpr int THREADS = 1024, WARP = 32;  // as in layout.py
constexpr int SHARED_BYTES = 44 * 1024;
constexpr int NOT_FINITE = -1;

// A candidate, sortable as one number: kept, then score, then the lower box and class.
// Scores are positive, so their bits order as they do. A dropped candidate is 0.
using Key = unsigned long long;
constexpr Key KEPT = 1ull << 63;

__device__ __forceinline__ Key make_key(float score, int box, int class_id) {
    return (Key)__float_as_uint(score) << 32 | ~(unsigned)(box << 16 | class_id);
}
__device__ __forceinline__ float score_of(Key key) { return __uint_as_float((key & ~KEPT) >> 32); }
__device__ __forceinline__ int box_of(Key key) { return ~(unsigned)key >> 16; }
__device__ __forceinline__ int class_of(Key key) { return ~(unsigned)key & 0xffff; }
__device__ __forceinline__ bool is_undecided(Key key) { return key && !(key & KEPT); }

struct alignas(16) Corners {
    float x1, y1, x2, y2;
};

struct Counts {
    int candidates, live_boxes, kept;
};

// `scratch_bytes` in layout.py gives the size of these arrays.
struct Workspace {
    int boxes, classes, words;  // a set of boxes is `words` words of bits
    Corners* corners;
    Key* keys;
    float* confidences;
    int* class_starts;    // where a box's class values are in the grid
    int* live;            // the boxes that have a candidate
    unsigned* is_live;    // one set
    unsigned* overlaps;   // a set per box
    unsigned* undecided;  // a set per class
    unsigned* kept;       // a set per class
};

__device__ __forceinline__ int power_of_two_from(int count) {
    return count > 1 ? 1 << (32 - __clz(count - 1)) : 1;
}

__device__ __forceinline__ int set_words(int boxes, int classes) {
    return (1 + boxes + 2 * classes) * ((boxes + 31) / 32);
}

__device__ __forceinline__ Workspace carve(Corners* memory, int boxes, int classes) {
    Workspace w = {boxes, classes, (boxes + 31) / 32, memory};
    w.keys = (Key*)(w.corners + boxes);
    w.confidences = (float*)(w.keys + power_of_two_from(boxes * classes));
    w.class_starts = (int*)(w.confidences + boxes);
    w.live = w.class_starts + boxes;
    w.is_live = (unsigned*)(w.live + boxes);
    w.overlaps = w.is_live + w.words;
    w.undecided = w.overlaps + boxes * w.words;
    w.kept = w.undecided + classes * w.words;
    return w;
}

// Returns whether `box` is new to the set.
__device__ __forceinline__ bool insert(unsigned* set, int box) {
    const unsigned bit = 1u << (box & 31);
    return !(atomicOr(set + (box >> 5), bit) & bit);
}

__device__ __forceinline__ Key key_for(const Workspace& w, const float* grid, int box, int class_id) {
    return make_key(w.confidences[box] * grid[w.class_starts[box] + class_id], box, class_id);
}

__device__ __forceinline__ void decode_boxes(const Workspace& w, const float* grid, int side,
                                             int per_cell) {
    for (int box = threadIdx.x; box < w.boxes; box += THREADS) {
        const int cell = box / per_cell, start = cell * (5 * per_cell + w.classes);
        const float* values = grid + start + 5 * (box % per_cell);
        const float x = (values[0] + cell % side) / side, y = (values[1] + cell / side) / side;
        const float half_width = fabsf(values[2]) * 0.5f, half_height = fabsf(values[3]) * 0.5f;
        w.corners[box] = {x - half_width, y - half_height, x + half_width, y + half_height};
        w.confidences[box] = values[4];
        w.class_starts[box] = start + 5 * per_cell;
    }
}

__device__ __forceinline__ void collect_candidates(const Workspace& w, const float* grid, float conf,
                                                   Counts& counts) {
    for (int i = threadIdx.x; i < w.boxes * w.classes; i += THREADS) {
        const int box = i / w.classes, class_id = i % w.classes;
        const float score = w.confidences[box] * grid[w.class_starts[box] + class_id];
        if (!(score > conf)) continue;
        w.keys[atomicAdd(&counts.candidates, 1)] = make_key(score, box, class_id);
        insert(w.undecided + class_id * w.words, box);
        if (insert(w.is_live, box)) w.live[atomicAdd(&counts.live_boxes, 1)] = box;
    }
}

__device__ __forceinline__ float iou(Corners a, Corners b) {
    const float width = fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1);
    const float height = fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1);
    if (width <= 0 || height <= 0) return 0;
    const float areas = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1);
    return width * height / (areas - width * height);
}

// Each pair once, for all classes: every live box meets those up to half a circle ahead of it.
__device__ __forceinline__ void find_overlaps(const Workspace& w, int live, float limit) {
    for (int gap = 1 + threadIdx.x / WARP; 2 * gap <= live; gap += THREADS / WARP) {
        for (int i = threadIdx.x % WARP; i < (2 * gap == live ? gap : live); i += WARP) {
            const int a = w.live[i], b = w.live[i + gap < live ? i + gap : i + gap - live];
            if (!(iou(w.corners[a], w.corners[b]) > limit)) continue;
            insert(w.overlaps + a * w.words, b);
            insert(w.overlaps + b * w.words, a);
        }
    }
}

__device__ __forceinline__ bool has_better_neighbour(const Workspace& w, const float* grid, Key key) {
    const unsigned* neighbours = w.overlaps + box_of(key) * w.words;
    const unsigned* undecided = w.undecided + class_of(key) * w.words;
    for (int word = 0; word < w.words; ++word) {
        for (unsigned bits = neighbours[word] & undecided[word]; bits; bits &= bits - 1) {
            if (key_for(w, grid, word * 32 + __ffs(bits) - 1, class_of(key)) > key) return true;
        }
    }
    return false;
}

__device__ __forceinline__ bool has_kept_neighbour(const Workspace& w, Key key) {
    unsigned found = 0;
    for (int word = 0; word < w.words; ++word)
        found |= w.overlaps[box_of(key) * w.words + word] & w.kept[class_of(key) * w.words + word];
    return found;
}

__device__ __forceinline__ void suppress(const Workspace& w, const float* grid, Counts& counts) {
    const int candidates = counts.candidates;
    bool waiting;
    do {
        for (int i = threadIdx.x; i < candidates; i += THREADS) {
            const Key key = w.keys[i];
            if (!is_undecided(key) || has_better_neighbour(w, grid, key)) continue;
            w.keys[i] = key | KEPT;
            insert(w.kept + class_of(key) * w.words, box_of(key));
            atomicAdd(&counts.kept, 1);
        }
        __syncthreads();

        // A kept candidate may stay in the undecided set: all its neighbours leave it here.
        waiting = false;
        for (int i = threadIdx.x; i < candidates; i += THREADS) {
            const Key key = w.keys[i];
            if (!is_undecided(key)) continue;
            if (has_kept_neighbour(w, key)) {
                const int box = box_of(key);
                atomicAnd(w.undecided + class_of(key) * w.words + (box >> 5), ~(1u << (box & 31)));
                w.keys[i] = 0;
            } else {
                waiting = true;
            }
        }
    } while (__syncthreads_or(waiting));
}

// A bitonic sort of `count` keys, a power of two.
__device__ __forceinline__ void sort_falling(Key* keys, int count) {
    for (int run = 2; run <= count; run *= 2) {
        for (int gap = run / 2; gap > 0; gap /= 2) {
            for (int pair = threadIdx.x; pair < count / 2; pair += THREADS) {
                const int low = 2 * pair - (pair & (gap - 1));
                const Key a = keys[low], b = keys[low + gap];
                if ((a < b) == !(low & run)) keys[low] = b, keys[low + gap] = a;
            }
            __syncthreads();
        }
    }
}

__device__ __forceinline__ float to_pixels(float fraction, float origin, float gain, int size) {
    return fminf(fmaxf((fraction - origin) * gain, 0.0f), 1.0f) * size;
}

// `results` holds the count in a 16-byte header, then room for every candidate's corners, then
// their scores, then their classes.
__device__ __forceinline__ void write_results(const Workspace& w, const FrameParams& p, int count,
                                              int* results) {
    Corners* boxes = (Corners*)results + 1;
    float* scores = (float*)(boxes + w.boxes * w.classes);
    int* class_ids = (int*)(scores + w.boxes * w.classes);
    for (int i = threadIdx.x; i < count; i += THREADS) {
        const Key key = w.keys[i];
        const Corners c = w.corners[box_of(key)];
        boxes[i] = {to_pixels(c.x1, p.origin_x, p.gain_x, p.width),
                    to_pixels(c.y1, p.origin_y, p.gain_y, p.height),
                    to_pixels(c.x2, p.origin_x, p.gain_x, p.width),
                    to_pixels(c.y2, p.origin_y, p.gain_y, p.height)};
        scores[i] = score_of(key);
        class_ids[i] = class_of(key);
    }
    if (threadIdx.x == 0) results[0] = count;
}

__device__ __forceinline__ void run(const Workspace& w, const FrameParams& p, const float* grid,
                                    int side, int per_cell, Counts& counts, int* results) {
    bool broken = false;
    for (int i = threadIdx.x; i < side * side * (5 * per_cell + w.classes); i += THREADS)
        broken |= !isfinite(grid[i]);
    for (int i = threadIdx.x; i < set_words(w.boxes, w.classes); i += THREADS) w.is_live[i] = 0;
    if (threadIdx.x == 0) counts = {};
    decode_boxes(w, grid, side, per_cell);
    if (__syncthreads_or(broken)) {
        if (threadIdx.x == 0) results[0] = NOT_FINITE;
        return;
    }

    collect_candidates(w, grid, p.conf, counts);
    __syncthreads();

    const int padded = power_of_two_from(counts.candidates);
    for (int i = counts.candidates + threadIdx.x; i < padded; i += THREADS) w.keys[i] = 0;
    find_overlaps(w, counts.live_boxes, p.iou);
    __syncthreads();

    suppress(w, grid, counts);
    sort_falling(w.keys, padded);
    write_results(w, p, min(counts.kept, p.max_detections), results);
}

}  // namespace decoding

extern "C" __global__ void __launch_bounds__(decoding::THREADS)
decode_nms(const FrameParams* params, const float* grid, void* scratch, int* results,
           int scratch_bytes, int side, int per_cell, int classes) {
    using namespace decoding;
    __shared__ Corners fast_memory[SHARED_BYTES / sizeof(Corners)];
    __shared__ Counts counts;

    const FrameParams p = *params;
    const int boxes = side * side * per_cell;
    // Two calls, so that the compiler knows which memory each copy of the code works in.
    if (scratch_bytes <= SHARED_BYTES) {
        run(carve(fast_memory, boxes, classes), p, grid, side, per_cell, counts, results);
    } else {
        run(carve((Corners*)scratch, boxes, classes), p, grid, side, per_cell, counts, results);
    }
}
