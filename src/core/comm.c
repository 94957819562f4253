#include "core/comm.h"

#include <stdlib.h>

static struct comm *first;

struct comm *comm_first(void) {
  return first;
}

void comm_add_to_list(struct comm *comm) {
  comm->next = first;
  first = comm;
}

void comm_mark_released(struct comm *comm) {
  struct comm **link = &first;
  while (*link != comm) {
    link = &(*link)->next;
  }
  *link = comm->next;
  comm->released = true;
}

void comm_drop(struct comm *comm) {
  if (comm != NULL && --comm->holders == 0 && comm->released) {
    free(comm->round);
    free(comm->backlog);
    free(comm);
  }
}
