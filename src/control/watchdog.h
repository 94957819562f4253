/* Starting MPI blocks until every rank has come, and cannot be polled. A thread keeps the time
 * limits meanwhile; it cannot tell who is missing, and on a time-out it ends the process. */
#ifndef TUTTI_WATCHDOG_H
#define TUTTI_WATCHDOG_H

#include <pthread.h>

#include "base/status.h"

status watched(status (*blocking)(void), const char *what);

/* Starts a thread that receives no signals: they are R's to handle. */
status start_quiet_thread(pthread_t *thread, void *(*body)(void *), void *argument);

#endif
