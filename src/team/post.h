/* A team rank's side line, which works while R computes. A thread sends on what the process prints,
 * keeps the commands that come early, and interrupts R when the console cancels one. It calls
 * neither R nor MPI: it talks to a local socket, which nanonext forwards to the console. */
#ifndef TUTTI_POST_H
#define TUTTI_POST_H

#include <stdbool.h>

#include "base/status.h"
#include "team/envelope.h"

/* Connects to the socket at `path`, and takes over both output streams. */
status post_open(const char *path, const uint8_t *own_key, const uint8_t *console_key);

/* What is printed from now on belongs to this command. Returns whether R was interrupted since the
 * last one began, and so may have an interrupt pending. */
bool post_begin(int64_t command);

/* Only while this is on does a cancelled command get its interrupt. */
void post_allow_interrupt(bool is_allowed);

/* Sends a chunk after all that has been printed. */
void post_report(const void *chunk, int64_t bytes);

/* Tells the console, once for each command, that this rank waits for others. */
void post_report_wait(void);

/* Sends all that has been printed, and returns how many chunks the command has reported. */
int64_t post_end(void);

/* The size of the next chunk that came early, if it follows command `after`; or else 0. */
int64_t post_peek(int64_t after);
void post_take(void *chunk);

/* Stops the thread, and gives the output streams back. Harmless if they were never taken. */
void post_close(void);

#endif
