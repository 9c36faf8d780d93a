// The assertion that the C and C++ tests share.
#ifndef GABBRO_TEST_CHECK_H
#define GABBRO_TEST_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: %s: failed: %s\n", __FILE__, __LINE__, __func__, #condition);        \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

#endif
