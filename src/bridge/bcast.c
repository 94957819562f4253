/* bcast(). */
#include "bridge/entry.h"
#include "bridge/unpack.h"

struct broadcast {
  struct call call;
  SEXP x, root;
  struct share share;
};

static SEXP prepare(void *data) {
  struct broadcast *broadcast = data;
  struct call *call = &broadcast->call;
  struct share *share = &broadcast->share;
  check_status(NULL, share_begin(share, call->comm, call_root(call, broadcast->root), EVERYONE));
  if (share->from == call->comm->rank) {
    share->parts[0] = pack_part(call, broadcast->x, share->head_limit);
  }
  return R_NilValue;
}

static SEXP unpack(void *data) {
  struct broadcast *broadcast = data;
  const bool is_root = broadcast->share.from == broadcast->call.comm->rank;
  return is_root ? broadcast->x : unpack_part(&broadcast->call, broadcast->share.parts);
}

SEXP r_bcast(SEXP x, SEXP root, SEXP handle) {
  struct broadcast broadcast;
  struct call *call = &broadcast.call;
  broadcast.x = x;
  broadcast.root = root;
  call_begin(call, "bcast", handle);
  call_prepare_unless(call, is_light(x), prepare, &broadcast);
  const status heads = share_heads(&broadcast.share, call->intent);
  return call_end(call, receive_parts(call, &broadcast.share, heads, unpack, &broadcast));
}
