#include <magma_v2.h>

extern struct MockMagmaCalls {
  int runtime, accessors, lu;
} mock_magma_calls;

// Like MAGMA's Cholesky or QR: it makes a queue by the exported name, and reads its fields.
bool mock_magma_other_routine(void);
