/* Stands in for MPI's header where there is none. A job of one rank calls MPI only to ask whether
 * it has started, so every function fails and leaves its results as they were. */
#ifndef TUTTI_NO_MPI_H
#define TUTTI_NO_MPI_H

#define NO_MPI

typedef int MPI_Comm, MPI_Errhandler, MPI_Group, MPI_Request;
typedef struct {
  int MPI_SOURCE, MPI_TAG;
} MPI_Status;

enum { MPI_COMM_NULL, MPI_COMM_SELF, MPI_COMM_WORLD };
enum { MPI_SUCCESS, MPI_GROUP_NULL = 0, MPI_REQUEST_NULL = 0 };
enum { MPI_MAX_ERROR_STRING = 64, MPI_MAX_LIBRARY_VERSION_STRING = 64 };
enum {
  MPI_ANY_SOURCE = 1,
  MPI_ANY_TAG,
  MPI_BOR,
  MPI_BYTE,
  MPI_CHAR,
  MPI_COMM_NULL_COPY_FN,
  MPI_COMM_TYPE_SHARED,
  MPI_ERRORS_RETURN,
  MPI_INFO_NULL,
  MPI_INT32_T,
  MPI_INT64_T,
  MPI_IN_PLACE,
  MPI_MIN,
  MPI_STATUSES_IGNORE,
  MPI_STATUS_IGNORE,
  MPI_THREAD_MULTIPLE,
  MPI_UINT64_T,
  MPI_UNDEFINED
};

static inline int no_mpi(int unused, ...) { return unused + 1; }

#define MPI_Abort(...) no_mpi(0, __VA_ARGS__)
#define MPI_Allgather(...) no_mpi(0, __VA_ARGS__)
#define MPI_Allreduce(...) no_mpi(0, __VA_ARGS__)
#define MPI_Bcast(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_c2f(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_create_group(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_create_keyval(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_dup(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_f2c(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_free(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_get_errhandler(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_group(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_idup(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_rank(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_set_attr(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_set_errhandler(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_size(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_split(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_split_type(...) no_mpi(0, __VA_ARGS__)
#define MPI_Comm_test_inter(...) no_mpi(0, __VA_ARGS__)
#define MPI_Errhandler_free(...) no_mpi(0, __VA_ARGS__)
#define MPI_Error_string(...) no_mpi(0, __VA_ARGS__)
#define MPI_Finalize() no_mpi(0)
#define MPI_Finalized(...) no_mpi(0, __VA_ARGS__)
#define MPI_Get_count(...) no_mpi(0, __VA_ARGS__)
#define MPI_Get_library_version(...) no_mpi(0, __VA_ARGS__)
#define MPI_Group_free(...) no_mpi(0, __VA_ARGS__)
#define MPI_Group_incl(...) no_mpi(0, __VA_ARGS__)
#define MPI_Group_translate_ranks(...) no_mpi(0, __VA_ARGS__)
#define MPI_Ibarrier(...) no_mpi(0, __VA_ARGS__)
#define MPI_Init_thread(...) no_mpi(0, __VA_ARGS__)
#define MPI_Initialized(...) no_mpi(0, __VA_ARGS__)
#define MPI_Iprobe(...) no_mpi(0, __VA_ARGS__)
#define MPI_Irecv(...) no_mpi(0, __VA_ARGS__)
#define MPI_Isend(...) no_mpi(0, __VA_ARGS__)
#define MPI_Issend(...) no_mpi(0, __VA_ARGS__)
#define MPI_Query_thread(...) no_mpi(0, __VA_ARGS__)
#define MPI_Request_free(...) no_mpi(0, __VA_ARGS__)
#define MPI_Test(...) no_mpi(0, __VA_ARGS__)
#define MPI_Testall(...) no_mpi(0, __VA_ARGS__)
#define MPI_Testsome(...) no_mpi(0, __VA_ARGS__)

#endif
