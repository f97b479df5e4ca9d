// Runs kernels on buffers of exactly their stated size, so that the sanitizers see any overrun.
//
// Standard input, as `run_launches` in on_cpu.py writes it: the buffers, then the launches.
// Standard output: the buffers.
#include <cstdio>
#include <cstdlib>

#include "cuda_on_cpu.h"

enum Kind { INTEGER, FLOAT, ADDRESS, ADDRESS_IN_PARAMS };

static void read_all(void* into, size_t bytes) {
    if (fread(into, 1, bytes, stdin) != bytes) exit(2);
}

template <class T = int>
static T next() {
    T value;
    read_all(&value, sizeof value);
    return value;
}

int main() {
    std::vector<std::pair<char*, size_t>> buffers(next());
    for (auto& [start, size] : buffers) size = next(), read_all(start = (char*)malloc(size), size);
    for (int launches = next(); launches--;) {
        const auto name = next<std::array<char, 32>>();
        const auto blocks = next<Index>();
        const int threads = next();
        Arguments arguments;
        for (int count = next(); count--;) {
            const int kind = next(), value = next(), offset = next();
            if (kind == INTEGER) arguments.integers.push_back(value);
            if (kind == FLOAT) arguments.floats.push_back(std::bit_cast<float>(value));
            if (kind == ADDRESS) arguments.integers.push_back((uint64_t)buffers[value].first + offset);
            // The first argument's block starts with the frame's address.
            if (kind == ADDRESS_IN_PARAMS) *(char**)arguments.integers[0] = buffers[value].first + offset;
        }
        launch(name.data(), blocks, threads, arguments);
    }
    for (auto [start, size] : buffers) fwrite(start, 1, size, stdout), free(start);
}
