/* The functions that R calls: each as X(name, number of arguments). R knows them as C_name. */
#ifndef TUTTI_ENTRY_H
#define TUTTI_ENTRY_H

#include "bridge/values/compat.h"

#define ENTRY_POINTS(X)                                                                            \
  X(as_rank, 3)                                                                                    \
  X(at_top_level, 1)                                                                               \
  X(await, 1)                                                                                      \
  X(barrier, 1)                                                                                    \
  X(bucket_by_hash, 2)                                                                             \
  X(bucket_by_order, 5)                                                                            \
  X(bucket_medians, 4)                                                                             \
  X(builtin_comm, 1)                                                                               \
  X(check_library, 0)                                                                              \
  X(checksum, 1)                                                                                   \
  X(chunk_sizes, 0)                                                                                \
  X(close_file, 1)                                                                                 \
  X(comm_free, 1)                                                                                  \
  X(comm_from_handle, 1)                                                                           \
  X(comm_handle, 1)                                                                                \
  X(comm_rank, 1)                                                                                  \
  X(comm_relative, 2)                                                                              \
  X(comm_size, 1)                                                                                  \
  X(comm_split, 2)                                                                                 \
  X(comparable_text, 1)                                                                            \
  X(conclude, 2)                                                                                   \
  X(copy_bytes, 4)                                                                                 \
  X(count_fields, 2)                                                                               \
  X(count_lines, 3)                                                                                \
  X(enter_solo, 2)                                                                                 \
  X(envelope, 2)                                                                                   \
  X(evaluate_in, 2)                                                                                \
  X(finalize, 0)                                                                                   \
  X(fingerprint, 1)                                                                                \
  X(gather_as, 5)                                                                                  \
  X(group_rows, 1)                                                                                 \
  X(is_blank, 1)                                                                                   \
  X(is_forked, 0)                                                                                  \
  X(is_in_call, 0)                                                                                 \
  X(is_in_step, 0)                                                                                 \
  X(is_ready, 1)                                                                                   \
  X(is_regular_file, 1)                                                                            \
  X(job_facts, 1)                                                                                  \
  X(job_ranks, 0)                                                                                  \
  X(join_tails, 2)                                                                                 \
  X(joined_form, 1)                                                                                \
  X(label_numbers, 1)                                                                              \
  X(launched_size, 0)                                                                              \
  X(leave_solo, 0)                                                                                 \
  X(library_version, 0)                                                                            \
  X(lock_file, 2)                                                                                  \
  X(memory_file, 0)                                                                                \
  X(mpi_line_leave, 0)                                                                             \
  X(mpi_line_send, 2)                                                                              \
  X(mpi_line_take, 0)                                                                              \
  X(note_data_table, 0)                                                                            \
  X(on_load, 1)                                                                                    \
  X(op_name, 1)                                                                                    \
  X(own_copy, 1)                                                                                   \
  X(own_cores, 0)                                                                                  \
  X(owns_mpi, 0)                                                                                   \
  X(pack_chunks, 3)                                                                                \
  X(pass_quotes, 3)                                                                                \
  X(post_allow_interrupt, 1)                                                                       \
  X(post_begin, 1)                                                                                 \
  X(post_end, 0)                                                                                   \
  X(post_open, 3)                                                                                  \
  X(post_report, 1)                                                                                \
  X(post_take, 1)                                                                                  \
  X(process_space, 0)                                                                              \
  X(record_end, 4)                                                                                 \
  X(reduce_as, 4)                                                                                  \
  X(reduce_groups, 5)                                                                              \
  X(reduced_form, 2)                                                                               \
  X(remember, 3)                                                                                   \
  X(request_names, 1)                                                                              \
  X(resume_jump, 1)                                                                                \
  X(revive, 1)                                                                                     \
  X(rows_shape, 1)                                                                                 \
  X(set_cleanup, 1)                                                                                \
  X(set_turn, 1)                                                                                   \
  X(shuffle_rows, 3)                                                                               \
  X(skip_streams, 2)                                                                               \
  X(slots_open, 4)                                                                                 \
  X(slots_put, 3)                                                                                  \
  X(slots_take, 1)                                                                                 \
  X(slots_unlink, 1)                                                                               \
  X(sort_by_bucket, 4)                                                                             \
  X(sync_folder, 1)                                                                                \
  X(take, 2)                                                                                       \
  X(team_form, 0)                                                                                  \
  X(team_join, 0)                                                                                  \
  X(team_wait, 5)                                                                                  \
  X(tickets_close, 1)                                                                              \
  X(tickets_draw, 2)                                                                               \
  X(tickets_mark, 2)                                                                               \
  X(tickets_open, 1)                                                                               \
  X(topology, 1)                                                                                   \
  X(trace_is_on, 0)                                                                                \
  X(trace_start, 0)                                                                                \
  X(trace_stop, 0)                                                                                 \
  X(truncate_file, 2)                                                                              \
  X(unpack_chunks, 2)                                                                              \
  X(which_in_buckets, 3)                                                                           \
  X(write_synced, 3)

/* Those that evaluate their R function's arguments themselves. .External2() gives them a pairlist,
 * which starts with the communicator if there is one, and that function's frame. */
#define LAZY_ENTRY_POINTS(X)                                                                       \
  X(agree)                                                                                         \
  X(allgather)                                                                                     \
  X(allgather_async)                                                                               \
  X(allreduce)                                                                                     \
  X(allreduce_async)                                                                               \
  X(allreduce_in_place)                                                                            \
  X(alltoall)                                                                                      \
  X(bcast)                                                                                         \
  X(bcast_async)                                                                                   \
  X(collective)                                                                                    \
  X(gather_to)                                                                                     \
  X(hold_jump)                                                                                     \
  X(on_root)                                                                                       \
  X(prefix_reduce)                                                                                 \
  X(reduce_scatter)                                                                                \
  X(reduce_to)                                                                                     \
  X(scatter_from)                                                                                  \
  X(sendrecv)                                                                                      \
  X(summarise)

#define PARAMETERS_0 void
#define PARAMETERS_1 SEXP
#define PARAMETERS_2 PARAMETERS_1, SEXP
#define PARAMETERS_3 PARAMETERS_2, SEXP
#define PARAMETERS_4 PARAMETERS_3, SEXP
#define PARAMETERS_5 PARAMETERS_4, SEXP

#define DECLARE(name, count) SEXP r_##name(PARAMETERS_##count);
ENTRY_POINTS(DECLARE)
#undef DECLARE

#define DECLARE(name) SEXP r_##name(SEXP arguments, SEXP env);
LAZY_ENTRY_POINTS(DECLARE)
#undef DECLARE

#endif
