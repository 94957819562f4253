/* What one leader does to carry one block. A block climbs to its owner if it is being reduced,
 * then descends from the owner if everyone needs it. It enters no node twice on either leg. */
#ifndef TUTTI_HOPS_H
#define TUTTI_HOPS_H

#include "network/link.h"
#include "protocol/route.h"

enum { MOST_CHILDREN = (RADIX - 1) * MOST_LEVELS, MOST_HOPS = MOST_LEVELS + 3 };

typedef enum { HOP_COMBINE, HOP_SEND, HOP_RECEIVE } hop_kind;

struct hop {
  hop_kind kind;
  int32_t first, count; /* in `peers` */
  int32_t before;       /* how many of the combined peers come before this one in the order */
};

struct hops {
  struct hop hop[MOST_HOPS];
  int32_t count;
  bool direct; /* from one node to one other; the rest do not count the block */
  int32_t peers[MOST_CHILDREN + 1];
};

void hops_plan(struct hops *hops, const struct link *link, const struct route *route,
               int64_t index);

#endif
