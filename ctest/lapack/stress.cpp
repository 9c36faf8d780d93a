// Gabbro under threads, forks, small stacks and failing allocations. The argument names the test.
#include "process.hpp"
#include "support.hpp"

#include <atomic>
#include <cfenv>
#include <ctime>
#include <dlfcn.h>
#include <map>
#include <sys/mman.h>
#include <sys/syscall.h>

// Solves, estimates the condition, inverts and checks. Returns the inverse.
template <class T> Matrix<T> solve_and_invert(int n) {
  auto a = make_random_matrix<T>(n, n, n), b = make_random_matrix<T>(n, 9, 1), lu = a, x = b;
  Pivots ipiv;
  CHECK(gesv(lu, ipiv, x) == 0 && is_solution(a, x, b));
  CHECK(getrs('C', lu, ipiv, x = b) == 0 && is_solution(a, x, b, 'C'));
  Real<T> anorm = FOR_T(, lange_)("I", &n, &n, a.ptr(), &a.ld, nullptr), rcond;
  int info;
  FOR_T(, gecon_)("I", &n, lu.ptr(), &lu.ld, &anorm, &rcond, x.ptr(), nullptr, &info);
  CHECK(info == 0 && rcond > 0 && rcond <= 1);
  CHECK(getri(lu, ipiv) == 0);
  return lu;
}

template <class T> void solve_and_invert_on_each_path() {
  for (int n : {2, 4, 8, 12, 23, 40, 64, 100, 151, 400})
    solve_and_invert<T>(n);
}

// All start at once, so that they also race to make the first call.
static void many_threads() {
  const int sizes[] = {12, 151, 300};
  std::vector<std::vector<Matrix<double>>> results(8);
  run_in_threads(8, [&](int t) {
    for (int repetition = 0; repetition < 9; repetition++)
      results[t].push_back(solve_and_invert<double>(sizes[(repetition + t) % 3]));
  });
  Matrix<double> single_threaded[] = {solve_and_invert<double>(12), solve_and_invert<double>(151),
                                      solve_and_invert<double>(300)};
  for (int t = 0; t < 8; t++)
    for (int repetition = 0; repetition < 9; repetition++)
      CHECK(results[t][repetition] == single_threaded[(repetition + t) % 3]);
}

// getrs writes to neither the factors nor the pivots.
static void shared_factors() {
  int n = 200;
  auto a = make_random_matrix<double>(n, n, 1), lu = a;
  Pivots ipiv;
  CHECK(getrf(lu, ipiv) == 0);
  auto copy_read_only = [](auto &items) {
    size_t bytes = items.size() * sizeof items[0];
    void *copy = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memcpy(copy, items.data(), bytes), bytes, PROT_READ) == 0);
    return decltype(items.data())(copy);
  };
  auto factors = copy_read_only(lu.data);
  auto pivots = copy_read_only(ipiv);
  run_in_threads(4, [&](int t) {
    auto b = make_random_matrix<double>(n, 1 + 40 * t, t), x = b;
    for (char op : {'N', 'T'}) {
      int info;
      dgetrs_(&op, &n, &x.cols, factors, &lu.ld, pivots, (x = b).ptr(), &x.ld, &info);
      CHECK(info == 0 && is_solution(a, x, b, op));
    }
  });
}

// Also while another thread is inside a call.
static void forks() {
  std::atomic<bool> is_done = false;
  std::thread background([&] {
    while (!is_done)
      solve_and_invert<double>(3), solve_and_invert<double>(300);
  });
  for (int repetition = 0; repetition < 8; repetition++) {
    run_in_child_process([] {
      solve_and_invert<double>(400);
      run_in_child_process([] { solve_and_invert<double>(200); });
    });
    solve_and_invert<double>(400);
  }
  is_done = true;
  background.join();
}

static void small_stacks() {
  run_on_small_stack([] {
    IN_ALL_PRECISIONS(solve_and_invert_on_each_path);
    solve_and_invert<double>(1000);
    Matrix<std::complex<double>> a = make_random_matrix<std::complex<double>>(99, 99, 1), x(99, 99);
    int iter;
    CHECK(mixed_gesv(a, make_identity<std::complex<double>>(99), x, iter) == 0);
  });
}

// Gabbro sees 4 mock CPUs, while the kernel confines the process to one.
static void oversubscribed() {
  auto measure_cpu_seconds = [](int threads) {
    double result;
    int pipe_fds[2];
    CHECK(pipe(pipe_fds) == 0);
    run_in_child_process([&] {
      setenv("GABBRO_NUM_THREADS", std::to_string(threads).c_str(), 1);
      CHECK(gabbro_get_num_threads() == threads);
      cpu_set_t one;
      CPU_ZERO(&one);
      CPU_SET(sched_getcpu(), &one);
      CHECK(syscall(SYS_sched_setaffinity, 0, sizeof one, &one) == 0);
      auto a = make_random_matrix<double>(700, 700, 1);
      Pivots ipiv;
      double min_seconds = 1e9;
      for (int repetition = 0; repetition < 15; repetition++) {
        auto lu = a;
        std::clock_t start = std::clock();
        CHECK(getrf(lu, ipiv) == 0);
        min_seconds = std::min(min_seconds, double(std::clock() - start) / CLOCKS_PER_SEC);
      }
      CHECK(write(pipe_fds[1], &min_seconds, sizeof min_seconds) == sizeof min_seconds);
    });
    CHECK(read(pipe_fds[0], &result, sizeof result) == sizeof result);
    return result;
  };
  // CPU time, which counts spinning but not the other tests that share the machine.
  double single_threaded = measure_cpu_seconds(1), shared_core = measure_cpu_seconds(4);
  printf("1 thread: %.4f s; up to 4 on one core: %.4f s\n", single_threaded, shared_core);
  CHECK(shared_core <= 2 * single_threaded);
}

// Loading and small calls start no thread, and calls leave the rounding mode alone.
static void no_side_effects_on_host_process() {
  CHECK(count_threads() == 1);
  solve_and_invert<double>(23);
  CHECK(count_threads() == 1);
  auto a = make_random_matrix<double>(400, 400, 1);
  Pivots ipiv;
  std::fesetround(FE_UPWARD);
  CHECK(getrf(a, ipiv) == 0 && std::fegetround() == FE_UPWARD);
  volatile double tiny = Limits<double>::min();
  CHECK(tiny / 4 * 4 == tiny);
}

// Every allocation from the k-th on fails, for each k, from the library's first call on.
static void failed_allocations() {
  auto allow_allocations = (long (*)(long))dlsym(RTLD_DEFAULT, "allow_allocations");
  CHECK(allow_allocations);
  for (int n : {3, 40, 330}) {
    auto a = make_random_matrix<double>(n, n, n), b = make_random_matrix<double>(n, 40, 1), lu = a,
         x = b;
    Pivots ipiv(n);
    std::vector<double> work(n);
    auto *failure_count =
        (long *)mmap(0, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    long success_limit = 0;
    do {
      run_in_child_process([&] {
        int info[2];
        allow_allocations(success_limit);
        dgesv_(&n, &x.cols, lu.ptr(), &lu.ld, ipiv.data(), x.ptr(), &x.ld, &info[0]);
        dgetri_(&n, lu.ptr(), &lu.ld, ipiv.data(), work.data(), &n, &info[1]);
        *failure_count = allow_allocations(-1);
        CHECK(info[0] == 0 && info[1] == 0 && is_solution(a, x, b));
        CHECK(is_left_inverse(a, lu));
      });
      CHECK(success_limit > 0 || *failure_count > 0);
      success_limit++;
    } while (*failure_count > 0);
    printf("n = %d: failed each of %ld allocations\n", n, success_limit - 1);
  }
}

int main(int, char **arguments) {
  std::map<std::string, void (*)()> tests = {
      {"many_threads", many_threads},
      {"shared_factors", shared_factors},
      {"forks", forks},
      {"small_stacks", small_stacks},
      {"oversubscribed", oversubscribed},
      {"no_side_effects_on_host_process", no_side_effects_on_host_process},
      {"failed_allocations", failed_allocations}};
  tests.at(arguments[1])();
}
