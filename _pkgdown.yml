template:
  bootstrap: 5

reference:
  - title: The job
    contents: [tutti-package, tutti-classes, comm_world, topology, mpi_info, comm_split, comm_handle, finalize]
  - title: Reductions
    contents: [allreduce, allreduce_by, global_sum, global_quantile, global_factor]
  - title: Rows across ranks
    contents: [read_rows, repartition, global_model_frame, write_rows]
  - title: Moving data
    contents: [allgather, bcast, scatter_from, sendrecv, barrier, allreduce_async, node_shared]
  - title: Writing a script
    contents: [local_indices, together, print_root, print_ranks, set_rank_seed, spmd_lapply, checkpoint, with_trace]
  - title: From the console
    contents: [start_team, team_eval]

articles:
  - title: Manual
    navbar: ~
    contents: [tutti, cluster, console, migration, packages, algorithms, performance, reliability]
