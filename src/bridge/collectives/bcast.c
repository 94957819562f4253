/* bcast() and bcast_async(). */
#include "bridge/entry.h"
#include "bridge/frame/async.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/options.h"
#include "bridge/frame/receive.h"
#include "bridge/values/copy.h"
#include "bridge/values/unpack.h"

struct broadcast {
  struct call call;
  SEXP x, root;
  struct delivery delivery;
};

static void read_arguments(struct broadcast *broadcast) {
  broadcast->x = call_argument(&broadcast->call, ARGUMENT_X);
  broadcast->root = call_argument(&broadcast->call, ARGUMENT_ROOT);
}

static SEXP prepare(void *data) {
  struct broadcast *broadcast = data;
  struct call *call = &broadcast->call;
  struct delivery *delivery = &broadcast->delivery;
  check_status(NULL,
               delivery_begin(delivery, call->comm, call_root(call, broadcast->root), EVERYONE));
  if (delivery->from == call->comm->rank) {
    delivery->messages[0] = pack_message(&call->arena, broadcast->x, delivery->head_limit);
  }
  return R_NilValue;
}

static SEXP unpack(void *data) {
  struct broadcast *broadcast = data;
  struct call *call = &broadcast->call;
  return broadcast->delivery.from == call->comm->rank
             ? own_copy(&call->arena, broadcast->x)
             : unpack_message(&call->arena, broadcast->delivery.messages);
}

static SEXP bcast(void *data) {
  struct broadcast *broadcast = data;
  struct call *call = &broadcast->call;
  read_arguments(broadcast);
  call_prepare_unless(call, is_light(broadcast->x), prepare, broadcast);
  const status heads = delivery_heads(&broadcast->delivery, call_intent(call));
  return receive_messages(call, &broadcast->delivery, heads, unpack, broadcast);
}

SEXP r_bcast(SEXP arguments, SEXP env) {
  struct broadcast broadcast;
  return call_run(&broadcast.call, (struct call_kind){FRAME_COLLECTIVE, "bcast", bcast},
                  CAR(arguments), env);
}

static SEXP prepare_request(void *data) {
  prepare(data);
  async_offer(data, &((struct broadcast *)data)->delivery);
  return R_NilValue;
}

static SEXP finish_request(void *data) {
  return async_receive(data, &((struct broadcast *)data)->delivery, unpack);
}

static SEXP start(void *data) {
  struct broadcast *broadcast = data;
  read_arguments(broadcast);
  /* Only the root's value needs a snapshot. */
  if (Rf_isNumeric(broadcast->root) && Rf_asReal(broadcast->root) != broadcast->call.comm->rank) {
    broadcast->x = R_NilValue;
  }
  return async_start(data, (struct deferral){&broadcast->x, prepare_request, finish_request, NULL});
}

SEXP r_bcast_async(SEXP arguments, SEXP env) {
  return async_run("bcast_async", start, sizeof(struct broadcast), handle_in(arguments), env);
}
