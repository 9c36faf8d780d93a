// gabbro_get_info's text, and its call counts under threads and fork.
#include "check.h"

#include <gabbro.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// With 16 kinds of call in each thread, these need more counters than the library has.
enum { THREAD_COUNT = 300, REPETITIONS = 50 };
static pthread_barrier_t barrier;
static char text[4096];

#define CALL_EACH_ROUTINE(p, T, n)                                                                 \
  do {                                                                                             \
    T a[4] = {2, 1, 1, 3}, b[2] = {1, 2}, work[2];                                                 \
    int one = 1, two = 2, ipiv[2], info;                                                           \
    p##gesv_(&n, &one, a, &two, ipiv, b, &two, &info);                                             \
    p##getrf_(&n, &n, a, &two, ipiv, &info);                                                       \
    p##getrs_("N", &n, &one, a, &two, ipiv, b, &two, &info);                                       \
    p##getri_(&n, a, &two, ipiv, work, &two, &info);                                               \
    CHECK(info == 0);                                                                              \
  } while (0)

static void call_each_routine(int n) {
  CALL_EACH_ROUTINE(s, float, n);
  CALL_EACH_ROUTINE(d, double, n);
  CALL_EACH_ROUTINE(c, gabbro_complex_float, n);
  CALL_EACH_ROUTINE(z, gabbro_complex_double, n);
}

// The barrier keeps the threads alive together, so that none reuses another's id.
static void *run_thread(void *unused) {
  for (int repetition = 0; repetition < REPETITIONS; repetition++)
    call_each_routine(2);
  pthread_barrier_wait(&barrier);
  return unused;
}

static void check_counts(int expected) {
  CHECK(gabbro_get_info(text, sizeof text) == (int)strlen(text));
  int kind_count = 0;
  for (const char *entry = text; (entry = strstr(entry, "{\"routine\"")); entry++, kind_count++)
    CHECK(atoi(strstr(entry, "\"count\":") + strlen("\"count\":")) == expected);
  CHECK(kind_count == (expected ? 16 : 0));
}

static void check_truncation(void) {
  int length = gabbro_get_info(NULL, 0);
  memset(text, '#', sizeof text);
  CHECK(gabbro_get_info(text, -1) == length && text[0] == '#');
  CHECK(gabbro_get_info(text, 6) == length && !strcmp(text, "{\"ver") && text[6] == '#');
  CHECK(gabbro_get_info(text, length + 1) == length && !strcmp(text + length - 2, "]}"));
}

int main(void) {
  call_each_routine(0);
  check_counts(0);

  pthread_t threads[THREAD_COUNT];
  CHECK(!pthread_barrier_init(&barrier, NULL, THREAD_COUNT));
  for (int index = 0; index < THREAD_COUNT; index++)
    CHECK(!pthread_create(&threads[index], NULL, run_thread, NULL));
  for (int index = 0; index < THREAD_COUNT; index++)
    CHECK(!pthread_join(threads[index], NULL));
  check_counts(THREAD_COUNT * REPETITIONS);
  check_truncation();

  if (fork() == 0) {
    check_counts(0);
    call_each_routine(2);
    check_counts(1);
    _exit(0);
  }
  int status;
  CHECK(wait(&status) > 0 && status == 0);
}
