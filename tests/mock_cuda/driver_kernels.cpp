// Modules and launches, which run the library's own kernels on the host.
#include "intrinsics.h"

#include <map>
#include <string>
#include <tuple>

// clang-format off: in the order of the library's sources
#include "addresses.cu"
#include "generated_args.cuh"
#include "laswp_lacpy_laset.cu"
#include "auxiliary.cu"
#include "split.cu"
#include "arithmetic.cu"
#include "warp.cu"
#include "pivot_search.cu"
#include "block_blas.cu"
#include "block_groups.cu"
#include "factor.cu"
#include "panel.cu"
#include "batch_item.cu"
#include "batch_warp.cu"
#include "batch_block.cu"
#include "cublas_validation.cu"
// clang-format on

namespace {

using split::split_operand, split::compute_scaling_exponents;

template <class Argument> Argument take_argument(void **&at) {
    Argument value;
    std::memcpy(&value, *at++, sizeof value);
    if constexpr (std::is_pointer_v<Argument>) {
        REQUIRE(uintptr_t(value) % alignof(decltype(*value)) == 0);
        return value ? Argument(resolve(value, sizeof *value)) : nullptr;
    }
    return value;
}

// Copies a launch's arguments, and returns what each thread is to run.
using Kernel = std::function<std::function<void()>(void **)>;

template <class... Arguments> Kernel bind(void (*function)(Arguments...)) {
    return [=](void **at) {
        std::tuple arguments{take_argument<std::decay_t<Arguments>>(at)...};
        return [=] { std::apply(function, arguments); };
    };
}

#define KERNEL(name) {#name, bind(name)}
#define FAMILY(name) KERNEL(name##_4), KERNEL(name##_8), KERNEL(name##_16)
// As in launch.rs.
#define LU(name, x, ...) {#name "_" #x, bind(lu::__VA_ARGS__)}
#define SMALL(x, T, N) LU(Factor##N, x, factor_small<T, N>), LU(Solve##N, x, solve_small<T, N>)
#define ENTRIES(x, T)                                                                              \
    LU(PanelCluster, x, panel_cluster<T>), LU(PanelGrid, x, panel_grid<T>),                        \
        LU(PermuteRows, x, permute_rows<T>), LU(PermuteL, x, permute_l<T>),                        \
        LU(SolveUnitLower, x, solve_unit_lower<T>), LU(FactorBlock, x, factor_in_block<T>),        \
        LU(FactorCluster, x, factor_in_cluster<T>), LU(SolveBlock, x, solve_in_block<T>),          \
        SMALL(x, T, 4), SMALL(x, T, 8), SMALL(x, T, 16), SMALL(x, T, 32),                          \
        LU(SweepCopies, x, sweep_copies<T>), LU(Validate, x, validate<T>)
auto &kernels = *new std::map<std::string, Kernel>{FAMILY(move_rows),
                                                   FAMILY(copy),
                                                   FAMILY(fill),
                                                   KERNEL(set_addresses),
                                                   KERNEL(demote),
                                                   KERNEL(add_promoted),
                                                   KERNEL(sum_vectors),
                                                   KERNEL(compute_scaling_exponents),
                                                   KERNEL(split_operand),
                                                   ENTRIES(s, float),
                                                   ENTRIES(d, double),
                                                   ENTRIES(c, lu::Complex<float>),
                                                   ENTRIES(z, lu::Complex<double>)};

struct Function {
    Context *context;
    std::string name;
    unsigned max_cluster_size = 8;
};

// As CUlaunchAttribute starts.
struct Attribute {
    enum { COOPERATIVE = 2, CLUSTER_DIMENSION = 4 } id;
    int padding;
    unsigned value[3];
};

// As CUlaunchConfig.
struct Launch {
    unsigned blocks[3], threads[3], shared;
    Stream *stream;
    Attribute *attributes;
    unsigned attribute_count;
};

unsigned cluster_limit(const Function &function) {
    return std::min(function.max_cluster_size, max_cluster_size());
}

} // namespace

extern "C" {

Status cuModuleLoadData(Context **module, const char *image) {
    MAY_FAIL_WITH(OUT_OF_MEMORY);
    if (read_setting("MOCK_KERNELS", 1) == 0) return INVALID_IMAGE;
    REQUIRE(std::strcmp(image, IMAGE) == 0);
    return *module = current_context(), SUCCESS;
}

Status cuModuleGetFunction(void **function, Context *module, const char *name) {
    Call call(__func__);
    if (!kernels.count(name)) return NOT_FOUND;
    return *function = new Function{module, name}, SUCCESS;
}

Status cuFuncSetAttribute(void *handle, int attribute, int value) {
    const int non_portable_cluster_size_allowed = 14;
    REQUIRE(attribute == non_portable_cluster_size_allowed && value == 1 && max_cluster_size() > 0);
    return ((Function *)handle)->max_cluster_size = 16, SUCCESS;
}

Status cuOccupancyMaxPotentialClusterSize(int *blocks, void *handle, const void *) {
    REQUIRE(((Function *)handle)->context == current_context() && max_cluster_size() > 0);
    return *blocks = cluster_limit(*(Function *)handle), SUCCESS;
}

// Each launch is also counted under the name of its kernel.
Status cuLaunchKernelEx(const void *description, void *handle, void **arguments, void **extra) {
    MAY_FAIL_WITH(LAUNCH_FAILED);
    const Launch config = *(const Launch *)description;
    const Function &function = *(Function *)handle;
    const Call counted(function.name.c_str());
    const unsigned blocks = config.blocks[0], threads = config.threads[0];
    REQUIRE(function.context == current_context() && config.shared == 0 && !extra);
    REQUIRE(blocks >= 1 && blocks <= 0x7fffffff && config.blocks[1] == 1 && config.blocks[2] == 1);
    REQUIRE(threads >= 1 && threads <= 512 && threads % LANES == 0);
    REQUIRE(config.threads[1] == 1 && config.threads[2] == 1 && config.attribute_count <= 1);
    const Attribute *attribute = config.attribute_count ? config.attributes : nullptr;
    const bool cluster = attribute && attribute->id == Attribute::CLUSTER_DIMENSION;
    const unsigned concurrent_blocks = cluster ? attribute->value[0] : attribute ? blocks : 1;
    if (cluster) {
        REQUIRE(concurrent_blocks <= cluster_limit(function) && blocks % concurrent_blocks == 0);
        REQUIRE(attribute->value[1] == 1 && attribute->value[2] == 1);
    } else if (attribute) {
        REQUIRE(attribute->id == Attribute::COOPERATIVE && attribute->value[0] == 1);
        REQUIRE(blocks <= get_sm_count());
    }
    if (is_idle(function.name)) return SUCCESS;
    enqueue(config.stream,
            [=, context = function.context, kernel = kernels[function.name](arguments)] {
                const InContext in(context);
                run_grid(blocks, threads, concurrent_blocks, cluster, kernel);
            });
    return SUCCESS;
}

// A smaller grid than was asked for makes small tests go round the kernels' loops.
Status cuLaunchKernel(void *handle, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                      unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                      Stream *stream, void **arguments, void **extra) {
    REQUIRE(blocks <= 0x7fffffff && threads == BLOCK_SIZE);
    const Launch config = {{std::min(blocks, 2u), blocks_y, blocks_z},
                           {threads, threads_y, threads_z},
                           shared,
                           stream,
                           nullptr,
                           0};
    return cuLaunchKernelEx(&config, handle, arguments, extra);
}
}
