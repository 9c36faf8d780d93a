// The multi-GPU and out-of-core names in each precision; ../gpu/multi_gpu.c has their edge cases.
#include "support.h"

static Int info;

static void test_out_of_core(Int ngpu, Int m, Int n) {
  Matrix a = make_random_matrix(m, n), lu = clone_matrix(a);
  Int *ipiv = allocate_integers(min_int(m, n));
  CHECK(MAGMA(getrf_m)(ngpu, m, n, lu.host, lu.ld, ipiv, &info) == 0 && info == 0);
  check_factors(a, lu, ipiv);
}

static void test_block_cyclic(Int ngpu, Int m, Int n) {
  Matrix a = make_random_matrix(m, n), lu = fill_matrix(clone_matrix(a), NAN, NAN);
  const Int nb = GET(getrf_nb)(m, n);
  Int *ipiv = allocate_integers(min_int(m, n));
  T *local_matrices[MagmaMaxGPUs];
  magma_queue_t queues[MagmaMaxGPUs];
  for (Int d = 0; d < ngpu; d++) {
    magma_queue_create(d, &queues[d]);
    CHECK(MAGMA(malloc)(&local_matrices[d], m * nb * magma_ceildiv(n, nb * ngpu)) == 0);
  }
  MAGMA(setmatrix_1D_col_bcyclic)(ngpu, m, n, nb, a.host, a.ld, local_matrices, m, queues);
  CHECK(MAGMA(getrf_mgpu)(ngpu, m, n, local_matrices, m, ipiv, &info) == 0 && info == 0);
  MAGMA(getmatrix_1D_col_bcyclic)(ngpu, m, n, nb, (const T *const *)local_matrices, m, lu.host,
                                  lu.ld, queues);
  check_factors(a, lu, ipiv);
  for (Int d = 0; d < ngpu; d++) {
    CHECK(magma_free(local_matrices[d]) == 0);
    magma_queue_destroy(queues[d]);
  }
  magma_setdevice(0);
}

// With slabs one column wide, the second swap applies only to the first column.
static void test_getrf_piv(void) {
  Matrix a = make_random_matrix(3, 2), swapped = clone_matrix(a);
  Int swaps[2] = {1, 3};
  CHECK(MAGMA(getrf_piv)(3, 2, 1, swapped.host, swapped.ld, swaps, &info) == 0);
  EACH_ENTRY(a) CHECK(get_entry(swapped, i, j) == get_entry(a, j == 0 && i > 0 ? 3 - i : i, j));
}

int main(void) {
  magma_device_t devices[MagmaMaxGPUs];
  Int count;
  magma_queue_create(0, &queue);
  magma_getdevices(devices, MagmaMaxGPUs, &count);
  // With no GPU, any number of devices share the host's memory.
  const Int ngpu = magma_getdevice_arch() == 0 ? 2 : min_int(count, 2);
  test_out_of_core(ngpu, 290, 270), test_block_cyclic(ngpu, 290, 270);
  test_getrf_piv();
}
