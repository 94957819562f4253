#include "network/link.h"

#include <stdatomic.h>

#include "base/numbers.h"
#include "control/mpi_call.h"

static _Atomic int64_t messages_sent, bytes_sent;

struct peers peers_group(struct peers peers, int32_t group) {
  const int32_t groups = peers_group_count(peers);
  const int32_t start = (int32_t)even_start(peers.size, groups, group);
  return (struct peers){peers.first + start,
                        (int32_t)even_start(peers.size, groups, group + 1) - start};
}

int32_t peers_group_of(struct peers peers, int32_t peer) {
  int32_t group = 0;
  while (!peers_include(peers_group(peers, group), peer)) {
    group++;
  }
  return group;
}

int32_t link_levels(const struct link *link, struct peers levels[MOST_LEVELS]) {
  int32_t count = 0;
  for (struct peers peers = {0, link->size}; peers.size > 1;
       peers = peers_group(peers, peers_group_of(peers, link->self))) {
    levels[count++] = peers;
  }
  return count;
}

static int address_of(const struct link *link, int32_t peer) {
  return link->carrier->addresses[link->ranks == NULL ? peer : link->ranks[peer]];
}

status link_send(const struct link *link, int32_t peer, int32_t tag, const void *data,
                 int64_t bytes, bool confirmed, MPI_Request *request) {
  const int to = address_of(link, peer);
  MPI_Comm mpi = link->carrier->mpi;
  tag += link->carrier->first_tag;
  messages_sent++;
  bytes_sent += bytes;
  return confirmed ? MPI_CALL(MPI_Issend, data, (int)bytes, MPI_BYTE, to, tag, mpi, request)
                   : MPI_CALL(MPI_Isend, data, (int)bytes, MPI_BYTE, to, tag, mpi, request);
}

status link_receive(const struct link *link, int32_t peer, int32_t tag, void *data, int64_t bytes,
                    MPI_Request *request) {
  return MPI_CALL(MPI_Irecv, data, (int)bytes, MPI_BYTE, address_of(link, peer),
                  link->carrier->first_tag + tag, link->carrier->mpi, request);
}

status link_probe(const struct link *link, int32_t tag, int32_t *peer) {
  MPI_Status from;
  int has_come = 0;
  MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, link->carrier->first_tag + tag, link->carrier->mpi, &has_come,
          &from);
  for (*peer = has_come ? 0 : NO_RANK; has_come && address_of(link, *peer) != from.MPI_SOURCE;) {
    ++*peer;
  }
  return STATUS_OK;
}

struct traffic link_traffic(void) {
  return (struct traffic){messages_sent, bytes_sent};
}
