// Preloaded, it gives a test the same CPUs on every machine.
//   MOCK_CPU_COUNT  the CPUs that the process seems to have; unset, the real affinity applies
//   MOCK_CPU_MAX    the contents of its control group's cpu.max; unset, there is no quota
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static int get_cpu_count(void) {
  const char *count = getenv("MOCK_CPU_COUNT");
  return count ? atoi(count) : 0;
}

long sysconf(int name) {
  return get_cpu_count() && name == _SC_NPROCESSORS_CONF ? get_cpu_count() : NEXT(sysconf)(name);
}

int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask) {
  if (!get_cpu_count())
    return NEXT(sched_getaffinity)(thread, size, mask);
  CPU_ZERO_S(size, mask);
  for (int cpu = 0; cpu < get_cpu_count(); cpu++)
    CPU_SET_S(cpu, size, mask);
  return 0;
}

int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *mask) {
  return get_cpu_count() ? 0 : NEXT(sched_setaffinity)(thread, size, mask);
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *mask) {
  return get_cpu_count() ? 0 : NEXT(pthread_setaffinity_np)(thread, size, mask);
}

static int open_text(const char *text) {
  int file = memfd_create("mock", MFD_CLOEXEC);
  return pwrite(file, text, strlen(text), 0) < 0 ? -1 : file;
}

int open64(const char *path, int flags, ...) {
  if (strcmp(path, "/proc/self/cgroup") == 0)
    return open_text(getenv("MOCK_CPU_MAX") ? "0::/mock\n" : "");
  if (strcmp(path, "/sys/fs/cgroup/mock/cpu.max") == 0)
    return open_text(getenv("MOCK_CPU_MAX"));
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  return NEXT(open64)(path, flags, mode);
}
