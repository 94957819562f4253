/* Small facts about R values, and calls back into the package's R code. */
#ifndef TUTTI_VALUES_H
#define TUTTI_VALUES_H

#include <stdint.h>

#include "bridge/values/compat.h"

/* How deeply C follows lists and attributes. It keeps recursion, in C and in R, on the stack. */
enum { MOST_DEPTH = 1000, MOST_REDUCED_DEPTH = 100 };

void values_on_load(SEXP namespace);

/* The arguments that C evaluates. */
typedef enum {
  ARGUMENT_COMBINE,
  ARGUMENT_EXACT,
  ARGUMENT_EXCLUSIVE,
  ARGUMENT_EXPR,
  ARGUMENT_FROM,
  ARGUMENT_NAME,
  ARGUMENT_NA_RM,
  ARGUMENT_OP,
  ARGUMENT_OPTIONS,
  ARGUMENT_ROOT,
  ARGUMENT_SHARED,
  ARGUMENT_SPLIT,
  ARGUMENT_STEPS,
  ARGUMENT_TO,
  ARGUMENT_VALUE,
  ARGUMENT_X,
  ARGUMENT_COUNT
} argument;

extern SEXP argument_symbols[ARGUMENT_COUNT], argument_defaults[ARGUMENT_COUNT];

/* The result of .External2() is visible only if the last thing that R evaluated was. */
static inline void make_visible(void) { Rf_eval(R_NilValue, R_BaseEnv); }

static inline void make_invisible(void) {
  Rf_eval(PROTECT(Rf_lang1(Rf_install("invisible"))), R_BaseEnv);
  UNPROTECT(1);
}

/* Calls a function of the package. The arguments must be protected; none is evaluated. */
SEXP call_r(const char *function, int32_t count, const SEXP *arguments);
#define CALL_R(function, ...)                                                                      \
  call_r(function, sizeof(SEXP[]){__VA_ARGS__} / sizeof(SEXP), (SEXP[]){__VA_ARGS__})

/* Each raises an error on this rank alone, through R/conditions.R. */
__attribute__((noreturn, format(printf, 2, 3))) void stop_tutti(const char *class,
                                                                const char *format, ...);
#define stop_bad_argument(...) stop_tutti("tutti_bad_argument", __VA_ARGS__)
#define stop_no_memory(what) stop_tutti("tutti_rank_error", "This rank has no memory for " what ".")

void check_depth(int32_t depth, int32_t most);

/* The size of an element; 0 for a type whose elements are not plain bytes. */
static inline int64_t element_bytes(SEXPTYPE type) {
  static const int8_t sizes[RAWSXP + 1] = {[LGLSXP] = sizeof(int),
                                           [INTSXP] = sizeof(int),
                                           [REALSXP] = sizeof(double),
                                           [CPLXSXP] = sizeof(Rcomplex),
                                           [RAWSXP] = 1};
  return type <= RAWSXP ? sizes[type] : 0;
}

uint8_t *writable_bytes(SEXP x);

/* NULL, or a vector so small and plain that no work on it can fail. */
static inline bool is_light(SEXP x) {
  const int64_t size = element_bytes(TYPEOF(x));
  return x == R_NilValue ||
         (size > 0 && !ALTREP(x) && !ANY_ATTRIB(x) && XLENGTH(x) * size <= 65536);
}

/* A data.table that has been rebuilt, made fit for `:=`; any other value as it is. */
SEXP revive_table(SEXP x);

/* The same for one whose rows or values have changed, so that its key and indices no longer hold.
 */
SEXP renew_table(SEXP x);
bool is_table_index(SEXP attribute);

/* Whether an attribute describes the class, and not the shape. A filter for hash_attributes(). */
bool is_of_class(SEXP attribute, const void *unused);

/* A data frame's row names, or R_NilValue if they are automatic; and how many rows it has. */
SEXP given_row_names(SEXP frame, int64_t *rows);

/* Leaves NULL in the list, so that R does not copy the element when it is next changed. */
static inline SEXP take_element(SEXP list, R_xlen_t index) {
  SEXP element = VECTOR_ELT(list, index);
  SET_VECTOR_ELT(list, index, R_NilValue);
  return element;
}

/* Strings lie all over the heap, so a loop over them prefetches those a little ahead. */
static inline void prefetch_string(const SEXP *strings, int64_t index, int64_t length) {
  const char *ahead = (const char *)strings[index + 16 < length ? index + 16 : index];
  __builtin_prefetch(ahead);
  __builtin_prefetch(ahead + 56);
}

/* CE_LATIN1 in a Latin-1 locale, and otherwise CE_NATIVE. */
cetype_t native_encoding(void);

/* A vector that is about to be written in full. */
SEXP new_vector(SEXPTYPE type, int64_t length);

/* R's serialization in native format, streamed through a function. Writing returns whether `x`
 * holds an external pointer, which does not survive it. */
bool serialize_to(SEXP x, void (*write)(void *to, const void *data, int64_t bytes), void *to);
SEXP unserialize_from(void (*read)(void *from, void *out, int64_t bytes), void *from);

#endif
