// CUDA's execution model on one host thread. Each GPU thread is a fiber. A warp runs as far as the
// block's next barrier before its neighbour starts, and a block until it has to wait for another,
// so they drift as far apart as a kernel lets them.
#pragma once

#include "mock.h"

#include <csetjmp>
#include <cstring>
#include <deque>
#include <ucontext.h>
#include <vector>

namespace {

constexpr unsigned LANES = 32;

struct {
    unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

enum class Stop { IN_WARP, AT_BARRIER, WAITING, FINISHED };

struct Fiber {
    std::jmp_buf resume;
    bool started = false;
    alignas(16) char stack[16 << 10];
};

struct Warp {
    unsigned next_lane = 0, round_count = 0;
    // Why its lanes stopped last. They must all stop at the same barriers.
    Stop stop = Stop::IN_WARP;
    // The values that the lanes exchange. They read one set while the next is written.
    uint64_t values[2][LANES] = {};
    unsigned ballots[2] = {}, maxima[2] = {};
};

struct Block {
    size_t first_fiber;
    std::vector<Warp> warps;
    unsigned cluster_barriers = 0;
    bool finished = false;
    std::vector<char> shared = std::vector<char>(48 << 10, -1);
};

auto &fibers = *new std::deque<Fiber>;
std::jmp_buf scheduler;
const std::function<void()> *body;
// The blocks that run at the same time.
auto &team = *new std::vector<Block>;
Block *block;
Fiber *self;
Stop last_stop;
bool is_cluster;
unsigned cluster_arrivals;

[[gnu::noinline]] void stop(Stop reason) {
    last_stop = reason;
    if (!_setjmp(self->resume)) _longjmp(scheduler, 1);
}

void serve() {
    for (;;) (*body)(), stop(Stop::FINISHED);
}

[[gnu::noinline]] void resume() {
    self = &fibers[block->first_fiber + threadIdx.x];
    if (_setjmp(scheduler)) return;
    if (self->started) _longjmp(self->resume, 1);
    self->started = true;
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = {self->stack, 0, sizeof self->stack};
    makecontext(&start, serve, 0);
    setcontext(&start);
}

// Runs a warp to the next barrier or to its end, or returns false if it has to wait.
bool advance(Warp &warp) {
    while (warp.next_lane > 0 || warp.stop == Stop::IN_WARP) {
        threadIdx.x = (&warp - block->warps.data()) * LANES + warp.next_lane;
        resume();
        if (last_stop == Stop::WAITING) return false;
        require(warp.next_lane == 0 || last_stop == warp.stop, "a step that some lanes skip");
        warp.stop = last_stop;
        warp.next_lane = (warp.next_lane + 1) % LANES;
        if (warp.next_lane == 0) warp.round_count++;
    }
    return true;
}

// Runs the current block until it is finished or waits.
void advance() {
    while (!block->finished) {
        bool have_all_arrived = true;
        for (Warp &warp : block->warps) have_all_arrived &= advance(warp);
        if (!have_all_arrived) return;
        const Stop reached = block->warps[0].stop;
        block->finished = reached == Stop::FINISHED;
        for (Warp &warp : block->warps) {
            require(warp.stop == reached, "a barrier that some warps skip");
            warp.stop = Stop::IN_WARP;
        }
    }
}

// The blocks run `concurrent_blocks` at a time, so one that waits for any other hangs.
void run_grid(unsigned count, unsigned threads, unsigned concurrent_blocks, bool cluster,
              const std::function<void()> &kernel) {
    is_cluster = cluster, body = &kernel, gridDim.x = count, blockDim.x = threads;
    if (fibers.size() < concurrent_blocks * threads) fibers.resize(concurrent_blocks * threads);
    for (unsigned first = 0; first < count; first += concurrent_blocks) {
        team.clear(), cluster_arrivals = 0;
        for (size_t i = 0; i < concurrent_blocks; i++)
            team.push_back({i * threads, std::vector<Warp>(threads / LANES)});
        for (bool running = true; running;) {
            running = false;
            for (unsigned i = 0; i < concurrent_blocks; i++) {
                blockIdx.x = first + i, block = &team[i];
                advance();
                running |= !block->finished;
            }
        }
    }
}

} // namespace
