// Modules and launches. A launch is checked against the PTX, then runs the .cu source on the CPU.
#include <cstdio>
#include <sstream>

#include "../cuda_on_cpu.h"
#include "state.h"

struct CUfunc_st {
    std::string name;
    CUmodule module;
    std::vector<size_t> offsets;
    size_t parameter_bytes = 0;
    unsigned max_threads = 1024;
};

struct CUmod_st : Resource {
    std::map<std::string, CUfunc_st> functions;
};

static void parse_ptx(CUmodule module, const char* text) {
    std::istringstream lines(text);
    CUfunc_st* entry = nullptr;
    char name[64];
    for (std::string line; getline(lines, line);) {
        unsigned a, b;
        if (sscanf(line.c_str(), ".version %u.%u", &a, &b) == 2) {
            require(10 * a + b <= 74, "PTX newer than CUDA 11.4", CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        } else if (sscanf(line.c_str(), ".visible .entry %63[^(]", name) == 1) {
            entry = &(module->functions[name] = {name, module});
        } else if (entry && sscanf(line.c_str(), " .param .%*c%u", &a) == 1) {
            const size_t size = a / 8, offset = (entry->parameter_bytes + size - 1) / size * size;
            entry->offsets.push_back(offset);
            entry->parameter_bytes = offset + size;
        } else if (entry && sscanf(line.c_str(), ".maxntid %u", &a) == 1) {
            entry->max_threads = a;
        }
    }
}

// The arguments are copied here, so a captured launch keeps the ones that it was given.
static Work bind_launch(const CUfunc_st& function, Index blocks, unsigned threads, std::string arguments) {
    return [=] {
        usable(function.module);
        auto number = [&](int i) { return *(const int*)&arguments[function.offsets.at(i)]; };
        auto pointer = [&](int i, size_t bytes) {
            void* address = *(void* const*)&arguments[function.offsets.at(i)];
            require_on_device(address, bytes);
            return address;
        };
        auto params = (FrameParams*)pointer(0, sizeof(FrameParams));
        Work kernel;
        if (function.name == "preprocess") {
            const int width = number(2), height = number(3);
            const size_t frame_bytes = (size_t)params->pitch * params->height;
            require_on_device(params->pixels, (frame_bytes + 15) / 16 * 16);
            kernel = std::bind(preprocess, params, (float*)pointer(1, 12 * width * height), width, height);
        } else {
            const int scratch = number(4), side = number(5), boxes = number(6), classes = number(7);
            auto grid = (float*)pointer(1, 4 * side * side * (5 * boxes + classes));
            auto results = (int*)pointer(3, 16 + 24 * side * side * boxes * classes);
            kernel = std::bind(decode_nms, params, grid, pointer(2, scratch), results, scratch, side,
                               boxes, classes);
        }
        try {
            run_grid(blocks, threads, kernel);
        } catch (const std::runtime_error& error) {
            require(false, error.what(), CUDA_ERROR_LAUNCH_FAILED);
        }
    };
}

extern "C" {

CUresult cuModuleLoadDataEx(CUmodule* module, const void* ptx, unsigned options, CUjit_option*,
                            void** values) {
    if (options >= 4) *(char*)values[0] = *(char*)values[2] = 0, values[1] = values[3] = nullptr;  // empty logs
    CALL({ parse_ptx(*module = adopt(new CUmod_st), (const char*)ptx); })
}

CUresult cuModuleUnload(CUmodule module) CALL({ destroy(module); })

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) CALL({
    require(usable(module)->functions.count(name), "no such kernel", CUDA_ERROR_NOT_FOUND);
    *function = &module->functions[name];
})

CUresult cuFuncSetBlockShape(CUfunction function, int, int, int) CALL({ usable(function->module); })

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned x, unsigned y, unsigned z, unsigned shared_bytes, CUstream stream,
                        void**, void** extra) CALL({
    require(grid_x && grid_y && grid_y <= 65535 && grid_z == 1, "a grid past the device's limits");
    require(x && x <= function->max_threads && y * z == 1, "a block past the kernel's limits");
    require(!shared_bytes, "dynamic shared memory is not in the stand-in");
    const size_t bytes = *(size_t*)extra[3];
    require(bytes == function->parameter_bytes, "the arguments do not fit the PTX's parameters");
    enqueue(stream, bind_launch(*function, {grid_x, grid_y}, x, std::string((char*)extra[1], bytes)));
})
}
