// MPICH has no setting that makes a waiting rank yield its core, so with more ranks than cores each
// message would wait for a time slice. Preloaded, this yields whenever MPICH polls UCX with no
// event.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker) {
  static unsigned (*poll)(void *);
  if (!poll) *(void **)&poll = dlsym(RTLD_NEXT, "ucp_worker_progress");
  unsigned events = poll(worker);
  if (events == 0) sched_yield();
  return events;
}
