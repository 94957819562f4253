#include "network/hops.h"

#include "base/numbers.h"

/* Up to LONGEST_CHAIN nodes, a chain keeps all links busy even where owners alternate. */
enum { LONGEST_CHAIN = 8, PARENT = MOST_CHILDREN, NOBODY = -1 };

/* A leader's children, in one batch per level of the tree, widest level first. */
struct family {
  struct hop batches[MOST_LEVELS];
  int32_t levels, children;
};

/* Each range of the tree is represented by one of its nodes. The ranges are fixed, so every
 * element is combined in the same order. The representatives rotate, to spread the load over all
 * links. */
static void tree_family(struct family *family, int32_t *peers, const struct link *link,
                        int32_t owner, int64_t index) {
  struct peers levels[MOST_LEVELS];
  const int32_t level_count = link_levels(link, levels);
  int32_t head = owner;
  for (const struct peers *level = levels; level < levels + level_count; level++) {
    struct hop batch = {HOP_COMBINE, family->children, 0, peers_group_of(*level, link->self)};
    int32_t own_head = head;
    for (int32_t number = 0; number < peers_group_count(*level); number++) {
      const struct peers group = peers_group(*level, number);
      const int32_t group_head =
          peers_include(group, head) ? head : group.first + (int32_t)(index % group.size);
      if (number == batch.before) {
        own_head = group_head;
      } else if (head == link->self) {
        peers[batch.first + batch.count++] = group_head;
      }
    }
    if (head == link->self) {
      family->batches[family->levels++] = batch;
      family->children += batch.count;
    } else if (own_head == link->self) {
      peers[PARENT] = head;
    }
    head = own_head;
  }
}

static void chain_family(struct family *family, int32_t *peers, const struct link *link,
                         int32_t owner) {
  if (link->self != owner) {
    peers[PARENT] = (link->self + link->size - 1) % link->size;
  }
  peers[0] = (link->self + 1) % link->size;
  if (peers[0] != owner) {
    *family = (struct family){{{HOP_COMBINE, 0, 1, 0}}, 1, 1};
  }
}

/* A chain passes each block over each link once, but takes a step per node to fill. A tree fills
 * fast, but its root handles every block several times, unless the root alternates. */
static bool prefers_chain(const struct link *link, const struct route *route) {
  if (route->series == 0) {
    return route->plan == NULL && link->size <= LONGEST_CHAIN;
  }
  return link->size <= 2 * route->series + 1;
}

static void add(struct hops *hops, hop_kind kind, int32_t first, int32_t count) {
  if (count > 0) {
    hops->hop[hops->count++] = (struct hop){kind, first, count, 0};
  }
}

void hops_plan(struct hops *hops, const struct link *link, const struct route *route,
               int64_t index) {
  hops->count = 0;
  hops->direct = route->plan == NULL && route->to != EVERYONE;
  if (hops->direct) {
    const bool sends = route->owner == link->self;
    hops->peers[0] = sends ? route->to : route->owner;
    add(hops, sends ? HOP_SEND : HOP_RECEIVE, 0, route->to != route->owner);
    return;
  }
  struct family family = {0};
  hops->peers[PARENT] = NOBODY;
  if (prefers_chain(link, route)) {
    chain_family(&family, hops->peers, link, route->owner);
  } else {
    tree_family(&family, hops->peers, link, route->owner, index);
  }
  const int32_t parents = hops->peers[PARENT] != NOBODY;
  if (route->plan != NULL) {
    while (family.levels > 0) {
      hops->hop[hops->count++] = family.batches[--family.levels];
    }
    add(hops, HOP_SEND, PARENT, parents);
  }
  if (route->to == EVERYONE) {
    add(hops, HOP_RECEIVE, PARENT, parents);
    add(hops, HOP_SEND, 0, family.children);
  }
}
