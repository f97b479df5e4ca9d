// Streams, events and graphs. Nothing on a stream runs until something waits for it.
#include <utility>

#include "state.h"

static std::vector<CUstream> live_streams() {
    std::vector<CUstream> streams;
    for (auto [_, resource] : driver.live)
        if (auto stream = dynamic_cast<CUstream>(resource)) streams.push_back(stream);
    return streams;
}

static void break_capture(CUstream stream, const char* reason) {
    stream->capture_broken = true;
    require(false, reason, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

static void finish(CUstream stream) {
    if (stream->capturing) break_capture(stream, "a wait on a stream that is being captured");
    for (const Work& work : std::exchange(stream->pending, {})) work();
}

void enqueue(CUstream stream, Work work) {
    require(!usable(stream)->capture_broken, "", CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    if (stream->capturing) {
        stream->captured.push_back(work);
    } else {
        stream->pending.push_back(work);
    }
}

void finish_blocking_streams() {
    for (CUstream stream : live_streams())
        if (stream->blocking && stream->owner == current_context()) finish(stream);
}

void refuse_during_capture() {
    for (CUstream stream : live_streams()) {
        if (stream->capturing && (stream->capturer == std::this_thread::get_id() ||
                                  stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL))
            break_capture(stream, "an allocation or a free during a capture");
    }
}

extern "C" {

CUresult cuCtxSynchronize() CALL({
    for (CUstream stream : live_streams()) {
        if (stream->owner != current_context()) continue;
        if (stream->capturing) break_capture(stream, "");  // whichever thread is capturing
        finish(stream);
    }
})

CUresult cuStreamCreate(CUstream* stream, unsigned flags) CALL({
    (*stream = adopt(new CUstream_st))->blocking = !(flags & CU_STREAM_NON_BLOCKING);
})

CUresult cuStreamDestroy(CUstream stream) CALL({ destroy(stream); })

CUresult cuStreamSynchronize(CUstream stream) CALL({
    stream == CU_STREAM_LEGACY ? finish_blocking_streams() : finish(usable(stream));
})

// Work is never done at the first look, so a caller must ask again.
CUresult cuStreamQuery(CUstream stream) CALL({
    bool first_look = !usable(stream)->pending.empty() && !stream->polled;
    stream->polled = first_look;
    require(!first_look, "", CUDA_ERROR_NOT_READY);
    finish(stream);
})

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) CALL({
    enqueue(stream, [=] {
        driver.lock.unlock();  // a Python callback waits for the GIL, whose holder may call in
        function(data);
        driver.lock.lock();
    });
})

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) CALL({
    *status = (CUstreamCaptureStatus)usable(stream)->capturing;
})

CUresult cuEventCreate(CUevent* event, unsigned) CALL({ *event = adopt(new CUevent_st); })
CUresult cuEventDestroy(CUevent event) CALL({ destroy(event); })
CUresult cuEventRecord(CUevent event, CUstream stream) CALL({ usable(event)->stream = usable(stream); })
CUresult cuEventElapsedTime(float* time, CUevent, CUevent) CALL({ *time = 1; })

CUresult cuEventSynchronize(CUevent event) CALL({
    if (CUstream stream = std::exchange(usable(event)->stream, nullptr)) finish(usable(stream));
})

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) CALL({
    require(!usable(stream)->capturing, "the stream is already being captured");
    stream->capturing = true, stream->capture_mode = mode;
    stream->capturer = std::this_thread::get_id();
})

// Even when made to fail, this ends the capture, as the real call does.
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) CALL({
    require(std::exchange(usable(stream)->capturing, false), "the stream is not being captured");
    auto work = std::exchange(stream->captured, {});
    bool broken = std::exchange(stream->capture_broken, false);
    *graph = nullptr;
    require(!broken && !driver.failures.erase("cuStreamEndCapture"), "",
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    (*graph = adopt(new CUgraph_st))->work = work;
})

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) CALL({
    (*executable = adopt(new CUgraphExec_st))->work = usable(graph)->work;
})

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) CALL({
    for (const Work& work : usable(executable)->work) enqueue(stream, work);
})

CUresult cuGraphDestroy(CUgraph graph) CALL({ destroy(graph); })
CUresult cuGraphExecDestroy(CUgraphExec executable) CALL({ destroy(executable); })
}
