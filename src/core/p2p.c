#include "core/p2p.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/poison.h"
#include "core/node_memory.h"
#include "node/mailbox.h"

#define NETWORK_CHUNK MIB

/* A chunk that came before its message was expected. */
struct early {
  struct early *next;
  struct label label;
  uint8_t data[];
};

/* The messages that this rank expects, and the chunks that came early, for the senders whose
 * rank is the same modulo TRAYS. */
struct tray {
  struct p2p *expected;
  struct early *early, *last_early;
};

enum { TRAYS = 256 };

static struct tray trays[TRAYS];
static struct mailboxes boxes;
static const int32_t *local_rank_of; /* by world rank */

status p2p_open(struct comm *world) {
  const struct topology *topology = &world->topology;
  struct region region = {0};
  char why_not[REASON_BYTES];
  boxes = mailboxes_for(topology->local_rank, topology->widest);
  local_rank_of = topology->local_rank_of;
  if (world->tuned && topology->widest > 1) {
    TRY(node_memory_open(world, mailboxes_bytes(&boxes, topology->local_size), &region, NULL, NULL,
                         why_not));
  }
  boxes.memory = region.start;
  return STATUS_OK;
}

bool p2p_is_near(const struct comm *comm, int32_t peer) {
  return boxes.memory != NULL && comm->topology.node_of[peer] == comm->topology.node;
}

static uint64_t subject_of(const struct comm *comm, int32_t tag) {
  return hash_word(comm->party.id, (uint64_t)tag);
}

/* Gives a chunk to the message that expects it, if one does. */
static bool hand_over(const struct label *label, const uint8_t *data) {
  for (struct p2p **link = &trays[label->sender % TRAYS].expected; *link != NULL;
       link = &(*link)->next) {
    struct p2p *p2p = *link;
    if (p2p->peer == label->sender && p2p->step == label->step &&
        subject_of(p2p->comm, p2p->tag) == label->subject) {
      cursor_write(&p2p->cursor, data, label->bytes);
      p2p->left -= label->bytes;
      p2p->is_pending = !label->is_last;
      *link = label->is_last ? p2p->next : p2p;
      return true;
    }
  }
  return false;
}

static status keep_early(const struct label *label, const uint8_t *data) {
  struct tray *tray = &trays[label->sender % TRAYS];
  struct early *early = malloc(sizeof *early + (size_t)label->bytes);
  if (early == NULL) {
    return poison(OUT_OF_MEMORY());
  }
  *early = (struct early){NULL, *label};
  memcpy(early->data, data, (size_t)label->bytes);
  *(tray->early == NULL ? &tray->early : &tray->last_early->next) = early;
  tray->last_early = early;
  return STATUS_OK;
}

static status collect_chunk(bool *moved) {
  const uint8_t *data = NULL;
  const struct label *label = mailbox_peek(&boxes, &data);
  if (label != NULL) {
    TRY(hand_over(label, data) ? STATUS_OK : keep_early(label, data));
    mailbox_discard(&boxes, label);
    *moved = true;
  }
  return STATUS_OK;
}

static void expect(struct p2p *p2p) {
  struct tray *tray = &trays[p2p->peer % TRAYS];
  struct early *before = NULL;
  p2p->next = tray->expected;
  tray->expected = p2p;
  for (struct early **link = &tray->early; *link != NULL && p2p->is_pending;) {
    struct early *early = *link;
    if (hand_over(&early->label, early->data)) {
      *link = early->next;
      tray->last_early = early->next == NULL ? before : tray->last_early;
      free(early);
    } else {
      link = &(before = early)->next;
    }
  }
}

static void send_chunk(struct p2p *p2p, bool *moved) {
  const struct comm *comm = p2p->comm;
  struct label label = {subject_of(comm, p2p->tag), p2p->step, .sender = comm->rank};
  if (mailbox_send(&boxes, local_rank_of[comm->party.world_ranks[p2p->peer]], &label, &p2p->cursor,
                   p2p->left)) {
    p2p->left -= label.bytes;
    p2p->is_pending = !label.is_last;
    *moved = true;
  }
}

/* Contiguous data travels from or to its own place; other data through a staging buffer. */
static status start_mpi_chunk(struct p2p *p2p) {
  const struct link link = comm_link(p2p->comm);
  const int64_t bytes = p2p->in_flight = min64(p2p->left, NETWORK_CHUNK);
  uint8_t *data = bytes > 0 ? cursor_contiguous(&p2p->cursor, bytes) : NULL;
  p2p->is_staged = data == NULL && bytes > 0;
  if (p2p->is_staged && p2p->staging == NULL && (p2p->staging = malloc((size_t)bytes)) == NULL) {
    return poison(OUT_OF_MEMORY());
  }
  data = p2p->is_staged ? p2p->staging : data;
  if (p2p->direction == IN) {
    return link_receive(&link, p2p->peer, p2p->tag, data, bytes, &p2p->request);
  }
  cursor_read(&p2p->cursor, data, p2p->is_staged ? bytes : 0);
  return link_send(&link, p2p->peer, p2p->tag, data, bytes, false, &p2p->request);
}

static status advance_mpi_chunk(struct p2p *p2p, bool *moved) {
  MPI_Status arrival;
  int is_through = 0;
  int bytes = (int)p2p->in_flight;
  MPI_TRY(MPI_Test, &p2p->request, &is_through, &arrival);
  if (!is_through) {
    return STATUS_OK;
  }
  *moved = true;
  if (p2p->direction == IN) {
    MPI_TRY(MPI_Get_count, &arrival, MPI_BYTE, &bytes);
    cursor_write(&p2p->cursor, p2p->staging, p2p->is_staged ? bytes : 0);
  }
  p2p->left -= bytes;
  p2p->is_pending = p2p->left > 0 && bytes == p2p->in_flight;
  if (p2p->is_pending) {
    return start_mpi_chunk(p2p);
  }
  free(p2p->staging);
  return STATUS_OK;
}

status p2p_start(struct p2p *p2p) {
  bool moved = false;
  p2p->is_pending = true;
  p2p->is_near = p2p_is_near(p2p->comm, p2p->peer);
  p2p->staging = NULL;
  if (!p2p->is_near) {
    return start_mpi_chunk(p2p);
  }
  if (p2p->direction == IN) {
    expect(p2p);
  } else {
    send_chunk(p2p, &moved);
  }
  return STATUS_OK;
}

status p2p_advance(struct p2p *p2p, bool *moved) {
  if (!p2p->is_pending) {
    return STATUS_OK;
  }
  if (!p2p->is_near) {
    return advance_mpi_chunk(p2p, moved);
  }
  if (p2p->direction == IN) {
    return collect_chunk(moved);
  }
  send_chunk(p2p, moved);
  return STATUS_OK;
}

status p2p_probe(const struct comm *comm, int32_t tag, int32_t *peer) {
  for (bool moved = boxes.memory != NULL; moved;) {
    moved = false;
    TRY(collect_chunk(&moved));
  }
  for (const struct tray *tray = trays; tray < trays + min64(TRAYS, comm->size); tray++) {
    for (const struct early *early = tray->early; early != NULL; early = early->next) {
      if (early->label.subject == subject_of(comm, tag)) {
        *peer = early->label.sender;
        return STATUS_OK;
      }
    }
  }
  const struct link link = comm_link(comm);
  return link_probe(&link, tag, peer);
}
