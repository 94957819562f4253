/* The arguments that the ranks must agree on. Each of these checks one, and adds it to the call. */
#ifndef TUTTI_OPTIONS_H
#define TUTTI_OPTIONS_H

#include "base/numbers.h"
#include "bridge/frame/call.h"

static inline void call_option(struct call *call, const char *name, SEXP value, uint64_t meaning) {
  call->options[call->option_count++] = (struct option){name, value};
  call->intent.call = hash_word(call->intent.call, meaning);
}

bool call_flag(struct call *call, const char *name, SEXP value);
int32_t call_root(struct call *call, SEXP root);

typedef enum { BY_ROWS, BY_COLUMNS, AS_LIST } arrangement;
arrangement call_arrangement(struct call *call, const char *name, SEXP value);

/* The rank that `value` names, or NO_RANK. */
int32_t rank_in(const struct comm *comm, SEXP value);

/* The same, but a value that names no rank is rejected. */
int32_t as_rank(struct call *call, const struct comm *comm, const char *name, SEXP value);

#endif
