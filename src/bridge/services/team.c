/* The mail of a team's rank. */
#include "bridge/entry.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/raise.h"
#include "bridge/services/letter.h"
#include "team/post.h"

SEXP r_team_join(SEXP host, SEXP port, SEXP secret) {
  struct wire wire = {.socket = -1};
  job_join_team(post_close);
  if (current_job()->world->rank == 0) {
    const struct secrets secrets = secrets_of(secret);
    raise_status(
        wire_connect(&wire, CHAR(STRING_ELT(host, 0)), CHAR(STRING_ELT(port, 0)), &secrets), NULL);
  }
  raise_status(post_open(wire), NULL);
  return R_NilValue;
}

static void send_chunk(void *unused, chunk_kind kind, const void *data, int64_t bytes) {
  (void)unused;
  raise_status(post_send(kind, data, bytes), NULL);
}

SEXP r_team_send(SEXP object) {
  letter_send(object, send_chunk, NULL);
  return R_NilValue;
}

static struct chunk *receive_chunk(void *unused) {
  struct chunk *chunk = NULL;
  (void)unused;
  raise_status(post_receive(&chunk), NULL);
  return chunk;
}
SEXP r_team_receive(void) { return letter_receive(receive_chunk, NULL); }

/* Also acts on an interrupt that is pending. */
SEXP r_team_set_command(SEXP command) {
  post_set_command((int64_t)Rf_asReal(command));
  R_CheckUserInterrupt();
  return R_NilValue;
}
