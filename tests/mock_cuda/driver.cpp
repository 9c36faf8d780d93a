// Contexts, streams and events, and the controls for tests.
#include "mock.h"

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <string>
#include <unistd.h>
#include <utility>
#include <vector>

struct Stream {
    Context *context;
    unsigned long long context_id;
    bool blocking;
    std::deque<std::function<void()>> pending = {};
    size_t done = 0;
    struct Graph *capture = nullptr;
};

struct Graph {
    std::vector<std::function<void()>> nodes;
};

// The end of a stream's first `count` tasks.
struct Point {
    Stream *stream = nullptr;
    size_t count = 0;
};

struct Event {
    Context *context;
    Point point = {};
    int queries = 0;
};

namespace {

// Never destroyed, since a thread of the library's may call while the process exits.
struct State {
    std::recursive_mutex mutex;
    std::map<std::string, long> calls;
    std::deque<Stream> streams;
    Context contexts[16];
    Stream *default_streams[16];
    pid_t initialized_by = 0;
    long until_failure = -1;
    bool sticky = false;
} &state = *new State();

thread_local std::vector<Context *> context_stack;
constexpr int RELAXED_CAPTURE = 2;
thread_local int capture_mode = 0;

int device_count() { return int(read_setting("MOCK_GPUS", 1)); }

Point get_end_point(Stream *stream) { return {stream, stream->done + stream->pending.size()}; }

void run_to(Point point) {
    while (point.stream && point.stream->done < point.count) {
        auto work = std::move(point.stream->pending.front());
        point.stream->pending.pop_front();
        work();
        point.stream->done++;
    }
}

Stream *new_stream(Context *context, bool blocking) {
    return &state.streams.emplace_back(Stream{context, context->id, blocking});
}

Stream *validate_stream(Stream *stream) {
    Context *context = current_context();
    if (!stream) return state.default_streams[context->ordinal];
    REQUIRE(stream->context == context && stream->context_id == context->id);
    return stream;
}

// Passes the end of the stream, and what the default stream's ordering adds to it.
Point record(Stream *stream) {
    require(!validate_stream(stream)->capture, "an event or a wait on a capturing stream");
    enqueue(stream, [] {});
    return get_end_point(validate_stream(stream));
}

} // namespace

void require(bool condition, const char *message) {
    if (condition) return;
    std::fprintf(stderr, "mock CUDA: misuse: %s\n", message);
    std::abort();
}

long read_setting(const char *name, long default_value) {
    const char *value = std::getenv(name);
    return value ? std::atol(value) : default_value;
}

bool is_idle(const std::string &kernel) {
    const char *start = std::getenv("MOCK_IDLE_KERNELS");
    return start && kernel.rfind(start, 0) == 0;
}

Call::Call(const char *name) : lock(state.mutex) {
    require(!state.initialized_by || state.initialized_by == getpid(), "a call after fork");
    state.calls[name]++;
}

bool Call::fails() const {
    if (state.until_failure < 0 || (state.until_failure > 0 && state.until_failure--)) return false;
    if (!state.sticky) state.until_failure = -1;
    state.calls["failures"]++;
    return true;
}

Context *current_context() {
    REQUIRE(!context_stack.empty());
    return context_stack.back();
}

InContext::InContext(Context *context) { context_stack.push_back(context); }

InContext::~InContext() { context_stack.pop_back(); }

void enqueue(Stream *stream, std::function<void()> work) {
    stream = validate_stream(stream);
    if (stream->capture) return stream->capture->nodes.push_back(work);
    Stream *default_stream = validate_stream(nullptr);
    std::vector<Point> before;
    for (Stream &other : state.streams)
        if (stream->blocking && other.blocking && other.context == stream->context &&
            (stream == default_stream) != (&other == default_stream))
            before.push_back(get_end_point(&other));
    stream->pending.push_back([=] {
        for (Point point : before) run_to(point);
        work();
    });
}

void drain() {
    for (Stream &stream : state.streams) run_to(get_end_point(&stream));
}

bool may_allocate() {
    for (Stream &stream : state.streams)
        if (stream.capture && capture_mode != RELAXED_CAPTURE) return false;
    return true;
}

extern "C" {

// Lets `calls` fallible calls pass and fails the next; if sticky, also all later ones.
// A negative number ends the failures.
void mock_fail_after(long calls, int sticky) {
    Call call(__func__);
    state.until_failure = calls;
    state.sticky = sticky;
}

// How often a function has been called. "failures" counts the injected ones, "tensor products"
// the FP16 GEMMs that have run, "host waits" all kinds of those, and
// "pageable copies" the copies during which CUDA may wait for the stream.
long mock_calls(const char *name) {
    Call call(__func__);
    return state.calls[name];
}

// What cudaDeviceReset does to the streams and handles of a device.
void mock_reset_device(int ordinal) {
    Call call(__func__);
    drain();
    state.contexts[ordinal].id += 100;
}

Status cuInit(unsigned flags) {
    Call call(__func__);
    REQUIRE(flags == 0);
    for (int i = 0; i < device_count() && !state.initialized_by; i++) {
        state.contexts[i] = {i, i + 1ull};
        state.default_streams[i] = new_stream(&state.contexts[i], true);
    }
    state.initialized_by = getpid();
    return device_count() ? SUCCESS : NO_DEVICE;
}

Status cuDriverGetVersion(int *version) {
    return *version = int(read_setting("MOCK_DRIVER", 13000)), SUCCESS;
}

Status cuDeviceGetCount(int *count) { return *count = device_count(), SUCCESS; }

Status cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < device_count() ? SUCCESS : INVALID_DEVICE;
}

Status cuDeviceGetName(char *name, int capacity, int) {
    return std::snprintf(name, capacity, "Mock GPU") < capacity ? SUCCESS : INVALID_VALUE;
}

// An H100's clock rate, processors, compute capability, ratio of single to double, and
// cooperative launch.
Status cuDeviceGetAttribute(int *value, int attribute, int device) {
    const int capability = read_setting("MOCK_CAPABILITY", 90);
    const std::map<int, int> known = {{13, 1980000},
                                      {16, get_sm_count()},
                                      {75, capability / 10},
                                      {76, capability % 10},
                                      {87, 2},
                                      {95, 1},
                                      {120, max_cluster_size() > 0}};
    REQUIRE(device < device_count() && known.count(attribute));
    return *value = known.at(attribute), SUCCESS;
}

Status cuDevicePrimaryCtxRetain(Context **context, int device) {
    MAY_FAIL_WITH(OUT_OF_MEMORY);
    REQUIRE(state.initialized_by && device < device_count());
    return *context = &state.contexts[device], SUCCESS;
}

Status cuCtxGetId(Context *context, unsigned long long *id) {
    Call call(__func__);
    return *id = context->id, SUCCESS;
}

Status cuCtxPushCurrent_v2(Context *context) {
    REQUIRE(context);
    return context_stack.push_back(context), SUCCESS;
}

Status cuCtxPopCurrent_v2(Context **context) {
    *context = current_context();
    return context_stack.pop_back(), SUCCESS;
}

Status cuCtxSetCurrent(Context *context) {
    if (!context_stack.empty()) context_stack.pop_back();
    return context ? cuCtxPushCurrent_v2(context) : SUCCESS;
}

Status cuCtxGetCurrent(Context **context) {
    return *context = context_stack.empty() ? nullptr : current_context(), SUCCESS;
}

Status cuCtxGetDevice(int *device) {
    if (context_stack.empty()) return INVALID_CONTEXT;
    return *device = current_context()->ordinal, SUCCESS;
}

Status cuCtxSynchronize() {
    Call call(__func__), wait("host waits");
    for (Stream &stream : state.streams)
        if (stream.context == current_context()) run_to(get_end_point(&stream));
    return SUCCESS;
}

Status cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    current_context();
    return *least = 0, *greatest = -5, SUCCESS;
}

Status cuThreadExchangeStreamCaptureMode(int *mode) {
    REQUIRE(*mode >= 0 && *mode <= 2);
    return std::swap(*mode, capture_mode), SUCCESS;
}

Status cuStreamBeginCapture_v2(Stream *stream, int) {
    return validate_stream(stream)->capture = new Graph, SUCCESS;
}

Status cuStreamIsCapturing(Stream *stream, int *status) {
    Call call(__func__);
    return *status = validate_stream(stream)->capture != nullptr, SUCCESS;
}

Status cuStreamEndCapture(Stream *stream, Graph **graph) {
    return *graph = std::exchange(validate_stream(stream)->capture, nullptr), SUCCESS;
}

Status cuGraphInstantiateWithFlags(Graph **executable, Graph *graph, unsigned long long) {
    return *executable = graph, SUCCESS;
}

Status cuGraphLaunch(Graph *executable, Stream *stream) {
    Call call(__func__);
    for (auto &node : executable->nodes) enqueue(stream, node);
    return SUCCESS;
}

Status cuStreamCreateWithPriority(Stream **stream, unsigned flags, int priority) {
    MAY_FAIL_WITH(OUT_OF_MEMORY);
    REQUIRE(flags <= 1 && priority >= -5 && priority <= 0);
    return *stream = new_stream(current_context(), flags == 0), SUCCESS;
}

// A failed wait still means that the work has completed.
Status cuStreamSynchronize(Stream *stream) {
    Call call(__func__), wait("host waits");
    run_to(record(stream));
    return call.fails() ? LAUNCH_FAILED : SUCCESS;
}

Status cuStreamWaitEvent(Stream *stream, Event *event, unsigned flags) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    REQUIRE(flags == 0 && !validate_stream(stream)->capture);
    enqueue(stream, [point = event->point] { run_to(point); });
    return SUCCESS;
}

Status cuEventCreate(Event **event, unsigned flags) {
    MAY_FAIL_WITH(OUT_OF_MEMORY);
    REQUIRE(flags <= 3);
    return *event = new Event{current_context()}, SUCCESS;
}

Status cuEventDestroy_v2(Event *event) {
    Call call(__func__);
    return delete event, SUCCESS;
}

Status cuEventRecord(Event *event, Stream *stream) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    REQUIRE(event->context == current_context());
    *event = {event->context, record(stream)};
    return SUCCESS;
}

Status cuEventSynchronize(Event *event) {
    Call call(__func__), wait("host waits");
    run_to(event->point);
    return call.fails() ? LAUNCH_FAILED : SUCCESS;
}

// Most work is done by the second query. Some takes so long that the caller has to sleep.
Status cuEventQuery(Event *event) {
    Call call(__func__);
    if (event->queries++ < (event->point.count % 8 ? 1 : 100000)) return NOT_READY;
    Call wait("host waits");
    run_to(event->point);
    return call.fails() ? LAUNCH_FAILED : SUCCESS;
}
}
