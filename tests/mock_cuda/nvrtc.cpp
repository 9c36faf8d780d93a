// Stands in for the compiler: the mock of the driver has the kernels built in.
#include "mock.h"

#include <cstring>

extern "C" {

int nvrtcCreateProgram(const char **program, const char *source, const char *, int headers,
                       const char *const *, const char *const *) {
    return *program = source, headers != 0;
}

int nvrtcCompileProgram(const char *, int count, const char *const *options) {
    return count < 1 || std::strncmp(options[0], "-arch=sm_", 9) != 0;
}

int nvrtcGetCUBINSize(const char *, size_t *size) { return *size = sizeof IMAGE, 0; }

int nvrtcGetCUBIN(const char *, char *image) { return std::strcpy(image, IMAGE), 0; }

int nvrtcGetProgramLogSize(const char *, size_t *size) { return *size = 1, 0; }

int nvrtcGetProgramLog(const char *, char *log) { return *log = 0, 0; }

int nvrtcDestroyProgram(const char **program) { return *program = nullptr, 0; }
}
