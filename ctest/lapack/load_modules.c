// Opens each module privately, as Python does, and calls its `solve`; then calls them all again.
#include "check.h"

#include <dlfcn.h>

int main(int count, char **paths) {
  for (int index = 0; index < 2 * (count - 1); index++) {
    void *module = dlopen(paths[1 + index % (count - 1)], RTLD_LAZY | RTLD_LOCAL);
    CHECK(module);
    ((void (*)(void))dlsym(module, "solve"))();
  }
}
