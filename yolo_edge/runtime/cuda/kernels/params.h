// What changes from frame to frame. It sits in device memory, so the graph is captured only once.
// `pack_params` in layout.py writes it, followed by the resize tables for x and for y.
#pragma once

struct FrameParams {
    const unsigned char* pixels;
    int width, height;  // of the region that is looked at; the tables say where that is
    int pitch, channels;
    int offsets[3];  // of R, G and B in a pixel; of Y, U and V in a pair of pixels
    int is_yuv;
    int x_stride, y_stride;       // ints per output pixel in each table
    unsigned row_half, row_mask;  // how the pass across is rounded
    int image_shift;              // the bits rounded away after the pass down
    int inner_left, inner_top, inner_width, inner_height;  // the input's pixels under the frame
    float origin_x, origin_y, gain_x, gain_y;              // from the input back to the frame
    int fill;                    // the input's other pixels, before scaling
    float scale;                 // from what is left to 0..1
    float conf, iou;
    int max_detections;
    int planes;  // of colour, below the plane of Y: 1 in NV12 and 2 in I420
    int frame_width, frame_height;
};
