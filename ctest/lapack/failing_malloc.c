// Preloaded, it makes the C library's allocators and thread creation fail on request.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

static atomic_long attempt_count, limit = -1;

// Lets `count` more succeed, or all if it is -1. Returns how many failed since the last call.
long allow_allocations(long count) {
  long failure_count = limit >= 0 && attempt_count > limit ? attempt_count - limit : 0;
  attempt_count = 0;
  limit = count;
  return failure_count;
}

static bool admit_allocation(void) {
  if (limit < 0 || attempt_count++ < limit)
    return true;
  errno = ENOMEM;
  return false;
}

void *malloc(size_t size) { return admit_allocation() ? __libc_malloc(size) : NULL; }
void *calloc(size_t count, size_t size) {
  return admit_allocation() ? __libc_calloc(count, size) : NULL;
}
void *realloc(void *old, size_t size) {
  return admit_allocation() ? __libc_realloc(old, size) : NULL;
}
void *aligned_alloc(size_t align, size_t size) {
  return admit_allocation() ? __libc_memalign(align, size) : NULL;
}

int posix_memalign(void **memory, size_t align, size_t size) {
  return (*memory = aligned_alloc(align, size)) ? 0 : ENOMEM;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *data) {
  __typeof__(pthread_create) *next_create = dlsym(RTLD_NEXT, "pthread_create");
  return admit_allocation() ? next_create(thread, attributes, run, data) : EAGAIN;
}
