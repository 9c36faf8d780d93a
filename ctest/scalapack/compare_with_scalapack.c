// compare_with_scalapack SCALAPACK TRIALS: on random grids and layouts, pdgetrf and pdgesv must
// leave the same values in every rank's arrays as that library does.
#define _GNU_SOURCE
#include "random_grid.h"
#include <gabbro_scalapack.h>
#include <math.h>
#include <string.h>

// One whole matrix holds A, and to its right B. One A in five has a zero column.
static void compare_random_case(int trial) {
  (void)trial;
  __typeof__(pdgetrf_) *reference_getrf = find_routine(1, 'd', "getrf");
  Getrs *reference_getrs = find_routine(1, 'd', "getrs");
  int max = random_int(0, 7) ? 40 : 300, n = random_int(0, max),
      nrhs = random_int(0, 1) ? random_int(0, 3) : random_int(4, 70);
  int is_gesv = random_int(0, 1), m = is_gesv ? n : random_int(0, max),
      block = random_int(1, random_int(0, 1) ? 5 : 70);
  int row = 1 + block * random_int(0, 2), col = 1 + block * random_int(0, 2),
      b_col = col + n + random_int(0, 3);
  int global_size[] = {row + m + random_int(1, 3), b_col + nrhs}, source[2], local_size[2],
      zero_col = random_int(0, 5 * n);
  for (int dim = 0; dim < 2; dim++) {
    source[dim] = random_int(0, grid[dim] - 1);
    local_size[dim] = numroc_(global_size + dim, &block, coords + dim, source + dim, grid + dim);
  }
  int ld = local_size[0] + 1 + coords[1], info[] = {99, 99};
  int desc[] = {1, context, global_size[0], global_size[1], block, block, source[0], source[1], ld};

  size_t entries = ld * local_size[1], pivots = local_size[0] + block;
  double *ours = calloc(2 * entries + 1, sizeof *ours), *reference = ours + entries;
  int *our_ipiv = calloc(2 * pivots, sizeof *our_ipiv), *reference_ipiv = our_ipiv + pivots;
  for (size_t k = 0; k < entries; k++) {
    int local = k / ld, distance = (coords[1] + grid[1] - source[1]) % grid[1];
    int global = (local / block * grid[1] + distance) * block + local % block;
    ours[k] = reference[k] = global == col - 1 + zero_col && zero_col < n ? 0 : drand48() - 0.5;
  }

  if (is_gesv) pdgesv_(&n, &nrhs, ours, &row, &col, desc, our_ipiv, ours, &row, &b_col, desc, info);
  else pdgetrf_(&m, &n, ours, &row, &col, desc, our_ipiv, info);
  reference_getrf(&m, &n, reference, &row, &col, desc, reference_ipiv, info + 1);
  CHECK(info[0] == info[1] && info[0] >= 0);
  CHECK(memcmp(our_ipiv, reference_ipiv, pivots * sizeof *our_ipiv) == 0);
  if (is_gesv && info[1] == 0)
    reference_getrs("N", &n, &nrhs, reference, &row, &col, desc, reference_ipiv, reference, &row,
                    &b_col, desc, info, 1);
  for (size_t k = 0; k < entries; k++)
    CHECK(fabs(ours[k] - reference[k]) <= 1e-6 * (1 + fabs(reference[k])));
  free(ours), free(our_ipiv);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  run_trials(argv[1], atoi(argv[2]), compare_random_case);
}
