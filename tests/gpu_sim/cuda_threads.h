// CUDA's threads on the CPU, one block at a time.
//
// With OS_THREADS each CUDA thread is a real one, for the sanitizers. Otherwise each is a fiber
// that runs from one barrier to the next: fast, repeatable, and harsh on a missing barrier.
#pragma once
#include <atomic>
#include <barrier>
#include <cstring>
#include <deque>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

constexpr unsigned WARP = 32, MOST_THREADS = 1024;

struct Index {
    unsigned x, y;
};
static Index blockIdx, blockDim, gridDim;
static std::atomic<int> votes;
static int verdict;
static void count_votes() noexcept { verdict = votes.exchange(0, std::memory_order_relaxed); }

// What a warp does together, once all of its threads have arrived.
using WarpStep = void (*)(unsigned warp);

#ifdef OS_THREADS

#define __shared__ static
static thread_local Index threadIdx;
static thread_local WarpStep warp_step;
static void run_warp_step() noexcept { warp_step(threadIdx.x / WARP); }

using Barrier = std::barrier<void (*)() noexcept>;
static std::deque<Barrier> barriers;  // the block's, then each warp's
static void meet_block() { barriers[0].arrive_and_wait(); }
static void meet_warp(WarpStep step) { warp_step = step, barriers[1 + threadIdx.x / WARP].arrive_and_wait(); }

static void run_block(const std::function<void()>& kernel) {
    barriers.clear();
    barriers.emplace_back(blockDim.x, count_votes);
    for (unsigned warp = 0; warp < blockDim.x / WARP; ++warp) barriers.emplace_back(WARP, run_warp_step);
    std::vector<std::jthread> running;
    for (unsigned x = 0; x < blockDim.x; ++x) {
        running.emplace_back([x, &kernel] {
            threadIdx = {x, 0};
            kernel();
        });
    }
}

#else

#define __shared__ static __attribute__((section("shared_memory")))
extern char __start_shared_memory[] __attribute__((weak)), __stop_shared_memory[] __attribute__((weak));
static Index threadIdx;

// A frame through the stem takes millions of switches, which setjmp and ucontext are too slow for.
__attribute__((naked, noipa)) static void switch_stack(void** leaving, void* entering) {
    asm("push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
}

struct Fiber {
    void* top;
    WarpStep waiting_for;
    alignas(16) void* stack[4096 + 136];  // an odd size, so that the stacks do not collide in the cache
};
static Fiber fibers[MOST_THREADS];
static void* scheduler;
static int direction;
static const std::function<void()>* current_kernel;

// The next thread of the warp goes on; after the last, the scheduler.
static void meet_warp(WarpStep step) {
    Fiber& own = fibers[threadIdx.x];
    own.waiting_for = step;
    const bool is_last = threadIdx.x % WARP == (direction > 0 ? WARP - 1 : 0);
    threadIdx.x += direction;
    switch_stack(&own.top, is_last ? scheduler : fibers[threadIdx.x].top);
}

static const WarpStep AT_BARRIER = (WarpStep)1, FINISHED = (WarpStep)2;
static void meet_block() { meet_warp(AT_BARRIER); }

static void fiber_main() {
    (*current_kernel)();
    meet_warp(FINISHED);
}

static WarpStep run_warp_to_a_barrier(unsigned warp) {
    for (Fiber* lanes = fibers + warp * WARP;; lanes->waiting_for(warp)) {
        threadIdx = {warp * WARP + (direction > 0 ? 0 : WARP - 1), 0};
        switch_stack(&scheduler, fibers[threadIdx.x].top);
        for (unsigned lane = 1; lane < WARP; ++lane)
            if (lanes[lane].waiting_for != lanes->waiting_for) throw std::runtime_error("a warp did not stay together");
        if (lanes->waiting_for == AT_BARRIER || lanes->waiting_for == FINISHED) return lanes->waiting_for;
    }
}

static void run_block(const std::function<void()>& kernel) {
    if (__start_shared_memory) memset(__start_shared_memory, 0xff, __stop_shared_memory - __start_shared_memory);
    current_kernel = &kernel;
    for (unsigned x = 0; x < blockDim.x; ++x) {
        void** entry = std::end(fibers[x].stack) - 2;  // `ret` then leaves the stack as a call would
        *entry = (void*)fiber_main, fibers[x].top = entry - 6;
    }
    const unsigned warps = blockDim.x / WARP;
    direction = -1;
    for (unsigned finished = 0; finished < warps; direction = -direction) {
        for (unsigned i = 0; i < warps; ++i) finished += run_warp_to_a_barrier(direction > 0 ? i : warps - 1 - i) == FINISHED;
        count_votes();
        if (finished % warps) throw std::runtime_error("some threads of a block missed a barrier");
    }
}

#endif

static void run_grid(Index blocks, unsigned threads, const std::function<void()>& kernel) {
    if (threads % WARP) throw std::runtime_error("a block of part of a warp is not simulated");
    gridDim = blocks, blockDim = {threads, 1};
    for (unsigned y = 0; y < blocks.y; ++y) {
        for (unsigned x = 0; x < blocks.x; ++x) {
            blockIdx = {x, y};
            run_block(kernel);
        }
    }
}
