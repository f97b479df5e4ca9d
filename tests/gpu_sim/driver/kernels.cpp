// Modules and launches. A launch is checked against the PTX, then runs the .cu source on the CPU.
#include <cstdio>
#include <sstream>

#include "../cuda_on_cpu.h"
#include "state.h"

struct Parameter {
    size_t offset, size;
    bool is_float;
};

struct CUfunc_st {
    std::string name;
    CUmodule module;
    std::vector<Parameter> parameters;
    size_t parameter_bytes = 0;
    unsigned max_threads = 1024;
};

struct CUmod_st : Resource {
    std::map<std::string, CUfunc_st> functions;
};

static void parse_ptx(CUmodule module, const char* text) {
    std::istringstream lines(text);
    CUfunc_st* entry = nullptr;
    char name[64], type;
    for (std::string line; getline(lines, line);) {
        unsigned a, b;
        if (sscanf(line.c_str(), ".version %u.%u", &a, &b) == 2) {
            require(10 * a + b <= 74, "PTX newer than CUDA 11.4", CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        } else if (sscanf(line.c_str(), ".visible .entry %63[^(]", name) == 1) {
            entry = &(module->functions[name] = {name, module});
        } else if (entry && sscanf(line.c_str(), " .param .%c%u", &type, &a) == 2) {
            const size_t size = a / 8, offset = (entry->parameter_bytes + size - 1) / size * size;
            entry->parameters.push_back({offset, size, type == 'f'});
            entry->parameter_bytes = offset + size;
        } else if (entry && sscanf(line.c_str(), ".maxntid %u", &a) == 1) {
            entry->max_threads = a;
        }
    }
}

// How far the two kernels around the network reach. The sanitizers watch the others.
static void check_extents(const std::string& kernel, const std::vector<uint64_t>& given) {
    const auto reaches = [&](int i, size_t bytes) { require_on_device((void*)given[i], bytes); };
    if (kernel == "preprocess") {
        reaches(0, sizeof(FrameParams));
        const auto params = (FrameParams*)given[0];
        const int* tables = (int*)(params + 1) + params->inner_width * params->x_stride;
        size_t rows = tables[(params->inner_height - 1) * params->y_stride + 1] + 1;
        if (params->planes) rows = params->frame_height * 3 / 2;
        require_on_device(params->pixels, (params->pitch * rows + 15) / 16 * 16);
        const int width = given[2], height = given[3], border = given[4];
        reaches(1, border < 0 ? 12 * width * height : 8 * (width + 2 * border) * (height + 2 * border));
    } else if (kernel == "decode_nms") {
        const int side = given[5], boxes = given[6], classes = given[7];
        reaches(0, sizeof(FrameParams)), reaches(1, 4 * side * side * (5 * boxes + classes));
        reaches(2, given[4]), reaches(3, 16 + 24 * side * side * boxes * classes);
    }
}

// The arguments are copied here, so a captured launch keeps the ones that it was given.
static Work bind_launch(const CUfunc_st& function, Index blocks, unsigned threads, std::string packed) {
    return [=] {
        usable(function.module);
        Arguments arguments;
        for (auto [offset, size, is_float] : function.parameters) {
            const char* value = &packed[offset];
            if (is_float) {
                arguments.floats.push_back(*(float*)value);
            } else {
                arguments.integers.push_back(size == 8 ? *(uint64_t*)value : *(int*)value);
                if (size == 8) require_on_device(*(void**)value, 1);
            }
        }
        check_extents(function.name, arguments.integers);
        try {
            launch(function.name.c_str(), blocks, threads, arguments);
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
