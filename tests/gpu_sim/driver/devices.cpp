// Devices, contexts, and the tests' controls.
#include <cstdlib>
#include <cstring>

#include "state.h"

Driver& driver = *new Driver;  // never destroyed: pycuda calls in while the process exits
thread_local std::vector<CUcontext> context_stack;

CUresult guarded(const char* name, const std::function<void()>& body) {
    std::lock_guard held(driver.lock);
    ++driver.calls[name];
    auto failure = driver.failures.find(name);
    if (failure != driver.failures.end() && failure->second.calls_before-- <= 0 &&
        failure->second.times-- > 0 && strcmp(name, "cuStreamEndCapture"))
        return failure->second.status;
    try {
        require(driver.initialised || !strcmp(name, "cuInit"), "no cuInit", CUDA_ERROR_NOT_INITIALIZED);
        body();
        return CUDA_SUCCESS;
    } catch (const Refusal& refusal) {
        if (!refusal.reason.empty()) driver.violations += name + (": " + refusal.reason) + "\n";
        return refusal.status;
    }
}

extern "C" {

void sim_fail(const char* name, int calls_before, int times, int status) {
    driver.failures[name] = {calls_before, times, (CUresult)status};
}

void sim_reset() { driver.calls.clear(), driver.failures.clear(), driver.violations.clear(); }
const char* sim_violations() { return driver.violations.c_str(); }
int sim_live_resources() { return driver.live.size(); }
int sim_context_depth() { return context_stack.size(); }

const char* sim_calls() {
    static std::string text;
    text.clear();
    for (auto& [name, count] : driver.calls) text += name + " " + std::to_string(count) + "\n";
    return text.c_str();
}

int sim_unimplemented(const char* name) {
    return guarded(name, [] { require(false, "not in the stand-in", CUDA_ERROR_NOT_SUPPORTED); });
}

CUresult cuGetErrorName(CUresult, const char** name) { return *name = "CUDA_ERROR_SIMULATED", CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return *text = "simulated error", CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = 11040, CUDA_SUCCESS; }

CUresult cuInit(unsigned) CALL({
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    require(!visible || *visible, "", CUDA_ERROR_NO_DEVICE);
    driver.initialised = true;
})

CUresult cuDeviceGetCount(int* count) CALL({ *count = DEVICES; })

CUresult cuDeviceGet(CUdevice* device, int index) CALL({
    require(0 <= index && index < DEVICES, "no such device", CUDA_ERROR_INVALID_DEVICE);
    *device = index;
})

CUresult cuDeviceGetName(char* name, int size, CUdevice device) CALL({
    strncpy(name, device == INTEGRATED_DEVICE ? "Simulated Jetson" : "Simulated desktop GPU", size);
})

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) CALL({
    *major = 8, *minor = device == INTEGRATED_DEVICE ? 7 : 6;
})

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) CALL({
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) {
        *value = device == INTEGRATED_DEVICE ? 8 : 28;
    } else {
        require(attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED, "an attribute that the stand-in lacks");
        *value = device == INTEGRATED_DEVICE;
    }
})

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) CALL({
    ++(*context = &driver.contexts[device])->retained;
})

CUresult cuDevicePrimaryCtxRelease(CUdevice device) CALL({ --driver.contexts[device].retained; })

CUresult cuCtxPushCurrent(CUcontext context) CALL({
    require(context->retained, "the context is not retained", CUDA_ERROR_INVALID_CONTEXT);
    context_stack.push_back(context);
})

CUresult cuCtxSetCurrent(CUcontext context) CALL({ current_context(), context_stack.back() = context; })

// A green context is the device's own one here.
CUresult cuDeviceGetDevResource(CUdevice, CUdevResource* whole, CUdevResourceType type) CALL({
    require(type == CU_DEV_RESOURCE_TYPE_SM, "a resource that is not simulated");
    whole->type = type;
})

CUresult cuDevSmResourceSplitByCount(CUdevResource* parts, unsigned* count, const CUdevResource* whole,
                                     CUdevResource*, unsigned, unsigned least) CALL({
    require(*count == 1 && least && whole->type == CU_DEV_RESOURCE_TYPE_SM, "a split that is not simulated");
    *parts = *whole;
})

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* parts, unsigned) CALL({
    *description = (CUdevResourceDesc)parts;
})

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device, unsigned flags) CALL({
    require(description && flags == CU_GREEN_CTX_DEFAULT_STREAM, "a green context needs these");
    *green = (CUgreenCtx)&driver.contexts[device];
})

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) CALL({ *context = (CUcontext)green; })

CUresult cuCtxPopCurrent(CUcontext* context) CALL({
    *context = current_context();
    context_stack.pop_back();
})
}
