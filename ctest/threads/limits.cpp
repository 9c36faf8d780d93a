// The thread count and the workers' lifetime. Usage: limits TEST [LIBRARY [SETTER]]
#include "observe.hpp"

#include <map>
#include <mutex>

static const char *library_path, *setter_name;

static void set_host_limit(const HostLibrary &library, int limit) {
  library.find<void(int)>(setter_name)(limit);
}

static cpu_set_t get_affinity(pid_t thread = 0) {
  cpu_set_t mask;
  CHECK(sched_getaffinity(thread, sizeof mask, &mask) == 0);
  return mask;
}

static int count_cpus(pid_t thread = 0) {
  cpu_set_t mask = get_affinity(thread);
  return CPU_COUNT(&mask);
}

static void pin_to_current_cpu() {
  cpu_set_t mask = {};
  CPU_SET(sched_getcpu(), &mask);
  CHECK(sched_setaffinity(0, sizeof mask, &mask) == 0);
}

// Skips the test on a single CPU.
static int require_several_cpus() {
  if (count_cpus() < 2)
    exit(77);
  return count_cpus();
}

// With 4 CPUs and GABBRO_NUM_THREADS=3.
static void own_limit() {
  check_thread_count(3);
  for (auto [limit, expected] : {std::pair(1, 1), {2, 2}, {99, 4}, {0, 3}, {1, 1}, {-5, 3}}) {
    gabbro_set_num_threads(limit);
    check_thread_count(expected);
  }
}

// With 4 CPUs. The library is loaded after the first call.
static void host_limit() {
  check_thread_count(4);
  HostLibrary library(library_path);
  for (int limit : {1, 2, 1}) {
    set_host_limit(library, limit);
    check_thread_count(limit);
  }
  gabbro_set_num_threads(3);
  check_thread_count(3);
  gabbro_set_num_threads(0);
  check_thread_count(1);
}

// With the library's variable set to 1.
static void raised_limit() {
  HostLibrary library(library_path);
  check_thread_count(1);
  set_host_limit(library, 2);
  check_thread_count(2);
}

// With OPENBLAS_NUM_THREADS=3 and OMP_NUM_THREADS=1, and an OpenMP runtime as the library.
static void variable_precedence() {
  HostLibrary library(library_path);
  check_thread_count(3);
  set_host_limit(library, 4);
  check_thread_count(3);
  set_host_limit(library, 2);
  check_thread_count(2);
}

static void unloaded_library() {
  for (int repetition = 0; repetition < 20; repetition++) {
    HostLibrary library(library_path);
    set_host_limit(library, 1);
    CHECK(gabbro_get_num_threads() == 1);
    CHECK(dlclose(library.handle) == 0 && !dlopen(library_path, RTLD_NOW | RTLD_NOLOAD));
    CHECK(gabbro_get_num_threads() == 4);
  }
  check_thread_count(4);
}

static void parallel_region() {
  auto run_parallel = HostLibrary(library_path).find<void(void (*)(void *), void *, int, int)>(
      "GOMP_parallel");
  gabbro_set_num_threads(4);
  auto call_from_team = [](void *) {
    static std::mutex tracing;
    std::lock_guard lock(tracing);
    check_thread_count(1);
  };
  run_parallel(call_from_team, nullptr, 2, 0);
  check_thread_count(4);
}

// With 4 CPUs and a quota of 2.5.
static void cgroup_quota() {
  gabbro_set_num_threads(4);
  check_thread_count(2);
}

// With OMP_PROC_BIND or OMP_PLACES set.
static void bound_thread() {
  int cpu_count = require_several_cpus();
  HostLibrary library(library_path);
  library.find<void(void (*)(void *), void *, int, int)>("GOMP_parallel")([](void *) {}, 0, 0, 0);
  int bound_cpu_count = count_cpus();
  if (bound_cpu_count == cpu_count)
    exit(77); // The CPUs are the hardware threads of one core.
  // Started on the bound thread, OpenBLAS counts only that place's CPUs.
  HostLibrary openblas("libopenblas.so.0");
  CHECK(gabbro_get_num_threads() == cpu_count);
  gabbro_set_num_threads(2);
  ThreadIds workers;
  CHECK(retry_until([&] { return (workers = trace_solve()).size() == 2; }));
  workers.erase(gettid());
  CHECK(count_cpus(*workers.begin()) == cpu_count && count_cpus() == bound_cpu_count);
}

// As under taskset or MPI's binding, with OMP_PROC_BIND set.
static void bound_process() {
  pin_to_current_cpu();
  HostLibrary library(library_path);
  gabbro_set_num_threads(2);
  check_thread_count(1);
}

static void pinned_first_call() {
  int cpu_count = require_several_cpus();
  HostLibrary library(library_path);
  run_in_threads(1, [](int) {
    pin_to_current_cpu();
    check_thread_count(1);
    CHECK(count_cpus() == 1);
  });
  CHECK(gabbro_get_num_threads() == cpu_count);
  CHECK(retry_until([] { return trace_solve().size() > 1; }));
  pin_to_current_cpu();
  check_thread_count(1);
}

static void main_thread_exit() {
  check_thread_count(4);
  pthread_exit(nullptr);
}

static void workers_restart() {
  check_thread_count(4);
  CHECK(retry_until([] { return usleep(10000), count_threads() == 1; }));
  check_thread_count(4);
}

// With GABBRO_LOG=2, so that each call writes. The progress callback has a cancellation point too.
static void pending_cancellation() {
  static int finished_call_count;
  auto make_calls = [](void *) -> void * {
    pthread_cancel(pthread_self());
    gabbro_set_progress_callback([](double, double, void *) { pthread_testcancel(); }, nullptr);
    for (int n : {3, 1000}) {
      auto a = make_random_matrix<float>(n, n, 1);
      Pivots ipiv;
      finished_call_count += getrf(a, ipiv) == 0;
    }
    pthread_testcancel();
    return nullptr;
  };
  pthread_t thread;
  void *result;
  CHECK(pthread_create(&thread, nullptr, make_calls, nullptr) == 0);
  CHECK(pthread_join(thread, &result) == 0);
  CHECK(result == PTHREAD_CANCELED && finished_call_count == 2);
}

int main(int count, char **arguments) {
  library_path = count > 2 ? arguments[2] : nullptr;
  setter_name = count > 3 ? arguments[3] : nullptr;
  std::map<std::string, void (*)()> tests = {{"own_limit", own_limit},
                                             {"host_limit", host_limit},
                                             {"raised_limit", raised_limit},
                                             {"variable_precedence", variable_precedence},
                                             {"unloaded_library", unloaded_library},
                                             {"parallel_region", parallel_region},
                                             {"cgroup_quota", cgroup_quota},
                                             {"bound_thread", bound_thread},
                                             {"bound_process", bound_process},
                                             {"pinned_first_call", pinned_first_call},
                                             {"main_thread_exit", main_thread_exit},
                                             {"workers_restart", workers_restart},
                                             {"pending_cancellation", pending_cancellation}};
  tests.at(arguments[1])();
}
