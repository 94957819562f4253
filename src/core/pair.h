/* A pair is one message to a rank and one from a rank, and involves no others. Each direction
 * starts with two greetings: the sender offers its head, and the receiver says that it is ready.
 * A long head and the bulk follow. Both directions advance in every wait, so neither blocks the
 * other. */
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

/* Each of these makes a debt. pair_leave() finishes the pair under way, or refuses one that has
 * not begun. pair_fill() refuses a pair that this rank has skipped, and pair_decline() those
 * that other ranks have begun with it. */
status pair_leave(struct comm *comm, int32_t to, int32_t from, const struct cause *cause);
status pair_fill(struct comm *comm, const struct need *gap, const struct cause *cause);
status pair_decline(struct comm *comm, const struct cause *cause);

/* Does what can be done without waiting. Sets `awaited` if a debt remains. */
status pair_pay_debts(const struct party **awaited, bool *moved);

/* For roll calls. The needs of the pair under way are copies of `model`, with their own
 * channels. */
status pair_add_needs(const struct comm *comm, struct need model, struct scratch *needs);
status pair_add_debts(struct scratch *needs);
status pair_add_positions(const struct comm *comm, struct scratch *positions);

void pairs_release(struct comm *comm);

#endif
