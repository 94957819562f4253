#define R_NO_REMAP
#include <Rinternals.h>
#include <tutti.h>

namespace {

struct Matrix {
  double a, c, b, d;
};

void multiply(void *total, const void *next, int64_t count, void * /*context*/) {
  for (int64_t i = 0; i < count; i++) {
    Matrix &x = static_cast<Matrix *>(total)[i];
    const Matrix &y = static_cast<const Matrix *>(next)[i];
    x = {x.a * y.a + x.b * y.c, x.c * y.a + x.d * y.c, x.a * y.b + x.b * y.d,
         x.c * y.b + x.d * y.d};
  }
}

} // namespace

extern "C" SEXP matrix_product(SEXP x, SEXP handle) {
  tutti_comm *comm = nullptr;
  SEXP product = PROTECT(Rf_duplicate(x));
  if (tutti_comm_of(handle, &comm) != TUTTI_OK ||
      tutti_reduce_with(REAL(product), REAL(product), XLENGTH(x) / 4, sizeof(Matrix), multiply,
                        nullptr, TUTTI_EVERY_RANK, comm) != TUTTI_OK) {
    Rf_error("%s", tutti_last_message());
  }
  UNPROTECT(1);
  return product;
}
