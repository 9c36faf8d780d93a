// Opens each module, calls its `solve` and closes it, so that the next gets the same address.
// With GLOBAL_SCOPE set, the modules are opened with RTLD_GLOBAL.
#include "check.h"

#include <dlfcn.h>
#include <stdint.h>

int main(int count, char **paths) {
  uintptr_t previous_page = 0;
  int reuse_count = 0, scope = getenv("GLOBAL_SCOPE") ? RTLD_GLOBAL : RTLD_LOCAL;
  for (int index = 0; index < 3 * (count - 1); index++) {
    const char *path = paths[1 + index % (count - 1)];
    void *module = dlopen(path, RTLD_LAZY | scope);
    CHECK(module);
    void (*solve)(void) = (void (*)(void))dlsym(module, "solve");
    solve();
    reuse_count += (uintptr_t)solve / 4096 == previous_page;
    previous_page = (uintptr_t)solve / 4096;
    CHECK(dlclose(module) == 0 && !dlopen(path, RTLD_LAZY | RTLD_NOLOAD));
  }
  CHECK(reuse_count > 0);
}
