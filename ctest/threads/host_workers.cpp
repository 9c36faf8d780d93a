// Calls that run on the workers of the program's BLAS. Usage: host_workers TEST BLAS [OTHER_BLAS]
#include "observe.hpp"

#include <cfenv>
#include <map>

static const char *blas_path, *other_blas_path;

// A BLAS whose workers are known, because they started when it was loaded and first used.
struct Blas : HostLibrary {
  ThreadIds workers;

  explicit Blas(const char *path, ThreadIds earlier = list_threads()) : HostLibrary(path) {
    multiply();
    for (pid_t id : list_threads())
      if (!earlier.count(id))
        workers.insert(id);
    if (workers.empty())
      exit(77); // It uses no threads on this machine.
  }

  bool is_used_by_solve() const {
    ThreadIds ids = trace_solve();
    return std::any_of(ids.begin(), ids.end(), [&](pid_t id) { return workers.count(id); });
  }

  void check_used_after_product() const {
    CHECK(retry_until([&] { return multiply(), is_used_by_solve(); }));
  }
};

// The threads of a tall matrix share its panel, and wait for one another at each column.
static Matrix<double> factor(bool is_tall) {
  static const Matrix<double> inputs[] = {make_random_matrix<double>(500, 500, 1),
                                          make_random_matrix<double>(12000, 24, 2)};
  auto a = inputs[is_tall];
  Pivots ipiv;
  CHECK(getrf(a, ipiv) == 0);
  return a;
}

// Repeats a factorization on another thread until it is destroyed.
struct BackgroundCalls {
  std::atomic<bool> is_done = false;
  std::atomic<int> call_count = 0;
  std::thread thread{[this, expected = factor(true)] {
    for (; !is_done; call_count++)
      CHECK(factor(true) == expected);
  }};

  void wait_for_call() const {
    int target = call_count + 1;
    CHECK(retry_until([&] { return usleep(100), call_count >= target; }));
  }

  ~BackgroundCalls() { is_done = true, thread.join(); }
};

// The result does not depend on whose threads compute it, and the BLAS keeps its rounding mode.
static void spinning_workers() {
  Blas blas(blas_path);
  auto product = blas.multiply();
  blas.check_used_after_product();
  Matrix<double> on_host_workers[] = {factor(false), factor(true)};
  std::fesetround(FE_UPWARD);
  blas.check_used_after_product();
  std::fesetround(FE_TONEAREST);
  CHECK(blas.multiply() == product);
  CHECK(retry_until([&] { return usleep(300000), !blas.is_used_by_solve(); }));
  CHECK(factor(false) == on_host_workers[0] && factor(true) == on_host_workers[1]);
}

// As with NumPy and SciPy: the calls move to whichever library the program is using.
static void two_libraries() {
  Blas first(blas_path), second(other_blas_path);
  for (auto *blas : {&second, &first, &second})
    blas->check_used_after_product();
}

// With OMP_THREAD_LIMIT below OMP_NUM_THREADS. OpenBLAS's own product would hang, so it is not used.
static void reduced_team() {
  auto expected = factor(true);
  auto earlier = list_threads();
  HostLibrary blas(blas_path);
  auto run_parallel = blas.find<void(void (*)(void *), void *, int, int)>("GOMP_parallel");
  CHECK(retry_until([&] {
    run_parallel([](void *) {}, nullptr, 0, 0);
    CHECK(factor(true) == expected);
    ThreadIds ids = trace_solve();
    return ids.size() == 2 && !std::includes(earlier.begin(), earlier.end(), ids.begin(), ids.end());
  }));
}

static void concurrent_products() {
  Blas blas(blas_path);
  auto product = blas.multiply();
  BackgroundCalls first, second;
  while (first.call_count < 5 || second.call_count < 5)
    CHECK(blas.multiply() == product);
}

static void fork_during_call() {
  Blas blas(blas_path);
  auto expected = factor(false);
  for (int repetition = 0; repetition < 5; repetition++) {
    // OpenBLAS stops its workers at a fork, and starts them at the next product.
    blas.multiply();
    BackgroundCalls calls;
    calls.wait_for_call();
    usleep(700 * repetition);
    run_in_child_process([&] {
      // Another thread in the child must not be taken for a worker of the parent's.
      std::thread(pause).detach();
      CHECK(factor(false) == expected);
    });
  }
}

// libgomp hangs in the child of a process that has used it, so LU calls alone must not start it.
static void fork_before_product() {
  HostLibrary blas(blas_path);
  check_thread_count(4);
  run_in_child_process([&] { blas.multiply(); });
}

static void exit_during_call() {
  for (int repetition = 0; repetition < 5; repetition++)
    run_in_child_process([&] {
      Blas blas(blas_path);
      std::thread([input = make_random_matrix<double>(12000, 24, 2)] {
        for (Pivots ipiv;;) {
          auto a = input;
          getrf(a, ipiv);
        }
      }).detach();
      usleep(20000);
      exit(0);
    });
}

static void small_stack() {
  Blas blas(blas_path);
  static auto expected = factor(true);
  blas.check_used_after_product();
  run_on_small_stack([] { CHECK(factor(true) == expected); });
}

int main(int count, char **arguments) {
  blas_path = arguments[2];
  other_blas_path = count > 3 ? arguments[3] : nullptr;
  std::map<std::string, void (*)()> tests = {{"spinning_workers", spinning_workers},
                                             {"two_libraries", two_libraries},
                                             {"reduced_team", reduced_team},
                                             {"concurrent_products", concurrent_products},
                                             {"fork_during_call", fork_during_call},
                                             {"fork_before_product", fork_before_product},
                                             {"exit_during_call", exit_during_call},
                                             {"small_stack", small_stack}};
  tests.at(arguments[1])();
}
