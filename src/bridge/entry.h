/* The functions that R calls: each as X(name, number of arguments). R knows them as C_name. */
#ifndef TUTTI_ENTRY_H
#define TUTTI_ENTRY_H

#include "bridge/compat.h"

#define ENTRY_POINTS(X)                                                                            \
  X(agree, 3)                                                                                      \
  X(allgather, 3)                                                                                  \
  X(allreduce, 5)                                                                                  \
  X(allreduce_in_place, 6)                                                                         \
  X(alltoall, 2)                                                                                   \
  X(are_stored, 1)                                                                                 \
  X(as_rank, 3)                                                                                    \
  X(await_request, 4)                                                                              \
  X(barrier, 1)                                                                                    \
  X(bcast, 3)                                                                                      \
  X(builtin_comm, 1)                                                                               \
  X(checksum, 1)                                                                                   \
  X(comm_free, 1)                                                                                  \
  X(comm_from_handle, 1)                                                                           \
  X(comm_handle, 1)                                                                                \
  X(comm_rank, 1)                                                                                  \
  X(comm_relative, 2)                                                                              \
  X(comm_size, 1)                                                                                  \
  X(comm_split, 3)                                                                                 \
  X(console_admit, 3)                                                                              \
  X(console_close, 1)                                                                              \
  X(console_interrupt, 3)                                                                          \
  X(console_is_open, 1)                                                                            \
  X(console_open, 1)                                                                               \
  X(console_receive, 2)                                                                            \
  X(console_send, 3)                                                                               \
  X(enter_solo, 2)                                                                                 \
  X(finalize, 0)                                                                                   \
  X(gather_to, 4)                                                                                  \
  X(group_rows, 1)                                                                                 \
  X(is_forked, 0)                                                                                  \
  X(is_in_step, 0)                                                                                 \
  X(job_facts, 1)                                                                                  \
  X(join_locally, 2)                                                                               \
  X(leave_solo, 0)                                                                                 \
  X(library_version, 0)                                                                            \
  X(node_shared, 4)                                                                                \
  X(on_load, 1)                                                                                    \
  X(op_name, 1)                                                                                    \
  X(owns_mpi, 0)                                                                                   \
  X(prefix_reduce, 6)                                                                              \
  X(reduce_conformed, 7)                                                                           \
  X(reduce_groups, 5)                                                                              \
  X(reduce_locally, 6)                                                                             \
  X(reduce_scatter, 5)                                                                             \
  X(reduce_to, 6)                                                                                  \
  X(request_is_done, 1)                                                                            \
  X(scatter_from, 4)                                                                               \
  X(sendrecv, 4)                                                                                   \
  X(start_request, 4)                                                                              \
  X(summarise, 4)                                                                                  \
  X(sync_folder, 1)                                                                                \
  X(team_join, 3)                                                                                  \
  X(team_receive, 0)                                                                               \
  X(team_send, 1)                                                                                  \
  X(team_set_command, 1)                                                                           \
  X(tickets_close, 1)                                                                              \
  X(tickets_draw, 2)                                                                               \
  X(tickets_open, 1)                                                                               \
  X(together_end, 2)                                                                               \
  X(together_fail, 1)                                                                              \
  X(topology, 1)                                                                                   \
  X(trace_is_on, 0)                                                                                \
  X(trace_start, 0)                                                                                \
  X(trace_stop, 0)                                                                                 \
  X(vector_operand, 2)                                                                             \
  X(write_synced, 3)

#define PARAMETERS_0 void
#define PARAMETERS_1 SEXP
#define PARAMETERS_2 PARAMETERS_1, SEXP
#define PARAMETERS_3 PARAMETERS_2, SEXP
#define PARAMETERS_4 PARAMETERS_3, SEXP
#define PARAMETERS_5 PARAMETERS_4, SEXP
#define PARAMETERS_6 PARAMETERS_5, SEXP
#define PARAMETERS_7 PARAMETERS_6, SEXP

#define DECLARE(name, count) SEXP r_##name(PARAMETERS_##count);
ENTRY_POINTS(DECLARE)
#undef DECLARE

#endif
