/* The start of every chunk between a console and the ranks of its team. Messages are cut into
 * chunks so that a receiver can refuse anything larger before it knows the sender. */
#ifndef TUTTI_ENVELOPE_H
#define TUTTI_ENVELOPE_H

#include <stdint.h>

enum { CHUNK_BYTES = 512 * 1024, KEY_BYTES = 32, KIND_BYTES = 16 };

struct envelope {
  uint8_t key[KEY_BYTES]; /* the sender's half of the secret */
  char kind[KIND_BYTES];
  int64_t command; /* the number of the command that the chunk belongs to, or is about */
  /* From the console: the rank's previous command. On an answer: how many chunks of reports the
   * command has sent. These keep order among chunks that take different lines. */
  int64_t after;
  int32_t rank;
  int32_t has_more;
};

#endif
