// The runtime: starting, memory, copies, queues, events, options and messages.
#include "support.h"

#include <unistd.h>

// What `statement` writes to a descriptor.
#define OUTPUT(descriptor, statement)                                                              \
  (begin_capture(descriptor), statement, end_capture(descriptor))
static FILE *capture_file;
static int saved_descriptor;

static void begin_capture(int descriptor) {
  fflush(stdout);
  CHECK((capture_file = tmpfile()) && (saved_descriptor = dup(descriptor)) >= 0 &&
        dup2(fileno(capture_file), descriptor) >= 0);
}

static const char *end_capture(int descriptor) {
  static char text[4096];
  fflush(stdout);
  dup2(saved_descriptor, descriptor), close(saved_descriptor), rewind(capture_file);
  text[fread(text, 1, sizeof text - 1, capture_file)] = 0;
  fclose(capture_file);
  return text;
}

static bool are_equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

static void test_init_and_queries(void) {
  CHECK(magma_init() == 0 && magma_init() == 0 && magma_finalize() == 0 && magma_finalize() == 0);
  CHECK(magma_finalize() == MAGMA_ERR_NOT_INITIALIZED);
  Int major, minor, micro, devices[MagmaMaxGPUs], count = 0, current = -1;
  magma_version(&major, &minor, &micro);
  CHECK(major == MAGMA_VERSION_MAJOR && minor == MAGMA_VERSION_MINOR &&
        micro == MAGMA_VERSION_MICRO);
  const char *environment = OUTPUT(1, magma_print_environment());
  const bool has_gpu = magma_getdevice_arch() > 0;
  CHECK(strstr(environment, magma_gabbro_version()));
  CHECK(strstr(environment, has_gpu ? "% device 0: " : "No CUDA device"));

  magma_getdevices(devices, MagmaMaxGPUs, &count);
  CHECK(count >= 1 && devices[count - 1] == count - 1);
  // The test sets MAGMA_NUM_GPUS=2.
  CHECK(magma_num_gpus() == min_int(count, 2));
  magma_queue_t last;
  magma_queue_create(count - 1, &last);
  magma_getdevice(&current);
  CHECK(current == count - 1 && magma_queue_get_device(last) == current);
  magma_setdevice(0);
  CHECK(strstr(OUTPUT(2, magma_setdevice(99)), "magma_setdevice, parameter 1"));
  // A queue uses its own device, and does not change the current one.
  magma_queue_sync(last);
  magma_getdevice(&current);
  CHECK(current == 0);
  magma_queue_destroy(last), magma_queue_destroy(NULL), magma_queue_sync(NULL);

  const double start = magma_wtime();
  usleep(2000);
  const double waited = magma_sync_wtime(queue) - start;
  CHECK(waited > 0.0019 && waited < 60);
  CHECK(magma_get_dgetrf_nb(500, 500) > 0 && magma_get_zgetrf_native_nb(0, 0) > 0);
  CHECK(magma_get_sgetri_nb(9) == 64 && magma_get_zgetri_nb(9) == 64);
}

static void test_allocation(void) {
  void *device, *pinned, *host;
  CHECK(magma_malloc(&device, 0) == 0 && magma_malloc_pinned(&pinned, 0) == 0);
  CHECK(magma_malloc_cpu(&host, 0) == 0 && device && pinned && host && (uintptr_t)host % 64 == 0);
  const bool has_gpu = magma_getdevice_arch() > 0;
  CHECK(magma_is_devptr(device) == (has_gpu ? 1 : -1));
  CHECK(magma_is_devptr(pinned) == (has_gpu ? 0 : -1) &&
        magma_is_devptr(host) == (has_gpu ? 0 : -1));
  CHECK(magma_free(device) == 0 && magma_free_pinned(pinned) == 0 && magma_free_cpu(host) == 0);
  CHECK(magma_free(NULL) == 0 && magma_free_pinned(NULL) == 0 && magma_free_cpu(NULL) == 0);

  // The count of bytes does not wrap round to a small one.
  T *huge = &(T){0};
  const size_t too_many = SIZE_MAX / sizeof(T) + 2;
  CHECK(MAGMA(malloc)(&huge, too_many) == MAGMA_ERR_DEVICE_ALLOC && !huge);
  CHECK(MAGMA(malloc_cpu)(&huge, too_many) == MAGMA_ERR_HOST_ALLOC);
  CHECK(MAGMA(malloc_pinned)(&huge, too_many) == MAGMA_ERR_HOST_ALLOC);
  size_t free_bytes, total;
  CHECK(magma_mem_info(&free_bytes, &total) == 0 && free_bytes > 0 && free_bytes <= total);
  CHECK(magma_mem_size(queue) > 0 && magma_mem_size(queue) <= total);
}

static void test_copies(void) {
  Matrix a = make_random_matrix(6, 5), before = make_random_matrix(9, 5), b = clone_matrix(before);
  MAGMA(copymatrix)(4, 3, a.device + 1, a.ld, b.device + 2, b.ld, NULL);
  download(b);
  EACH_ENTRY(b)
    CHECK(get_entry(b, i, j) ==
          (i >= 2 && i < 6 && j < 3 ? get_entry(a, i - 1, j) : get_entry(before, i, j)));
  MAGMA(getmatrix)(2, 2, a.device, a.ld, b.host, b.ld, queue);
  MAGMA(setmatrix_async)(2, 2, b.host, b.ld, b.device + 7, b.ld, queue);
  CHECK(get_entry(download(b), 8, 1) == get_entry(a, 1, 1));

  // Entries of three bytes, with a different step at each stage.
  char *first, *second, text[] = "...........................";
  CHECK(magma_malloc((void **)&first, 32) == 0 && magma_malloc((void **)&second, 32) == 0);
  CHECK(magma_memset(first, '-', 32) == 0 && magma_memset_async(second, '+', 32, queue) == 0);
  magma_setvector(3, 3, "onetwosix", 1, first, 2, queue);
  magma_copyvector_async(3, 3, first, 2, second, 3, queue);
  magma_getvector(3, 3, second, 3, text, 4, queue);
  CHECK(are_equal(text, "one.........two.........six"));
  magma_getvector(12, 1, first, 1, text, 1, queue);
  magma_getvector_async(6, 1, second, 1, text + 12, 1, queue);
  magma_device_sync();
  CHECK(are_equal(text, "one---two---one+++......six"));
  CHECK(strstr(OUTPUT(2, magma_getmatrix(3, 2, 1, first, 2, text, 3, queue)), "parameter 5"));
  CHECK(strstr(OUTPUT(2, magma_getvector(3, 1, first, 1, text, -1, queue)), "parameter 6"));
}

static void events_order_queues(void) {
  magma_queue_t other;
  magma_event_t written, read;
  Int *pinned, *device;
  CHECK(magma_imalloc_pinned(&pinned, 2) == 0 && magma_imalloc(&device, 1) == 0);
  magma_queue_create(0, &other);
  magma_event_create(&written), magma_event_create_untimed(&read);
  CHECK(written && read);
  pinned[0] = 42, pinned[1] = 0;
  magma_isetvector_async(1, pinned, 1, device, 1, queue);
  magma_event_record(written, queue);
  magma_queue_wait_event(other, written);
  magma_igetvector_async(1, device, 1, pinned + 1, 1, other);
  magma_event_record(read, other);
  magma_event_sync(read);
  CHECK(pinned[1] == 42);
  magma_event_destroy(written), magma_event_destroy(read), magma_queue_destroy(other);
}

static void test_options_and_macros(void) {
  CHECK(magma_trans_const('c') == MagmaConjTrans && magma_bool_const('Y') == MagmaTrue);
  CHECK(magma_uplo_const('l') == MagmaLower && magma_uplo_const('A') == MagmaFull);
  CHECK(magma_norm_const('o') == MagmaOneNorm && magma_norm_const('E') == MagmaFrobeniusNorm);
  CHECK(magma_norm_const('M') == MagmaMaxNorm && magma_side_const('B') == MagmaBothSides);
  CHECK(magma_diag_const('U') == MagmaUnit && magma_vec_const('O') == MagmaOverwriteVec);
  CHECK(magma_order_const('C') == MagmaColMajor && magma_dist_const('N') == MagmaDistNormal);
  CHECK(magma_sym_const('S') == MagmaSymPosv && magma_pack_const('Z') == MagmaPackAll);
  CHECK(magma_range_const('I') == MagmaRangeI && magma_vect_const('P') == MagmaP);
  CHECK(magma_direct_const('B') == MagmaBackward && magma_storev_const('R') == MagmaRowwise);
  CHECK(strstr(OUTPUT(2, (void)magma_trans_const('\n')), "'\\n'"));
  CHECK(lapacke_trans_const(MagmaTrans) == 'T' && lapacke_norm_const(MagmaInfNorm) == 'I');
  CHECK(are_equal(lapack_uplo_const(MagmaUpper), "Upper") && are_equal(lapack_const_str(-5), ""));
  CHECK(cublas_trans_const(MagmaConjTrans) == 2 && cublas_uplo_const(MagmaUpper) == 1);
  CHECK(cublas_diag_const(MagmaUnit) == 1 && cublas_side_const(MagmaLeft) == 0);

  const magmaDoubleComplex x = MAGMA_Z_MAKE(3, 4), y = MAGMA_Z_MAKE(0, 2e300);
  CHECK(MAGMA_Z_EQUAL(MAGMA_Z_MUL(x, MAGMA_Z_CONJ(x)), MAGMA_Z_MAKE(25, 0)));
  CHECK(MAGMA_Z_EQUAL(MAGMA_Z_SUB(x, MAGMA_Z_NEG_ONE), MAGMA_Z_MAKE(4, 4)));
  CHECK(MAGMA_Z_EQUAL(MAGMA_Z_DIV(MAGMA_Z_NEGATE(y), y), MAGMA_Z_NEG_ONE));
  CHECK(MAGMA_Z_ABS(x) == 5 && MAGMA_C_ABS1(MAGMA_C_MAKE(-3, 4)) == 7 &&
        MAGMA_D_NEGATE(1 - 3) == 2);
  CHECK(isnan(MAGMA_S_NAN) && isnan(MAGMA_C_NAN.y) && MAGMA_D_INF == INFINITY &&
        MAGMA_Z_INF.x == INFINITY);
  const magmaDoubleComplex pair[2] = {x, MAGMA_Z_MAKE(0, -1)};
  CHECK(magma_cblas_dzasum(2, pair, 1) == 8 && magma_cblas_zdotc(2, pair, 1, pair, 1).x == 26);
  CHECK(MAGMA_Z_EQUAL(magma_cblas_zdotu(2, pair, 1, pair, -1), MAGMA_Z_MAKE(8, -6)));
  CHECK(magma_roundup(33, 32) == 64 && magma_ceildiv(33, 32) == 2);
}

static void test_messages(void) {
  CHECK(are_equal(magma_strerror(0), "success") &&
        are_equal(magma_strerror(-7), "invalid argument"));
  CHECK(are_equal(magma_strerror(MAGMA_ERR_DEVICE_ALLOC), "cannot allocate memory on GPU device"));
  CHECK(are_equal(magma_strerror(MAGMA_ERR_NAN), "NaN detected") &&
        strstr(magma_strerror(-999), "unknown"));
  CHECK(
      are_equal(OUTPUT(2, magma_xerbla("f", 101)), "Error in f, not initialized (info = -101)\n"));
  Int info;
  CHECK(are_equal(OUTPUT(2, magma_dgetrf(2, 2, NULL, 1, NULL, &info)),
                  "On entry to magma_dgetrf, parameter 4 had an illegal value (info = -4)\n"));

  Matrix a = fill_matrix(make_random_matrix(2, 2), 0, CMPLX(1.5, -12));
  CHECK(are_equal(
      OUTPUT(1, magma_zprint_gpu(2, 2, a.device, a.ld, queue)),
      "[\n   1.5000+-12.0000i   0.              \n   0.                 1.5000+-12.0000i\n];\n"));
  CHECK(are_equal(OUTPUT(1, magma_sprint(1, 3, (float[]){-0.25f, 0, NAN}, 1)),
                  "[   -0.2500   0.          nan ];\n"));
}

int main(void) {
  magma_queue_create(0, &queue);
  test_init_and_queries();
  test_allocation();
  test_copies();
  events_order_queues();
  test_options_and_macros();
  test_messages();
  magma_queue_destroy(queue);
}
