/* A message to one rank and a message from one rank, involving no others. The receiver says that
 * it is ready while the sender offers its head; whatever is longer follows. Sending
 * advances during every wait for receiving, so neither depends on the other. */
#ifndef TUTTI_PAIR_H
#define TUTTI_PAIR_H

#include "core/delivery.h"
#include "core/frame.h"

enum { PAIR_HEAD_LIMIT = 3 * 1024 };

/* The three steps of a pair. `received` is left blank if nothing comes. The last step delivers its
 * bulk to its sink, and gives a digest if a partner is absent. */
status pair_begin(struct comm *comm, int32_t to, int32_t from, const struct message *message);
status pair_receive_head(struct comm *comm, struct message *received);
status pair_finish(struct comm *comm, const struct message *received, const struct digest **absent);

/* Each of these makes a debt: what is left of the pair under way, or else a refusal of it; of a
 * pair that this rank has missed; and of those that wait for this rank now. */
status pair_leave(struct comm *comm, int32_t to, int32_t from, const struct cause *cause);
status pair_fill(struct comm *comm, const struct need *gap, const struct cause *cause);
status pair_decline(struct comm *comm, const struct cause *cause);

/* Does what can be done without waiting. Sets `awaited` if a debt remains. */
status pair_pay_debts(const struct party **awaited, bool *moved);

/* For roll calls. The needs of the pair under way are made after `model`. */
status pair_add_needs(const struct comm *comm, struct need model, struct scratch *needs);
status pair_add_debts(struct scratch *needs);
status pair_add_positions(const struct comm *comm, struct scratch *positions);

void pairs_release(struct comm *comm);

#endif
