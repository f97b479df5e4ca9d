// Allocations and copies. Fresh and freed memory is poisoned, and an address is not soon reused.
#include <cstdlib>
#include <cstring>

#include "state.h"

constexpr int POISON = 0xff;  // NaN as a float, -1 as an int
constexpr size_t QUARANTINE_BYTES = 64 << 20;

const Allocation* find_allocation(const void* address, size_t bytes) {
    auto after = driver.live.upper_bound(address);
    if (after == driver.live.begin()) return nullptr;
    auto [start, resource] = *--after;
    auto allocation = dynamic_cast<Allocation*>(resource);
    bool inside = allocation && (char*)address + bytes <= (char*)start + allocation->size;
    return inside ? allocation : nullptr;
}

void require_on_device(const void* address, size_t bytes) {
    auto allocation = find_allocation(address, bytes);
    require(allocation && (!allocation->on_host || allocation->mapped) &&
                allocation->owner == current_context(),
            "the GPU cannot reach that memory", CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void* allocate(size_t size, bool on_host, bool mapped) {
    current_context();
    refuse_during_capture();
    require(size, "an allocation of no bytes");
    void* memory = memset(aligned_alloc(256, (size + 255) / 256 * 256), POISON, size);
    auto allocation = adopt(new Allocation, memory);
    allocation->size = size, allocation->on_host = on_host, allocation->mapped = mapped;
    return memory;
}

static void release(void* memory, bool on_host) {
    static std::deque<std::pair<void*, size_t>> quarantine;
    static size_t quarantined;
    refuse_during_capture();
    auto allocation = find_allocation(memory, 1);
    require(allocation && driver.live.count(memory) && allocation->on_host == on_host, "a bad free");
    require(allocation->owner == current_context(), "a free in another context");
    quarantine.emplace_back(memset(memory, POISON, allocation->size), allocation->size);
    quarantined += allocation->size;
    driver.live.erase(memory);
    delete allocation;
    for (; quarantined > QUARANTINE_BYTES; quarantine.pop_front()) {
        quarantined -= quarantine.front().second;
        free(quarantine.front().first);
    }
}

// Both ends are checked when the copy runs, which is after the call that asked for it.
static Work copy(void* to, const void* from, size_t bytes, bool to_device, bool from_device) {
    return [=] {
        if (to_device) require_on_device(to, bytes);
        if (from_device) require_on_device(from, bytes);
        require(find_allocation(to, bytes) && find_allocation(from, bytes),
                "an asynchronous copy needs live, pinned memory");
        memcpy(to, from, bytes);
    };
}

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) CALL({
    *address = (CUdeviceptr)allocate(size, false, false);
})

CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) CALL({
    *address = allocate(size, true, flags & CU_MEMHOSTALLOC_DEVICEMAP);
})

CUresult cuMemFree(CUdeviceptr address) CALL({ release((void*)address, false); })
CUresult cuMemFreeHost(void* address) CALL({ release(address, true); })

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) CALL({
    require_on_device(host, 1);
    *address = (CUdeviceptr)host;
})

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) CALL({
    auto allocation = find_allocation((void*)address, 1);
    require(which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "an attribute that is not simulated");
    require(allocation, "");
    *(int*)value = allocation->owner - driver.contexts;
})

CUresult cuMemGetInfo(size_t* free, size_t* total) CALL({
    current_context();
    *free = 3ull << 30, *total = 8ull << 30;
})

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) CALL({
    require_on_device((void*)from, bytes);
    finish_blocking_streams();
    memcpy(to, (void*)from, bytes);
})

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) CALL({
    enqueue(stream, copy((void*)to, from, bytes, true, false));
})

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) CALL({
    enqueue(stream, copy(to, (void*)from, bytes, false, true));
})

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) CALL({
    enqueue(stream, copy((void*)to, (void*)from, bytes, true, true));
})

// For the TensorRT double, which reads and writes device memory as an engine would.
CUresult sim_check_device_memory(const void* address, size_t bytes) CALL({
    require_on_device(address, bytes);
})
}
