// multi_gpu [DEVICES]: MAGMA's multi-GPU and out-of-core routines, on every count of devices.
#include "exact.h"
#include <gabbro_progress.h>
#include <string.h>

enum { MAX_ORDER = 1100, LDA = MAX_ORDER + 3 };
static float a[LDA * MAX_ORDER], copy[LDA * MAX_ORDER];
static magma_int_t ipiv[MAX_ORDER], info;

static void test_out_of_core(int ngpu, int m, int n) {
  fill_exact_matrix(m, n, a, LDA);
  CHECK(magma_sgetrf_m(ngpu, m, n, a, LDA, ipiv, &info) == 0 && info == 0);
  check_exact_factors(m, n, a, LDA, ipiv);
}

// MAGMA's own getrf_m loses this.
static void out_of_core_reports_a_zero_pivot(void) {
  fill_exact_matrix(300, 300, a, LDA);
  memset(a + 200 * LDA, 0, LDA * sizeof *a);
  CHECK(magma_sgetrf_m(2, 300, 300, a, LDA, ipiv, &info) == 201 && info == 201);
}

static void test_block_cyclic(int ngpu, int m, int n, int zero_column) {
  const int nb = magma_get_sgetrf_nb(m, n), ldda = m + 5;
  float *local_matrices[MagmaMaxGPUs];
  magma_queue_t queues[MagmaMaxGPUs];
  for (int d = 0; d < ngpu; d++) {
    magma_queue_create(d, &queues[d]);
    CHECK(magma_smalloc(&local_matrices[d], (size_t)ldda * nb * magma_ceildiv(n, nb * ngpu)) == 0);
  }
  fill_exact_matrix(m, n, a, LDA);
  if (zero_column)
    memset(a + (zero_column - 1) * LDA, 0, LDA * sizeof *a);
  magma_ssetmatrix_1D_col_bcyclic(ngpu, m, n, nb, a, LDA, local_matrices, ldda, queues);

  // The last column is where MAGMA's layout puts it.
  const int j = n - 1, owner = j / nb % ngpu, local = j / (nb * ngpu) * nb + j % nb;
  magma_sgetvector(m, local_matrices[owner] + local * ldda, 1, copy, 1, queues[owner]);
  CHECK(memcmp(copy, a + j * LDA, m * sizeof *a) == 0);

  magma_device_t device;
  magma_setdevice(ngpu / 2);
  CHECK(magma_sgetrf_mgpu(ngpu, m, n, local_matrices, ldda, ipiv, &info) == zero_column &&
        info == zero_column);
  magma_getdevice(&device);
  CHECK(device == ngpu / 2);
  magma_sgetmatrix_1D_col_bcyclic(ngpu, m, n, nb, (const float *const *)local_matrices, ldda, a,
                                  LDA, queues);
  if (!zero_column)
    check_exact_factors(m, n, a, LDA, ipiv);
  for (int d = 0; d < ngpu; d++) {
    CHECK(magma_free(local_matrices[d]) == 0);
    magma_queue_destroy(queues[d]);
  }
}

static void test_getrf_piv(void) {
  float l[] = {10, 11, 12, 13, 20, 21, 22, 23, 30, 31, 32, 33};
  const float swapped[] = {10, 13, 11, 12, 20, 21, 23, 22, 30, 31, 32, 33};
  magma_int_t swaps[] = {2, 4, 4};
  CHECK(magma_sgetrf_piv(4, 3, 1, l, 4, swaps, &info) == 0 && memcmp(l, swapped, sizeof l) == 0);
  CHECK(magma_sgetrf_piv(4, 3, 3, l, 4, swaps, &info) == 0 && memcmp(l, swapped, sizeof l) == 0);
  swaps[2] = 5;
  CHECK(magma_sgetrf_piv(4, 3, 1, l, 4, swaps, &info) == -6 && memcmp(l, swapped, sizeof l) == 0);
}

static void test_bad_arguments(void) {
  float *null_matrices[MagmaMaxGPUs] = {NULL};
  CHECK(magma_sgetrf_m(1, -1, 1, a, 1, ipiv, &info) == -1);
  CHECK(magma_sgetrf_m(1, 1, -1, a, 1, ipiv, &info) == -2);
  CHECK(magma_sgetrf_m(1, 2, 1, a, 1, ipiv, &info) == -4);
  CHECK(magma_sgetrf_piv(2, 2, 0, a, 2, ipiv, &info) == -3);
  CHECK(magma_sgetrf_piv(2, 2, 1, a, 1, ipiv, &info) == -4);
  CHECK(magma_sgetrf_mgpu(0, 2, 2, null_matrices, 2, ipiv, &info) == -1);
  CHECK(magma_sgetrf_mgpu(9, 2, 2, null_matrices, 2, ipiv, &info) == -1);
  CHECK(magma_sgetrf_mgpu(1, -1, 2, null_matrices, 2, ipiv, &info) == -2);
  CHECK(magma_sgetrf_mgpu(1, 2, -1, null_matrices, 2, ipiv, &info) == -3);
  CHECK(magma_sgetrf_mgpu(1, 2, 2, null_matrices, 2, ipiv, &info) == -4);
  CHECK(magma_sgetrf_mgpu(1, 2, 2, null_matrices, 1, ipiv, &info) == -5);
  CHECK(magma_sgetrf_mgpu(1, 0, 2, NULL, 1, NULL, &info) == 0);
  CHECK(magma_sgetrf_m(1, 2, 0, NULL, 2, NULL, &info) == 0);
}

struct Reports {
  int count;
  double fraction_done;
};

static void record_progress(double fraction_done, double seconds_left, void *data) {
  struct Reports *reports = data;
  CHECK(fraction_done > reports->fraction_done && fraction_done <= 1 && seconds_left >= 0 &&
        (fraction_done < 1 || seconds_left == 0));
  *reports = (struct Reports){reports->count + 1, fraction_done};
}

static void test_progress(void) {
  struct Reports reports = {0, 0};
  gabbro_set_progress_callback(record_progress, &reports);
  test_out_of_core(1, MAX_ORDER, MAX_ORDER);
  CHECK(reports.count > 2 && reports.fraction_done == 1);
  gabbro_set_progress_callback(NULL, NULL);
  // A report now would not be above the last.
  test_out_of_core(1, MAX_ORDER, MAX_ORDER);
}

int main(int argc, char **argv) {
  magma_device_t devices[MagmaMaxGPUs];
  magma_int_t count;
  CHECK(magma_init() == 0);
  magma_getdevices(devices, MagmaMaxGPUs, &count);
  CHECK(count >= 1 && (argc < 2 || count == atoi(argv[1])));
  // With no GPU, any number of devices share the host's memory.
  if (magma_getdevice_arch() == 0)
    count = 3;
  for (int ngpu = 1; ngpu <= count; ngpu++) {
    test_out_of_core(ngpu, 150, 130 * ngpu + 50);
    test_block_cyclic(ngpu, 150, 130 * ngpu + 50, 0);
  }
  test_out_of_core(count, 500, 400);
  test_block_cyclic(count, 500, 400, 0);
  test_block_cyclic(count, 300, 300, 201);
  test_block_cyclic(count, 7, 5, 0);
  out_of_core_reports_a_zero_pivot();
  test_getrf_piv();
  test_bad_arguments();
  test_progress();
  return magma_finalize();
}
