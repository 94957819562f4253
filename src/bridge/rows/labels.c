/* The labels of categories. */
#include <string.h>

#include "bridge/entry.h"
#include "bridge/values/values.h"

/* as.numeric() of labels that R could have written for a number, and otherwise NA. A regular
 * expression would take longer to compile than a small call takes in all. */
SEXP r_label_numbers(SEXP labels) {
  SEXP numbers = PROTECT(Rf_allocVector(REALSXP, XLENGTH(labels)));
  for (R_xlen_t i = 0; i < XLENGTH(labels); i++) {
    const char *text = CHAR(STRING_ELT(labels, i));
    char *end = NULL;
    const double number = R_strtod(text, &end);
    const bool is_number =
        end > text && *end == '\0' && text[strspn(text, "-+.0123456789eInfNa")] == '\0';
    REAL(numbers)[i] = is_number ? number : NA_REAL;
  }
  UNPROTECT(1);
  return numbers;
}
