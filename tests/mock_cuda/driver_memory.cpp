// Allocation, copies and fills.
#include "mock.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

namespace {

// No address with this bit is mapped, so the host faults on a device pointer.
constexpr uintptr_t DEVICE_BIT = uintptr_t(1) << 54;
constexpr int PINNED = -1;
constexpr size_t MAX_PITCH = 0x7fffffff;
enum MemoryType { HOST = 1, DEVICE = 2, UNIFIED = 4 };

struct Block {
    uintptr_t start;
    size_t bytes;
    int owner;
    bool is_managed = false;
};
auto &blocks = *new std::map<uintptr_t, Block>;

const Block *find_block(const void *pointer) {
    auto after = blocks.upper_bound(uintptr_t(pointer));
    if (after == blocks.begin()) return nullptr;
    const Block &block = (--after)->second;
    return uintptr_t(pointer) < block.start + block.bytes ? &block : nullptr;
}

char *on_host(const void *pointer) { return (char *)(uintptr_t(pointer) & ~DEVICE_BIT); }

size_t total_bytes() { return size_t(read_setting("MOCK_MEGABYTES", 4096)) << 20; }

size_t count_allocated_bytes(int owner) {
    size_t sum = 0;
    for (auto &[start, block] : blocks) sum += block.owner == owner ? block.bytes : 0;
    return sum;
}

Status allocate(void **pointer, size_t bytes, int owner) {
    REQUIRE(bytes > 0);
    require(may_allocate(), "an allocation during a stream capture");
    void *memory;
    if (owner != PINNED && bytes > total_bytes() - count_allocated_bytes(owner))
        return OUT_OF_MEMORY;
    if (posix_memalign(&memory, 256, bytes)) return OUT_OF_MEMORY;
    uintptr_t start = uintptr_t(std::memset(memory, 0xff, bytes));
    if (owner != PINNED) start |= DEVICE_BIT;
    blocks[start] = {start, bytes, owner};
    return *pointer = (void *)start, SUCCESS;
}

Status release(void *pointer, bool pinned) {
    current_context();
    const Block *block = find_block(pointer);
    if (!block || block->start != uintptr_t(pointer) || (block->owner == PINNED) != pinned)
        return INVALID_VALUE;
    drain();
    std::free(on_host(pointer));
    return blocks.erase(uintptr_t(pointer)), SUCCESS;
}

// One end of a copy, laid out as in CUDA_MEMCPY2D.
struct CopyEndpoint {
    size_t x, y;
    MemoryType type;
    void *host, *device, *array;
    size_t pitch;
};

struct Copy {
    CopyEndpoint from, to;
    size_t width, height;
};

struct StridedRange {
    char *first;
    size_t pitch;
    bool pageable;
};

StridedRange resolve_range(const CopyEndpoint &end, size_t width, size_t height) {
    REQUIRE(end.x == 0 && end.y == 0 && (end.pitch >= width || height == 1));
    REQUIRE(end.type == HOST || end.type == DEVICE || end.type == UNIFIED);
    void *pointer = end.type == HOST ? end.host : end.device;
    REQUIRE(end.type != HOST || pointer == on_host(pointer));
    if (end.type == HOST && !find_block(pointer)) return {(char *)pointer, end.pitch, true};
    return {resolve(pointer, (height - 1) * end.pitch + width), end.pitch, false};
}

// Not even pageable memory need have been read or written when CUDA returns.
Status queue_copy(const Copy &copy, Stream *stream) {
    const size_t width = copy.width, height = copy.height;
    if (width == 0 || height == 0) return SUCCESS;
    const StridedRange from = resolve_range(copy.from, width, height),
                       to = resolve_range(copy.to, width, height);
    if (from.pageable || to.pageable) Call("pageable copies");
    enqueue(stream, [=] {
        for (size_t j = 0; j < height; j++)
            std::memcpy(to.first + j * to.pitch, from.first + j * from.pitch, width);
    });
    return SUCCESS;
}

template <class Word>
Status queue_fill(void *to, size_t pitch, Word value, size_t width, size_t height, Stream *stream) {
    REQUIRE(width > 0 && height > 0 && (height == 1 || pitch >= width * sizeof value));
    REQUIRE(uintptr_t(to) % sizeof value == 0 && pitch % sizeof value == 0);
    char *first = resolve(to, (height - 1) * pitch + width * sizeof value);
    enqueue(stream, [=] {
        for (size_t j = 0; j < height; j++) std::fill_n((Word *)(first + j * pitch), width, value);
    });
    return SUCCESS;
}

} // namespace

char *resolve(const void *pointer, size_t bytes) {
    const Block *block = find_block(pointer);
    REQUIRE(block && uintptr_t(pointer) + bytes <= block->start + block->bytes);
    REQUIRE(block->owner == PINNED || block->owner == current_context()->ordinal);
    return on_host(pointer);
}

extern "C" {

// The bytes allocated on a device, or pinned for -1.
size_t mock_allocated(int owner) {
    Call call(__func__);
    return count_allocated_bytes(owner);
}

Status cuMemAlloc_v2(void **pointer, size_t bytes) {
    MAY_FAIL_WITH(OUT_OF_MEMORY);
    return allocate(pointer, bytes, current_context()->ordinal);
}

// It behaves as device memory.
Status cuMemAllocManaged(void **pointer, size_t bytes, unsigned) {
    Call call(__func__);
    const Status status = cuMemAlloc_v2(pointer, bytes);
    if (status == SUCCESS) blocks[uintptr_t(*pointer)].is_managed = true;
    return status;
}

Status cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    MAY_FAIL_WITH(OUT_OF_MEMORY);
    const unsigned portable = 1;
    REQUIRE(current_context() && flags == portable);
    return allocate(pointer, bytes, PINNED);
}

Status cuMemFree_v2(void *pointer) {
    Call call(__func__);
    return release(pointer, false);
}

Status cuMemFreeHost(void *pointer) {
    Call call(__func__);
    return release(pointer, true);
}

Status cuDeviceTotalMem_v2(size_t *bytes, int) { return *bytes = total_bytes(), SUCCESS; }

Status cuMemGetInfo_v2(size_t *free, size_t *total) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    *total = total_bytes();
    return *free = *total - count_allocated_bytes(current_context()->ordinal), SUCCESS;
}

Status cuPointerGetAttribute(void *value, int attribute, void *pointer) {
    Call call(__func__);
    enum { MEMORY_TYPE = 2, IS_MANAGED = 8, RANGE_START_ADDR = 11, RANGE_SIZE = 12 };
    const Block *block = find_block(pointer);
    if (!block) return INVALID_VALUE;
    if (attribute == MEMORY_TYPE) *(unsigned *)value = block->owner == PINNED ? HOST : DEVICE;
    else if (attribute == IS_MANAGED) *(unsigned *)value = block->is_managed;
    else if (attribute == RANGE_SIZE) *(size_t *)value = block->bytes;
    else REQUIRE(attribute == RANGE_START_ADDR), *(size_t *)value = block->start;
    return SUCCESS;
}

Status cuMemcpy2DAsync_v2(const Copy *copy, Stream *stream) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    if (copy->from.pitch > MAX_PITCH || copy->to.pitch > MAX_PITCH) return INVALID_VALUE;
    // Within a device, CUDA promises only the pitches that it hands out itself.
    const bool within = copy->from.type != HOST && copy->to.type != HOST;
    if (within && (copy->from.pitch % 512 || copy->to.pitch % 512)) return INVALID_VALUE;
    REQUIRE(copy->from.pitch >= copy->width && copy->to.pitch >= copy->width);
    return queue_copy(*copy, stream);
}

Status cuMemcpyAsync(void *to, void *from, size_t bytes, Stream *stream) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    auto end = [=](void *at) {
        return CopyEndpoint{0, 0, at == on_host(at) ? HOST : DEVICE, at, at, nullptr, bytes};
    };
    return queue_copy({end(from), end(to), bytes, 1}, stream);
}

Status cuMemsetD8Async(void *to, unsigned char value, size_t count, Stream *stream) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    return queue_fill(to, 0, value, count, 1, stream);
}

Status cuMemsetD32Async(void *to, unsigned value, size_t count, Stream *stream) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    return queue_fill(to, 0, value, count, 1, stream);
}

Status cuMemsetD2D32Async(void *to, size_t pitch, unsigned value, size_t width, size_t height,
                          Stream *stream) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    return queue_fill(to, pitch, value, width, height, stream);
}
}
