#include "bridge/promote.h"

#include "core/reduce.h"

struct promotion promote(struct call *call, SEXP x) {
  int64_t contributors = x != R_NilValue;
  /* Maxima. Those of negated values give the minima. */
  int64_t most[] = {NILSXP, -INT64_MAX, 0, -INT64_MAX};
  if (contributors > 0) {
    const bool is_bare = (Rf_isVectorAtomic(x) || TYPEOF(x) == VECSXP) && !ANY_ATTRIB(x);
    most[0] = is_bare ? TYPEOF(x) : INT32_MAX;
    most[1] = is_bare ? -(int64_t)TYPEOF(x) : 0;
    most[2] = is_bare ? XLENGTH(x) : 0;
    most[3] = -most[2];
  }
  struct run runs[] = {
      run_in_place((struct reduction){.op = OP_MAX}, TYPE_INT64, most, 4),
      run_in_place((struct reduction){.op = OP_SUM}, TYPE_INT64, &contributors, 1)};
  call->intent.shape = call->intent.flags = 0;
  check_status(call, comm_reduce_runs(call->comm, call_intent(call), runs, 2));
  /* R numbers the types that promote in that order, up to complex. */
  const bool promotes = most[0] <= CPLXSXP || most[0] == -most[1];
  return (struct promotion){promotes ? (SEXPTYPE)most[0] : NILSXP, (int32_t)contributors, -most[3],
                            most[2]};
}
