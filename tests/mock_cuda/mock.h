// Mocks of libcuda, libcublas and libnvrtc, which compute on the host.
//
// They give only CUDA's weakest guarantees. Queued work runs only when something waits for it, new
// memory holds NaNs, and a device pointer is an address that the host cannot read. Misuse aborts.
//
// MOCK_GPUS       the number of devices (1)
// MOCK_MEGABYTES  the memory of each (4096)
// MOCK_PROCESSORS the multiprocessors of each, at least 2 (132)
// MOCK_CLUSTER    the maximum blocks in a cluster, or 0 for a GPU without them (16)
// MOCK_KERNELS    0: modules fail to load (1)
// MOCK_IDLE_KERNELS  kernels whose names start with this do nothing; "cublas" for its batches
// MOCK_DRIVER     the driver's version (13000)
// MOCK_CAPABILITY the compute capability (90)
// MOCK_WRONG_GEMM 1: gemm drops its last term; 2: only the FP16 one does (0)
// The functions named mock_* in driver.cpp let a test inject failures and count calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
    NOT_READY = 600,
    LAUNCH_FAILED = 719,
};

// What the mock of NVRTC emits, and the mock of the driver accepts.
constexpr char IMAGE[] = "laswp_lacpy_laset.cu for the host";

struct Context {
    int ordinal;
    unsigned long long id;
};
struct Stream;

void require(bool condition, const char *message);
#define REQUIRE(condition) require(condition, #condition)

long read_setting(const char *name, long default_value);

bool is_idle(const std::string &kernel);

inline unsigned get_sm_count() { return read_setting("MOCK_PROCESSORS", 132); }
inline unsigned max_cluster_size() { return read_setting("MOCK_CLUSTER", 16); }

// Holds the mocks' one lock for the length of a call, and counts the call.
struct Call {
    explicit Call(const char *name);
    // Whether an injected failure applies to this call.
    bool fails() const;
    std::unique_lock<std::recursive_mutex> lock;
};
#define MAY_FAIL_WITH(status)                                                                      \
    Call call(__func__);                                                                           \
    if (call.fails()) return status

// The calling thread's context, which must exist.
Context *current_context();

// Lets queued work resolve the addresses that it finds, whichever thread runs it.
struct InContext {
    explicit InContext(Context *context);
    ~InContext();
};

// The host's address for `bytes` of pinned memory or of the current device's memory.
char *resolve(const void *pointer, size_t bytes);

// Queues work on a stream of the current context, or on its default stream if that is null.
void enqueue(Stream *stream, std::function<void()> work);

// Runs all queued work.
void drain();

// False while a stream is being captured, unless this thread is in the relaxed mode.
bool may_allocate();
