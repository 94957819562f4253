#include "core/message.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/poison.h"
#include "core/sharing.h"
#include "node/mailbox.h"

#define CHUNK MIB

/* A packet that came before its message was expected. */
struct early {
  struct early *next;
  struct label label;
  uint8_t data[];
};

/* What this rank expects of some senders, and has of them. */
struct tray {
  struct message *expected;
  struct early *early, *last_early;
};

enum { TRAYS = 256 };

static struct tray trays[TRAYS];
static struct mailboxes boxes;
static const int32_t *local_rank_of; /* by world rank */

status message_open(struct comm *world) {
  const struct topology *topology = &world->topology;
  struct region region = {0};
  char why_not[REASON_BYTES];
  boxes = mailboxes_for(topology->local_rank, topology->widest);
  local_rank_of = topology->local_rank_of;
  if (world->tuned && topology->widest > 1) {
    TRY(sharing_open(world, mailboxes_bytes(&boxes, topology->local_size), &region, NULL, NULL,
                     why_not));
  }
  boxes.memory = region.start;
  return STATUS_OK;
}

bool message_is_near(const struct comm *comm, int32_t peer) {
  return boxes.memory != NULL && comm->topology.node_of[peer] == comm->topology.node;
}

static uint64_t subject_of(const struct comm *comm, int32_t tag) {
  return hash_word(comm->party.id, (uint64_t)tag);
}

/* Gives a packet to the message that expects it, if one does. */
static bool hand_over(const struct label *label, const uint8_t *data) {
  for (struct message **link = &trays[label->sender % TRAYS].expected; *link != NULL;
       link = &(*link)->next) {
    struct message *message = *link;
    if (message->peer == label->sender && message->step == label->step &&
        subject_of(message->comm, message->tag) == label->subject) {
      cursor_write(&message->cursor, data, label->bytes);
      message->left -= label->bytes;
      message->is_pending = !label->is_last;
      *link = label->is_last ? message->next : message;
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

static status collect_packet(bool *moved) {
  const uint8_t *data = NULL;
  const struct label *label = mailbox_peek(&boxes, &data);
  if (label != NULL) {
    TRY(hand_over(label, data) ? STATUS_OK : keep_early(label, data));
    mailbox_discard(&boxes, label);
    *moved = true;
  }
  return STATUS_OK;
}

static void expect(struct message *message) {
  struct tray *tray = &trays[message->peer % TRAYS];
  struct early *before = NULL;
  message->next = tray->expected;
  tray->expected = message;
  for (struct early **link = &tray->early; *link != NULL && message->is_pending;) {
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

static void send_packet(struct message *message, bool *moved) {
  const struct comm *comm = message->comm;
  struct label label = {subject_of(comm, message->tag), message->step, .sender = comm->rank};
  if (mailbox_send(&boxes, local_rank_of[comm->party.world_ranks[message->peer]], &label,
                   &message->cursor, message->left)) {
    message->left -= label.bytes;
    message->is_pending = !label.is_last;
    *moved = true;
  }
}

/* Straight from or to its place, where that is contiguous. */
static status start_chunk(struct message *message) {
  const struct link link = comm_link(message->comm);
  const int64_t bytes = message->in_flight = min64(message->left, CHUNK);
  uint8_t *data = bytes > 0 ? cursor_contiguous(&message->cursor, bytes) : NULL;
  message->is_staged = data == NULL && bytes > 0;
  if (message->is_staged && message->staging == NULL &&
      (message->staging = malloc((size_t)bytes)) == NULL) {
    return poison(OUT_OF_MEMORY());
  }
  data = message->is_staged ? message->staging : data;
  if (message->direction == IN) {
    return link_receive(&link, message->peer, message->tag, data, bytes, &message->request);
  }
  cursor_read(&message->cursor, data, message->is_staged ? bytes : 0);
  return link_send(&link, message->peer, message->tag, data, bytes, false, &message->request);
}

static status advance_chunk(struct message *message, bool *moved) {
  MPI_Status arrival;
  int is_through = 0;
  int bytes = (int)message->in_flight;
  MPI_TRY(MPI_Test, &message->request, &is_through, &arrival);
  if (!is_through) {
    return STATUS_OK;
  }
  *moved = true;
  if (message->direction == IN) {
    MPI_TRY(MPI_Get_count, &arrival, MPI_BYTE, &bytes);
    cursor_write(&message->cursor, message->staging, message->is_staged ? bytes : 0);
  }
  message->left -= bytes;
  message->is_pending = message->left > 0 && bytes == message->in_flight;
  if (message->is_pending) {
    return start_chunk(message);
  }
  free(message->staging);
  return STATUS_OK;
}

status message_start(struct message *message) {
  bool moved = false;
  message->is_pending = true;
  message->is_near = message_is_near(message->comm, message->peer);
  message->staging = NULL;
  if (!message->is_near) {
    return start_chunk(message);
  }
  if (message->direction == IN) {
    expect(message);
  } else {
    send_packet(message, &moved);
  }
  return STATUS_OK;
}

status message_advance(struct message *message, bool *moved) {
  if (!message->is_pending) {
    return STATUS_OK;
  }
  if (!message->is_near) {
    return advance_chunk(message, moved);
  }
  if (message->direction == IN) {
    return collect_packet(moved);
  }
  send_packet(message, moved);
  return STATUS_OK;
}

status message_probe(const struct comm *comm, int32_t tag, int32_t *peer) {
  for (bool moved = boxes.memory != NULL; moved;) {
    moved = false;
    TRY(collect_packet(&moved));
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
