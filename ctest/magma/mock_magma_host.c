// Uses the preloaded Gabbro alone, and then opens a client with RTLD_LOCAL, as Python does.
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <magma_v2.h>

#define PRELOADED(name) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))

int main(int argc, char **argv) {
  magma_queue_t early;
  PRELOADED(magma_queue_create_internal)(2, &early, "", "", 0);
  void *client = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  CHECK(client && ((int (*)(void))dlsym(client, "main"))() == 0);
  // The early queue stays ours.
  CHECK(PRELOADED(magma_queue_get_device)(early) == 2);
  PRELOADED(magma_queue_destroy_internal)(early, "", "", 0);
}
