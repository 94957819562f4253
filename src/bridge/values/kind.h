/* The few kinds of value that C joins and reduces by their storage. All others are foreign: R
 * applies their own methods. */
#ifndef TUTTI_KIND_H
#define TUTTI_KIND_H

#include "bridge/values/values.h"
#include "math/ops.h"

#define OP_BIT(op) (1U << (op))

struct kind {
  const char *class, *package;
  const char *attribute; /* that c() keeps beside the class */
  enum { AS_STORED, AS_FACTOR, AS_FRAME, AS_BARE, BY_METHODS } joined;
  uint32_t allowed, keeping; /* ops that it allows, and ops whose result has the class */
  value_type type;           /* of its elements, where its storage does not say; or else 0 */
};

typedef enum { TO_JOIN, TO_REDUCE } purpose;

/* NULL for a foreign value. A subclass has its parent's kind unless it has methods for the purpose.
 * Loads the kind's package. */
const struct kind *kind_of(SEXP x, purpose wanted);

/* Whether the value's first class is that of its kind. */
bool is_exactly(SEXP x, const struct kind *kind);

/* Whether a classed value may have methods outside base R. */
bool may_need_package(SEXP x);

/* The vector inside a float32, or else `x` itself. */
SEXP elements_of(SEXP x);

SEXPTYPE storage_of(value_type type);
value_type stored_type(SEXPTYPE storage);

/* Whether it is logical, all NA and has no class, like an empty column that was read from a
 * file. */
bool is_blank(SEXP x);

#endif
