// Random process grids, and the routines of the ScaLAPACK behind Gabbro.
#ifndef GABBRO_TEST_RANDOM_GRID_H
#define GABBRO_TEST_RANDOM_GRID_H

#include "check.h"
#include <dlfcn.h>

void blacs_pinfo_(int *, int *), blacs_get_(int *, int *, int *), blacs_exit_(int *);
void blacs_gridmap_(int *, int *, int *, int *, int *), blacs_gridexit_(int *);
void blacs_gridinfo_(int *, int *, int *, int *, int *);
int numroc_(int *, int *, int *, int *, int *);

// With the hidden length of `trans`.
typedef void Getrs(const char *, int *, int *, void *, int *, int *, int *, int *, void *, int *,
                   int *, int *, int *, size_t);

enum { MAX_RANKS = 8 };

static int context, grid[2], coords[2];
static void *scalapack;

// Returns the same sequence on all ranks.
static int random_int(int min, int max) { return min + random() % (max - min + 1); }

// Returns Gabbro's routine "p<precision><name>_", or with `is_reference` ScaLAPACK's.
static void *find_routine(int is_reference, char precision, const char *name) {
  char symbol[16];
  snprintf(symbol, sizeof symbol, "p%c%s_", precision, name);
  void *ours = dlsym(RTLD_DEFAULT, symbol), *reference = dlsym(scalapack, symbol);
  CHECK(reference && reference != ours);
  return is_reference ? reference : ours;
}

// Creates a grid of some ranks in random order. Returns whether this rank is in it.
static int join_grid(int ranks) {
  int map[MAX_RANKS], zero = 0, rows = random_int(1, ranks), cols = random_int(1, ranks / rows);
  for (int i = 0; i < ranks; i++) {
    int index = random_int(0, i);
    map[i] = index < i ? map[index] : i, map[index] = i;
  }
  blacs_get_(&zero, &zero, &context);
  blacs_gridmap_(&context, map, &rows, &rows, &cols);
  if (context >= 0) blacs_gridinfo_(&context, grid, grid + 1, coords, coords + 1);
  return context >= 0;
}

// Calls `run_trial` on each of `trial_count` grids, then ends BLACS. `path` is the ScaLAPACK's.
static void run_trials(const char *path, int trial_count, void (*run_trial)(int trial)) {
  int rank, ranks, zero = 0;
  blacs_pinfo_(&rank, &ranks);
  CHECK((scalapack = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) && ranks <= MAX_RANKS);
  srand48(rank);
  for (int trial = 0; trial < trial_count; trial++) {
    srandom(trial + 1);
    if (!join_grid(ranks)) continue;
    run_trial(trial);
    blacs_gridexit_(&context);
  }
  blacs_exit_(&zero);
}

#endif
