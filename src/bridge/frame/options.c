#include "bridge/frame/options.h"

#include "bridge/entry.h"
#include "bridge/frame/handle.h"

bool call_flag(struct call *call, const char *name, SEXP value) {
  if (TYPEOF(value) != LGLSXP || XLENGTH(value) != 1 || LOGICAL_ELT(value, 0) == NA_LOGICAL) {
    call_reject(call, "`%s` must be TRUE or FALSE.", name);
  }
  const bool flag = LOGICAL_ELT(value, 0);
  call_option(call, name, value, flag);
  return flag;
}

int32_t rank_in(const struct comm *comm, SEXP value) {
  const bool is_number = (TYPEOF(value) == REALSXP || Rf_isInteger(value)) && XLENGTH(value) == 1;
  const double rank = is_number ? Rf_asReal(value) : -1;
  return rank >= 0 && rank < comm->size && rank == (int32_t)rank ? (int32_t)rank : NO_RANK;
}

int32_t as_rank(struct call *call, const struct comm *comm, const char *name, SEXP value) {
  const int32_t rank = rank_in(comm, value);
  if (rank == NO_RANK) {
    call_reject(call, "`%s` must be one rank: a whole number from 0 to %d.", name, comm->size - 1);
  }
  return rank;
}

int32_t call_root(struct call *call, SEXP root) {
  const int32_t rank = as_rank(call, call->comm, "root", root);
  call_option(call, "root", root, (uint64_t)rank);
  return rank;
}

arrangement call_arrangement(struct call *call, const char *name, SEXP value) {
  static const char *const choices[] = {"rows", "columns", "list"};
  for (int32_t i = 0; i <= AS_LIST && TYPEOF(value) == STRSXP && XLENGTH(value) == 1; i++) {
    if (strcmp(CHAR(STRING_ELT(value, 0)), choices[i]) == 0) {
      call_option(call, name, value, (uint64_t)i);
      return (arrangement)i;
    }
  }
  call_reject(call, "`%s` must be \"rows\", \"columns\" or \"list\".", name);
}

SEXP r_as_rank(SEXP value, SEXP name, SEXP handle) {
  return Rf_ScalarInteger(as_rank(NULL, handle_comm(handle), CHAR(STRING_ELT(name, 0)), value));
}
