/* What a reduction's `op` and `x` mean. */
#ifndef TUTTI_OPERAND_H
#define TUTTI_OPERAND_H

#include "bridge/frame/options.h"
#include "bridge/values/kind.h"

#define OP_CUSTOM OP_COUNT

reduce_op op_of(struct call *call, SEXP op);

/* Checks the three arguments that every reduction takes. */
struct reduction call_reduction(struct call *call, SEXP op, SEXP na_rm, SEXP exact);

/* The same for their defaults, at a fraction of the cost. */
struct reduction call_default_reduction(struct call *call);

typedef enum {
  OPERAND_VECTOR,
  OPERAND_LIST,
  OPERAND_FOREIGN /* R reduces it by its own methods */
} operand_kind;

struct operand {
  operand_kind kind;
  value_type type;
  bool keeps_class; /* the result has all of its attributes, not only its shape */
  bool stays_whole; /* the class holds only integers */
};

/* Rejects the call where base R would not apply the op. */
struct operand operand_of(struct call *call, SEXP x, reduce_op op);

/* Hashes the length, the type and the attributes. */
uint64_t operand_hash(uint64_t hash, SEXP x);

/* Returns the result with the attributes that it keeps of `x`. */
SEXP dress_result(SEXP result, SEXP x, struct operand operand);

/* Warns as bit64 does if an integer64 sum or product has just overflowed. */
void warn_of_lost_sums(void);

#endif
