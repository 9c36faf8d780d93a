// Factors a band whose trailing block, of the order on the command line, is dense. The log then shows
// whether a GPU was used.
#include "support.hpp"

extern "C" int magma_init();

int main(int, char **argv) {
  int n = 1600, first_dense = n - atoi(argv[1]);
  auto dense = make_random_matrix<double>(n, n, 1), b = make_random_matrix<double>(n, 2, 2), x = b;
  Matrix<double> a(n, n, [&](int i, int j) {
    return std::abs(i - j) <= 5 || std::min(i, j) >= first_dense ? dense(i, j) : 0;
  });
  auto lu = a;
  Pivots ipiv;
  CHECK(magma_init() == 0);
  CHECK(gesv(lu, ipiv, x) == 0 && is_solution(a, x, b));
  auto y = b;
  CHECK(getrs('T', lu, ipiv, y) == 0 && is_solution(a, y, b, 'T'));
}
