// Calls kernels.mlir and printing.mlir as a user's program would.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "printing.h"

enum { ROWS = 20000, PER_ROW = 11, ENTRIES = ROWS * PER_ROW };
#define VECTOR(data, length) {data, data, 0, {length}, {1}}

static int errors;
void sparsa_on_error(const char *message) { errors += strstr(message, "Error:") != NULL; }

static void multiply(void) {
  static int32_t positions[ROWS + 1], coordinates[ENTRIES];
  static double values[ENTRIES], x[ROWS], y[ROWS];
  for (int i = 0; i < ROWS; i++) positions[i + 1] = (i + 1) * PER_ROW, x[i] = i % 5, y[i] = 1;
  for (int p = 0; p < ENTRIES; p++) coordinates[p] = p % PER_ROW * 1000 + p / PER_ROW % 1000, values[p] = p % 7;
  sparsa_memref_1d_i32 P = VECTOR(positions, ROWS + 1), C = VECTOR(coordinates, ENTRIES);
  sparsa_memref_1d_f64 V = VECTOR(values, ENTRIES), X = VECTOR(x, ROWS), Y = VECTOR(y, ROWS), result;
  _mlir_ciface_spmv(&result, &P, &C, &V, ROWS, ROWS, ROWS + 1, ENTRIES, ENTRIES, &X, &Y);
  assert(result.sizes[0] == ROWS && result.strides[0] == 1);
  for (int i = 0; i < ROWS; i++) {
    double sum = 1;
    for (int p = positions[i]; p < positions[i + 1]; p++) sum += values[p] * x[coordinates[p]];
    assert(result.aligned[result.offset + i] == sum && y[i] == 1);
  }
  free(result.allocated);

  X.sizes[0]--;
  _mlir_ciface_spmv(&result, &P, &C, &V, ROWS, ROWS, ROWS + 1, ENTRIES, ENTRIES, &X, &Y);
  assert(errors == 1 && !result.allocated);
}

static void compress(void) {
  float dense[] = {0, 0, 7, 5, 0, 6};
  sparsa_memref_2d_f32 A = {dense, dense, 0, {2, 3}, {3, 1}};
  sparsa_compress_results r;
  _mlir_ciface_compress(&r, &A);
  assert(r.result0 == -3 && r.result2 && r.result1_level0_size == 3 && r.result1_level1_size == 2);
  assert(r.result1_positions1_used == 4 && r.result1_coordinates1_used == 3 && r.result1_values_used == 3);
  assert(!memcmp(r.result1_positions1.aligned, (int64_t[]){0, 1, 1, 3}, 32));
  assert(!memcmp(r.result1_coordinates1.aligned, (int64_t[]){1, 0, 1}, 24));
  assert(!memcmp(r.result1_values.aligned, (float[]){5, 7, 6}, 12));
  free(r.result1_positions1.allocated), free(r.result1_coordinates1.allocated), free(r.result1_values.allocated);

  A.strides[0] = 1, A.strides[1] = 2;
  _mlir_ciface_compress(&r, &A);
  assert(errors == 2);
}

static void share(void) {
  double x[] = {1, 2};
  sparsa_memref_1d_f64 X = VECTOR(x, 2);
  sparsa_twice_results r;
  _mlir_ciface_twice(&r, &X);
  assert(r.result0.aligned[1] == 4 && r.result1.aligned[1] == 4 && r.result2.aligned[1] == 2);
  free(r.result0.allocated), free(r.result1.allocated), free(r.result2.allocated);
}

struct matrix { int32_t *allocated, *aligned; int64_t offset, sizes[2], strides[2]; };
int32_t _mlir_ciface_corner(struct matrix *m) { return m->aligned[m->offset + (m->sizes[0] - 1) * m->strides[0]]; }

int main(void) {
  assert(_mlir_ciface_call_back() == 3);
  multiply();
  compress();
  share();
  float data[] = {0, 1, 2, 3};
  sparsa_memref_1d_f32 odd = {data, data, 1, {2}, {2}};
  assert(_mlir_ciface_swap(&odd, 1, 9) == 3 && data[3] == 9);
  sparsa_square_results z;
  _mlir_ciface_square(&z, 2, 3);
  assert(z.result0_re == -5 && z.result0_im == 12);
  _mlir_ciface_main();
  return 0;
}
