/* What a reduction's `op` and `x` mean. */
#ifndef TUTTI_OPERAND_H
#define TUTTI_OPERAND_H

#include "base/kernel.h"
#include "bridge/options.h"

#define OP_CUSTOM OP_COUNT

reduce_op op_of(struct call *call, SEXP op);

/* Checks the three arguments that every reduction takes. */
struct reduction call_reduction(struct call *call, SEXP op, SEXP na_rm, SEXP exact);

/* The same for their defaults, at a fraction of the cost. */
struct reduction call_default_reduction(struct call *call);

typedef enum {
  OPERAND_VECTOR,
  OPERAND_LIST,
  OPERAND_FOREIGN /* R has to unwrap it, or to reduce it by its own methods */
} operand_kind;

struct operand {
  operand_kind kind;
  value_type type;
  bool keeps_class; /* the result has all of its attributes, not only its shape */
};

/* Rejects the call where base R would not apply the op. */
struct operand operand_of(struct call *call, SEXP x, reduce_op op);

/* The vector inside a float32, or else `x` itself. */
SEXP operand_values(SEXP x);

/* Hashes what must be equal on all ranks for elements to be paired. */
uint64_t operand_hash(uint64_t hash, SEXP x);

/* Returns the result with what it keeps of `x`. */
SEXP dress_result(SEXP result, SEXP x, bool keeps_class);

/* As bit64 does, if an integer64 sum has just overflowed. */
void warn_of_lost_sums(void);

SEXPTYPE storage_of(value_type type);
value_type stored_type(SEXPTYPE storage);

#endif
