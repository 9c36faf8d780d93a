// Bad arguments reach the program's own xerbla, whether it returns, jumps or throws, and change no
// data.
#include "support.hpp"

#include <csetjmp>
#include <functional>
#include <string>

static enum { RETURN, LONG_JUMP, THROW } handler_exit;
static std::jmp_buf jump_buffer;
static std::string reported;

extern "C" void xerbla_(const char *name, const int *position, size_t length) {
  CHECK(name[length] == 0);
  reported = std::string(name, length) + std::to_string(*position);
  if (handler_exit == LONG_JUMP)
    std::longjmp(jump_buffer, 1);
  if (handler_exit == THROW)
    throw 1;
}

extern "C" void xerbla_64_(const char *name, const int64_t *position, size_t length) {
  reported = std::string(name, length) + std::to_string(*position) + " ilp64";
}

static bool returns_normally(const std::function<void()> &call) {
  try {
    if (setjmp(jump_buffer))
      return false;
    call();
    return true;
  } catch (int) {
    return false;
  }
}

// Legal arguments for every routine.
struct Arguments {
  char trans = 'N', norm = '1';
  int m = 2, n = 2, nrhs = 1, lda = 2, ldb = 2, ldx = 2, lwork = 2, iter = 0, info = 0;
  int ipiv[2] = {2, 2};
  double entries[4] = {1, 2, 3, 4}, b[2] = {5, 6}, x[2] = {}, work[8] = {};
  double anorm = 1, rcond = -1;
  float swork[6] = {};
  double *a = entries;

  void call(const std::string &name) {
    if (name == "DGETRF")
      dgetrf_(&m, &n, a, &lda, ipiv, &info);
    else if (name == "DGETRS")
      dgetrs_(&trans, &n, &nrhs, a, &lda, ipiv, b, &ldb, &info);
    else if (name == "DGESV ")
      dgesv_(&n, &nrhs, a, &lda, ipiv, b, &ldb, &info);
    else if (name == "DGETRI")
      dgetri_(&n, a, &lda, ipiv, work, &lwork, &info);
    else if (name == "DGECON")
      dgecon_(&norm, &n, a, &lda, &anorm, &rcond, work, nullptr, &info);
    else
      dsgesv_(&n, &nrhs, a, &lda, ipiv, b, &ldb, x, &ldx, work, swork, &iter, &info);
  }
};

static void expect_rejection(std::string name, int position,
                             std::function<void(Arguments &)> invalidate) {
  Arguments illegal, legal;
  invalidate(illegal);
  Arguments before = illegal;
  CHECK(returns_normally([&] { illegal.call(name); }) == (handler_exit == RETURN));
  CHECK(reported == name + std::to_string(position) && illegal.info == -position);
  CHECK(std::equal(illegal.entries, illegal.entries + 4, before.entries));
  CHECK(std::equal(illegal.b, illegal.b + 2, before.b));
  CHECK(std::equal(illegal.ipiv, illegal.ipiv + 2, before.ipiv) && illegal.rcond == -1);
  reported.clear();
  legal.call(name);
  CHECK(legal.info == 0 && reported.empty());
}

#define EXPECT_REJECTION(name, position, change)                                                   \
  expect_rejection(name, position, [=](Arguments &x) { change; })

static void test_every_position() {
  EXPECT_REJECTION("DGETRF", 1, (x.m = -1, x.n = -1));
  EXPECT_REJECTION("DGETRF", 2, x.n = -1);
  EXPECT_REJECTION("DGETRF", 3, x.a = nullptr);
  EXPECT_REJECTION("DGETRF", 4, (x.n = 1, x.lda = 1));
  EXPECT_REJECTION("DGETRF", 4, x.m = x.n = x.lda = 0);
  EXPECT_REJECTION("DGETRS", 1, x.trans = 'X');
  EXPECT_REJECTION("DGETRS", 2, x.n = -1);
  EXPECT_REJECTION("DGETRS", 3, x.nrhs = -1);
  EXPECT_REJECTION("DGETRS", 5, x.lda = 1);
  EXPECT_REJECTION("DGETRS", 8, (x.nrhs = 0, x.ldb = 1));
  EXPECT_REJECTION("DGETRI", 1, x.n = -1);
  EXPECT_REJECTION("DGETRI", 3, x.lda = 1);
  EXPECT_REJECTION("DGETRI", 6, x.lwork = 1);
  EXPECT_REJECTION("DGETRI", 6, x.lwork = -2);
  EXPECT_REJECTION("DGECON", 1, x.norm = 'F');
  EXPECT_REJECTION("DGECON", 2, x.n = -1);
  EXPECT_REJECTION("DGECON", 3, x.a = nullptr);
  EXPECT_REJECTION("DGECON", 4, x.lda = 1);
  EXPECT_REJECTION("DGECON", 5, (x.n = 0, x.anorm = -1));
  for (auto name : {"DGESV ", "DSGESV"}) {
    EXPECT_REJECTION(name, 1, x.n = -1);
    EXPECT_REJECTION(name, 2, x.nrhs = -1);
    EXPECT_REJECTION(name, 4, x.lda = 1);
    EXPECT_REJECTION(name, 7, x.ldb = 1);
  }
  EXPECT_REJECTION("DSGESV", 9, x.ldx = 1);
  for (int pivot : {0, -1, 3, INT32_MAX, INT32_MIN}) {
    EXPECT_REJECTION("DGETRS", 6, x.ipiv[1] = pivot);
    EXPECT_REJECTION("DGETRI", 4, x.ipiv[0] = pivot);
  }
}

int main() {
  for (auto mode : {RETURN, LONG_JUMP, THROW}) {
    handler_exit = mode;
    test_every_position();
  }
  int64_t n = -(1L << 32), one = 1, info = 0;
  zgetrf_64_(&one, &n, nullptr, &one, nullptr, &info);
  CHECK(info == -2 && reported == "ZGETRF2 ilp64");
}
