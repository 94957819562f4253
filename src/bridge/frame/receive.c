#include "bridge/frame/receive.h"

#include "bridge/frame/jump.h"

void keep_heads(struct call *call, const struct delivery *delivery) {
  for (struct message *message = delivery->messages; message < delivery->messages + delivery->count;
       message++) {
    message->head =
        memcpy(call_memory(call, message->head_bytes), message->head, (size_t)message->head_bytes);
  }
  delivery_drop_heads(delivery);
}

static SEXP raise_no_memory(void *unused) {
  (void)unused;
  check_status(NULL, STATUS_NO_MEMORY);
  return R_NilValue;
}

struct unpacking {
  struct call *call;
  struct delivery *unfinished;
  call_work *work;
  void *data;
};

static void drop_bulk_if_unfinished(void *data) {
  const struct unpacking *unpacking = data;
  if (unpacking->unfinished != NULL) {
    const poll_mode before = polling;
    polling = POLL_NEVER;
    unpacking->call->frame.is_done = delivery_drop_bulk(unpacking->unfinished) == STATUS_OK;
    polling = before;
  }
}

static SEXP run_unpacking(void *data) {
  struct unpacking *unpacking = data;
  SEXP result = unpacking->work(unpacking->data);
  unpacking->unfinished = NULL;
  return result;
}

/* Where there is no vote, the others go on to the transfer however this rank's work ends. */
SEXP receive_messages(struct call *call, struct delivery *delivery, status heads, call_work *work,
                      void *data) {
  struct unpacking unpacking = {call, delivery, heads == STATUS_NO_MEMORY ? raise_no_memory : work,
                                data};
  check_status(call, heads == STATUS_NO_MEMORY ? STATUS_OK : heads);
  SEXP result = NULL;
  if (delivery->votes) {
    result = call_prepare(call, unpacking.work, data);
  } else if (delivery->continues) {
    result = R_ExecWithCleanup(run_unpacking, &unpacking, drop_bulk_if_unfinished, &unpacking);
  } else {
    call_done(call);
    result = unpacking.work(data);
  }
  PROTECT(result);
  check_status(call, delivery_bulk(delivery));
  call_done(call);
  UNPROTECT(1);
  return result;
}
