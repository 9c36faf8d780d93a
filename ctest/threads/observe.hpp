// Shows which threads work on a call, and drives a threading runtime that is loaded by path.
#pragma once

#include "lapack/process.hpp"
#include "lapack/support.hpp"

#include <atomic>
#include <csignal>
#include <dlfcn.h>
#include <filesystem>
#include <set>
#include <sys/mman.h>

using ThreadIds = std::set<pid_t>;

inline ThreadIds list_threads() {
  ThreadIds ids;
  for (auto &task : std::filesystem::directory_iterator("/proc/self/task"))
    ids.insert(std::stoi(task.path().filename()));
  return ids;
}

// Solves a system whose right-hand sides are on protected pages, and returns the threads that faulted.
inline ThreadIds trace_solve() {
  static const size_t page_bytes = sysconf(_SC_PAGESIZE);
  static std::atomic<pid_t> fault_threads[1024];
  static std::atomic<size_t> fault_count;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t *fault, void *) {
    fault_threads[fault_count++ % std::size(fault_threads)] = gettid();
    auto page = (void *)(uintptr_t(fault->si_addr) / page_bytes * page_bytes);
    if (mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0)
      abort();
  };
  CHECK(sigaction(SIGSEGV, &action, nullptr) == 0);

  int n = 256, nrhs = 512, info = -1;
  Matrix<double> lu(n, n, [](int i, int j) { return 2.0 * (i == j); });
  Pivots ipiv;
  for (int row = 1; row <= n; row++)
    ipiv.push_back(row);
  size_t entry_count = n * nrhs, bytes = entry_count * sizeof(double);
  auto b = (double *)mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::fill_n(b, entry_count, 6.0);
  fault_count = 0;
  CHECK(mprotect(b, bytes, PROT_NONE) == 0);
  dgetrs_("N", &n, &nrhs, lu.ptr(), &lu.ld, ipiv.data(), b, &n, &info);
  CHECK(info == 0 && size_t(std::count(b, b + entry_count, 3.0)) == entry_count);
  munmap(b, bytes);
  return ThreadIds(fault_threads, fault_threads + std::min(+fault_count, std::size(fault_threads)));
}

// A worker that the scheduler delays gets no task, so some checks need several attempts.
inline bool retry_until(const std::function<bool()> &condition) {
  auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!condition())
    if (std::chrono::steady_clock::now() > deadline)
      return false;
  return true;
}

// The reported count is `expected`, calls use no more threads, and they use several if allowed.
inline void check_thread_count(size_t expected) {
  CHECK(size_t(gabbro_get_num_threads()) == expected);
  for (int repetition = 0; repetition < 3; repetition++)
    CHECK(trace_solve().size() <= expected);
  CHECK(retry_until([&] { return trace_solve().size() >= std::min<size_t>(expected, 2); }));
}

struct HostLibrary {
  void *handle;

  explicit HostLibrary(const char *path) : handle(dlopen(path, RTLD_NOW)) { CHECK(handle); }

  // SciPy's OpenBLAS prefixes its names.
  template <class Function> Function *find(const std::string &name) const {
    void *symbol = dlsym(handle, name.c_str());
    symbol = symbol ? symbol : dlsym(handle, ("scipy_" + name).c_str());
    CHECK(symbol);
    return (Function *)symbol;
  }

  // A threaded product, which leaves the library's workers spinning.
  Matrix<double> multiply() const {
    static const auto a = make_random_matrix<double>(200, 200, 1);
    Matrix<double> c(a.rows, a.rows);
    using Dgemm = void(int, int, int, int, int, int, double, const double *, int, const double *,
                       int, double, double *, int);
    const int COLUMN_MAJOR = 102, NO_TRANSPOSE = 111;
    find<Dgemm>("cblas_dgemm")(COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, a.rows, a.rows, a.rows, 1,
                               a.data.data(), a.ld, a.data.data(), a.ld, 0, c.ptr(), c.ld);
    return c;
  }
};
