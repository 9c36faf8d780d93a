// Preloaded, this makes one rank's hundredth MPI_Wait fail, as under an error handler that returns.
#define _GNU_SOURCE
#include <dlfcn.h>

int MPI_Wait(void *request, void *status) {
  static int calls;
  int (*wait)(void *, void *), rank, ranks;
  void (*get_process_info)(int *, int *);
  *(void **)&wait = dlsym(RTLD_NEXT, "MPI_Wait");
  *(void **)&get_process_info = dlsym(RTLD_NEXT, "Cblacs_pinfo");
  get_process_info(&rank, &ranks);
  return rank == 1 && ++calls == 100 ? 17 : wait(request, status);
}
