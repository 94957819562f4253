/* Point-to-point messages among some ranks of a communicator, and the tree over them. */
#ifndef TUTTI_LINK_H
#define TUTTI_LINK_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "control/roster.h"

/* The tree splits the peers into RADIX ranges, those again, and so on down to single peers. */
enum { RADIX = 4, MOST_LEVELS = 12 };

enum {
  TAG_DIGEST,
  TAG_DIRECT,
  TAG_OFFER,
  TAG_READY,
  TAG_REST,
  TAG_SHUFFLE,
  TAG_DRAW,
  TAG_TICKET,
  TAG_CREATE,
  TAG_BLOCKS,
  TAGS = 128
};

/* How a communicator's messages travel. Several of ours use one of MPI's, each with its own
 * tags. */
struct carrier {
  MPI_Comm mpi; /* MPI_COMM_NULL for a rank alone */
  int32_t first_tag;
  int32_t *addresses; /* each rank's number in `mpi` */
};

struct link {
  const struct carrier *carrier;
  const int32_t *ranks; /* of the peers; NULL where peers are ranks */
  int32_t self, size;
};

struct peers {
  int32_t first, size;
};

static inline bool peers_include(struct peers peers, int32_t peer) {
  return peer >= peers.first && peer < peers.first + peers.size;
}

static inline int32_t peers_group_count(struct peers peers) {
  return peers.size < RADIX ? peers.size : RADIX;
}

struct peers peers_group(struct peers peers, int32_t group);
int32_t peers_group_of(struct peers peers, int32_t peer);

/* The ranges of two or more peers that include this one, widest first; returns their number. */
int32_t link_levels(const struct link *link, struct peers levels[MOST_LEVELS]);

/* With `confirmed`, the request completes only once the receiver has asked for the message. */
status link_send(const struct link *link, int32_t peer, int32_t tag, const void *data,
                 int64_t bytes, bool confirmed, MPI_Request *request);
status link_receive(const struct link *link, int32_t peer, int32_t tag, void *data, int64_t bytes,
                    MPI_Request *request);

/* A peer whose message waits to be received, or NO_RANK. */
status link_probe(const struct link *link, int32_t tag, int32_t *peer);

/* What this process has sent through links. */
struct traffic {
  int64_t messages, bytes;
};

struct traffic link_traffic(void);

#endif
