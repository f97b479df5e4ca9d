// What the stand-in driver knows, and the rules that every call passes through.
#pragma once
#include <cuda.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

// Device 0 poses as a desktop GPU and device 1 as a Jetson.
constexpr int DEVICES = 2, INTEGRATED_DEVICE = 1;

struct CUctx_st {
    int retained = 0;
};

struct Resource {
    CUcontext owner;
    virtual ~Resource() = default;
};

using Work = std::function<void()>;

struct CUgraph_st : Resource {
    std::vector<Work> work;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st : Resource {
    bool blocking = true, polled = false;
    std::deque<Work> pending;
    bool capturing = false, capture_broken = false;
    CUstreamCaptureMode capture_mode;
    std::thread::id capturer;
    std::vector<Work> captured;
};

struct CUevent_st : Resource {
    CUstream stream = nullptr;
};

struct Allocation : Resource {
    size_t size;
    bool on_host, mapped;
};

// Thrown to end a call. One with a reason is a fault in the caller, and is kept for the tests.
struct Refusal {
    CUresult status;
    std::string reason;
};

struct Failure {
    int calls_before;
    int times;
    CUresult status;
};

struct Driver {
    std::recursive_mutex lock;
    bool initialised = false;
    CUctx_st contexts[DEVICES];
    std::map<const void*, Resource*> live;
    std::map<std::string, int> calls;
    std::map<std::string, Failure> failures;
    std::string violations;
};

extern Driver& driver;
extern thread_local std::vector<CUcontext> context_stack;

inline void require(bool condition, const char* reason, CUresult status = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) throw Refusal{status, reason};
}

inline CUcontext current_context() {
    require(!context_stack.empty(), "no context is current", CUDA_ERROR_INVALID_CONTEXT);
    return context_stack.back();
}

template <class T>
T* adopt(T* resource, const void* handle = nullptr) {
    resource->owner = current_context();
    driver.live[handle ? handle : resource] = resource;
    return resource;
}

template <class T>
T* usable(T* handle) {
    require(driver.live.count(handle), "the handle is not live", CUDA_ERROR_INVALID_HANDLE);
    require(handle->owner == current_context(), "the handle is another context's");
    return handle;
}

template <class T>
void destroy(T* handle) {
    driver.live.erase(usable(handle));
    delete handle;
}

// memory.cpp
const Allocation* find_allocation(const void* address, size_t bytes);
void require_on_device(const void* address, size_t bytes);

// streams.cpp
void enqueue(CUstream stream, Work work);
void finish_blocking_streams();
void refuse_during_capture();

CUresult guarded(const char* name, const std::function<void()>& body);
#define CALL(...) \
    { return guarded(__func__, [&] __VA_ARGS__); }
