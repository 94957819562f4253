/* node_shared(): a broadcast whose bulk is held once per node, and is unpacked as views. */
#include "bridge/entry.h"
#include "bridge/frame/options.h"
#include "bridge/values/unpack.h"
#include "bridge/values/view.h"
#include "core/replica.h"

struct sharing {
  struct call call;
  SEXP x, root;
  struct share share;
  SEXP originals; /* of what the root cannot copy; or R_NilValue */
};

static SEXP prepare(void *data) {
  struct sharing *sharing = data;
  struct call *call = &sharing->call;
  struct share *share = &sharing->share;
  check_status(NULL, share_begin(share, call->comm, call_root(call, sharing->root), EVERYONE));
  if (share->from == call->comm->rank) {
    struct packer packer = packer_begin(call, 0);
    packer.for_views = true;
    pack_object(&packer, sharing->x);
    share->parts[0] = packer_end(&packer);
    sharing->originals =
        call_keep(call, packer.holds_pointer ? packer_serialized(&packer) : R_NilValue);
  }
  return new_mapping();
}

static SEXP share(void *data) {
  struct sharing *sharing = data;
  struct call *call = &sharing->call;
  SEXP mapping = call_keep(call, call_prepare(call, prepare, sharing));
  struct region *view = R_ExternalPtrAddr(mapping);
  call->intent.flags = DIGEST_CONTINUES;
  check_status(call, share_heads(&sharing->share, call_intent(call)));
  /* The head would not outlast the next round. */
  struct part part = sharing->share.parts[0];
  part.head = memcpy(call_memory(call, part.head_bytes), part.head, (size_t)part.head_bytes);
  scratch_trim(&call->comm->heads);
  if (part.bulk_bytes > 0) {
    check_status(call, comm_replicate(call->comm, call_intent(call), part.source, part.bulk_bytes,
                                      sharing->share.from, view));
  }
  if (part.bulk_bytes > 0 && view->start == NULL) {
    return R_NilValue;
  }
  struct unpacker unpacker = unpacker_begin(call, &part);
  unpacker.serialized = sharing->originals == R_NilValue ? unpacker.serialized : sharing->originals;
  unpacker.mapping = mapping;
  return unpack_object(&unpacker);
}

/* Returns NULL where the nodes cannot share the root's `x`. */
SEXP r_node_shared(SEXP x, SEXP root, SEXP steps) {
  struct sharing sharing = {.x = x, .root = root, .originals = R_NilValue};
  return call_run(&sharing.call, (struct call_kind){FRAME_COLLECTIVE, "share", share}, steps, NULL);
}
