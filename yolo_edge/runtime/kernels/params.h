// What changes from frame to frame. It sits in device memory, so the graph is captured only once.
// `pack_params` in layout.py writes it.
#pragma once

// Output pixel i averages the source around origin + i * step, out to radius.
struct Sampling {
    float origin, step, radius;
};

struct FrameParams {
    const unsigned char* pixels;
    int width, height, pitch, channels;
    int offsets[3];  // of R, G and B in a pixel; of Y, U and V in a pair of pixels
    int is_yuv;
    int round_rows, round_output;  // to grey levels: Pillow does both, Darknet neither
    Sampling x, y;
    float conf, iou;
    int max_detections;
};
