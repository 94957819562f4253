#include "control/mpi_call.h"

#include <pthread.h>

#include "control/poison.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void mpi_lock(void) { pthread_mutex_lock(&lock); }

status mpi_unlock(int code, const char *function) {
  if (code != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    status_explain("%s failed: %s", function, text);
  }
  pthread_mutex_unlock(&lock);
  return code == MPI_SUCCESS ? STATUS_OK : poison(STATUS_MPI_ERROR);
}
