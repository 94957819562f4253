/* How functions below the bridge report their outcome. None of them jumps. */
#ifndef TUTTI_STATUS_H
#define TUTTI_STATUS_H

typedef enum {
  STATUS_OK,
  STATUS_CALLS_DIFFER,  /* ranks made different calls, or one refused its own */
  STATUS_SHAPES_DIFFER, /* the same call, on data that does not conform */
  STATUS_ABSENT,        /* a rank has left or failed, so it will never make the call */
  STATUS_DEADLOCK,      /* some ranks can only wait for each other */
  STATUS_TIMEOUT,
  STATUS_INTERRUPTED,
  STATUS_MPI_ERROR,
  STATUS_UNUSABLE, /* this process cannot communicate */
  STATUS_BAD_ARGUMENT,
  STATUS_NO_MEMORY
} status;

#define TRY(expression)                                                                            \
  do {                                                                                             \
    const status tried = (expression);                                                             \
    if (tried != STATUS_OK) {                                                                      \
      return tried;                                                                                \
    }                                                                                              \
  } while (0)

enum { STATUS_DETAIL_BYTES = 1024 };

/* Records, for this thread, the words that explain a failure. */
__attribute__((format(printf, 1, 2))) void status_explain(const char *format, ...);
const char *status_detail(void);

#define FAIL(code, ...) (status_explain(__VA_ARGS__), (code))
#define OUT_OF_MEMORY() FAIL(STATUS_NO_MEMORY, "This rank is out of memory.")

#endif
