// Runs one kernel on buffers of exactly their stated size, so that the sanitizers see any overrun.
//
// Standard input: a `Request`, the parameter block, then the frame or the grid.
// Standard output: the image or the results.
#include <cstdio>
#include <cstdlib>

#include "cuda_on_cpu.h"

struct Request {
    int is_decode, blocks_x, blocks_y, threads, params_bytes, input_bytes, output_bytes, arguments[4];
};

static void* poisoned(size_t bytes) { return memset(malloc(bytes), 0xff, bytes); }

static void read_all(void* into, size_t bytes) {
    if (fread(into, 1, bytes, stdin) != bytes) exit(2);
}

int main() {
    Request request;
    read_all(&request, sizeof request);
    auto params = (FrameParams*)poisoned(request.params_bytes);
    read_all(params, request.params_bytes);
    void *input = poisoned(request.input_bytes), *output = poisoned(request.output_bytes);
    read_all(input, request.input_bytes);
    params->pixels = (unsigned char*)input + (size_t)params->pixels;  // sent as an offset
    const int* n = request.arguments;
    void* scratch = poisoned(request.is_decode ? n[0] : 1);
    run_grid({(unsigned)request.blocks_x, (unsigned)request.blocks_y}, request.threads, [&] {
        if (request.is_decode) {
            decode_nms(params, (float*)input, scratch, (int*)output, n[0], n[1], n[2], n[3]);
        } else {
            preprocess(params, (float*)output, n[0], n[1]);
        }
    });
    fwrite(output, 1, request.output_bytes, stdout);
    free(params), free(input), free(output), free(scratch);
}
