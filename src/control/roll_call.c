#include "control/roll_call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/notice.h"

typedef enum { SILENT, ELSEWHERE, HERE, MISSED } presence;

enum { MOST_GROUPS_LISTED = 8 };

static uint8_t *heard; /* a presence for each world rank */
static uint64_t ticket;
static char other_call[CALL_NAME_BYTES];

status roll_call_reset(void) {
  if (heard == NULL && (heard = malloc((size_t)roster.size)) == NULL) {
    return OUT_OF_MEMORY();
  }
  memset(heard, SILENT, (size_t)roster.size);
  heard[roster.rank] = HERE;
  ticket++;
  return STATUS_OK;
}

static struct notice notice_about(const struct occasion *occasion, uint64_t roll, bool is_answer) {
  struct notice notice = {occasion->party->id, occasion->round, roll, roster.rank, is_answer, ""};
  snprintf(notice.call, sizeof notice.call, "%s", occasion->call);
  return notice;
}

status roll_call_open(const struct occasion *occasion) {
  for (int32_t i = 0; i < occasion->party->size; i++) {
    if (occasion->party->world_ranks[i] != roster.rank) {
      TRY(notice_send(occasion->party->world_ranks[i], notice_about(occasion, ticket, false)));
    }
  }
  return STATUS_OK;
}

status roll_call_listen(const struct occasion *occasion, int32_t *rival) {
  for (;;) {
    struct notice notice;
    bool received = false;
    TRY(notice_receive(&notice, &received));
    if (!received) {
      return STATUS_OK;
    }
    const bool same_party = notice.party == occasion->party->id;
    if (!notice.is_answer) {
      TRY(notice_send(notice.sender, notice_about(occasion, notice.ticket, true)));
      /* The question counts as an answer: its sender may time out before it hears ours. */
      if (same_party && notice.round == occasion->round) {
        heard[notice.sender] = HERE;
        *rival = notice.sender < *rival ? notice.sender : *rival;
      }
    } else if (notice.ticket == ticket) {
      heard[notice.sender] = same_party ? HERE : ELSEWHERE;
      if (!same_party) {
        memcpy(other_call, notice.call, sizeof other_call);
      }
    }
  }
}

bool roll_call_missed(int32_t world_rank) { return heard != NULL && heard[world_rank] == MISSED; }

/* Lists ranks as "rank 1 (a), ranks 4-7 (b)", and returns how many there are. */
static int32_t list_ranks(const struct party *party, presence wanted, char *text, size_t room) {
  int32_t count = 0;
  int32_t groups = 0;
  text[0] = '\0';
  for (int32_t i = 0; i < party->size; i++) {
    const int32_t first = party->world_ranks[i];
    const char *host = roster.members[first].host;
    int32_t last = first;
    if (heard[first] != wanted) {
      continue;
    }
    while (i + 1 < party->size && party->world_ranks[i + 1] == last + 1 &&
           heard[last + 1] == wanted && strcmp(roster.members[last + 1].host, host) == 0) {
      last = party->world_ranks[++i];
    }
    count += last - first + 1;
    const size_t used = strlen(text);
    const char *comma = groups++ > 0 ? ", " : "";
    if (groups == MOST_GROUPS_LISTED + 1) {
      snprintf(text + used, room - used, " and more");
    } else if (groups <= MOST_GROUPS_LISTED && first == last) {
      snprintf(text + used, room - used, "%srank %d (%s)", comma, first, host);
    } else if (groups <= MOST_GROUPS_LISTED) {
      snprintf(text + used, room - used, "%sranks %d-%d (%s)", comma, first, last, host);
    }
  }
  return count;
}

void roll_call_explain(const struct occasion *occasion, double waited) {
  char silent[STATUS_DETAIL_BYTES / 2];
  char elsewhere[STATUS_DETAIL_BYTES / 4];
  char aside[STATUS_DETAIL_BYTES / 2] = "";
  const bool any_silent = list_ranks(occasion->party, SILENT, silent, sizeof silent) > 0;
  const bool any_elsewhere =
      list_ranks(occasion->party, ELSEWHERE, elsewhere, sizeof elsewhere) > 0;
  for (int32_t i = 0; i < occasion->party->size; i++) {
    uint8_t *state = &heard[occasion->party->world_ranks[i]];
    *state = *state == HERE ? HERE : MISSED;
  }
  if (any_elsewhere) {
    snprintf(aside, sizeof aside, "%s%s, waiting in %s() for other ranks",
             any_silent ? ", and for " : "", elsewhere, other_call);
  }
  status_explain("%s() has waited %.*f s for %s%s.", occasion->call, waited < 10, waited,
                 any_silent || any_elsewhere ? silent : "the network; all ranks have arrived",
                 aside);
}
