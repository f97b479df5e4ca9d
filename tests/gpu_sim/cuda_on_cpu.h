// Lets the real .cu sources compile as C++ and run on the CPU, one block at a time.
//
// With OS_THREADS each CUDA thread is a real one, for the sanitizers. Otherwise each is a fiber
// that runs from one barrier to the next: fast, repeatable, and harsh on a missing barrier.
#pragma once
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct Index {
    unsigned x, y;
};
using std::isfinite, std::max, std::min;
inline int __clz(unsigned bits) { return std::countl_zero(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }

// Relaxed, as on a GPU: an atomic orders nothing around it.
inline int atomicAdd(int* at, int n) { return __atomic_fetch_add(at, n, __ATOMIC_RELAXED); }
inline unsigned atomicOr(unsigned* at, unsigned n) { return __atomic_fetch_or(at, n, __ATOMIC_RELAXED); }
inline unsigned atomicAnd(unsigned* at, unsigned n) { return __atomic_fetch_and(at, n, __ATOMIC_RELAXED); }

static Index blockIdx;
static std::atomic<int> votes;
static int verdict;
static void count_votes() noexcept { verdict = votes.exchange(0, std::memory_order_relaxed); }

#ifdef OS_THREADS

#define __shared__ static
static thread_local Index threadIdx;
static std::barrier<void (*)() noexcept>* block_barrier;
static void arrive() { block_barrier->arrive_and_wait(); }

static void run_block(unsigned threads, const std::function<void()>& kernel) {
    std::barrier<void (*)() noexcept> barrier(threads, count_votes);
    block_barrier = &barrier;
    std::vector<std::jthread> running;
    for (unsigned x = 0; x < threads; ++x) {
        running.emplace_back([x, &kernel] {
            threadIdx = {x, 0};
            kernel();
        });
    }
}

#else

#define __shared__ static __attribute__((section("shared_memory")))
extern char __start_shared_memory[], __stop_shared_memory[];
static Index threadIdx;

struct Fiber {
    jmp_buf resume;
    bool started, finished;
    char stack[32 * 1024];
};
static Fiber fibers[1024];
static jmp_buf scheduler;
static const std::function<void()>* current_kernel;

static void arrive() {
    if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

static void fiber_main() {
    for (;;) {
        (*current_kernel)();
        fibers[threadIdx.x].finished = true;
        arrive();
    }
}

// ucontext only starts a fiber: its own switch makes a system call each time.
__attribute__((noinline)) static void resume(Fiber& fiber) {
    if (_setjmp(scheduler)) return;
    if (fiber.started) _longjmp(fiber.resume, 1);
    fiber.started = true;
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    makecontext(&start, fiber_main, 0);
    setcontext(&start);
}

static void run_block(unsigned threads, const std::function<void()>& kernel) {
    memset(__start_shared_memory, 0xff, __stop_shared_memory - __start_shared_memory);
    current_kernel = &kernel;
    for (unsigned phase = 0, finished = 0; finished < threads; ++phase) {
        for (unsigned i = 0; i < threads; ++i) {
            threadIdx = {phase % 2 ? i : threads - 1 - i, 0};
            Fiber& fiber = fibers[threadIdx.x];
            fiber.finished = false;
            resume(fiber);
            finished += fiber.finished;
        }
        count_votes();
        if (finished % threads) {
            for (Fiber& fiber : fibers) fiber.started = false;
            throw std::runtime_error("some threads of a block missed a barrier");
        }
    }
}

#endif

static void __syncthreads() { arrive(); }

static int __syncthreads_or(int vote) {
    if (vote) votes.store(1, std::memory_order_relaxed);
    arrive();
    return verdict;
}

static void run_grid(Index blocks, unsigned threads, const std::function<void()>& kernel) {
    for (unsigned y = 0; y < blocks.y; ++y) {
        for (unsigned x = 0; x < blocks.x; ++x) {
            blockIdx = {x, y};
            run_block(threads, kernel);
        }
    }
}

#include "decode_nms.cu"
#include "preprocess.cu"
