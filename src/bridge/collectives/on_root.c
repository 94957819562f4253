/* on_root() and node_shared(): the root evaluates `expr` alone, and broadcasts the outcome. */
#include "bridge/entry.h"
#include "bridge/frame/jump.h"
#include "bridge/frame/options.h"
#include "bridge/frame/receive.h"
#include "bridge/frame/scope.h"
#include "bridge/values/copy.h"
#include "bridge/values/unpack.h"
#include "bridge/values/view.h"
#include "core/replica.h"

typedef enum { INVISIBLE, VISIBLE, FAILURE } ending;

struct rooted {
  struct call call;
  SEXP name;
  bool may_share;
  int32_t root;
  ending ending;
  SEXP outcome;   /* the root's; see outcome.R */
  SEXP x;         /* its value, or what the others hear of its failure */
  SEXP originals; /* see packer_originals() */
  SEXP mapping;   /* that holds the bulk; or a null pointer */
  struct delivery delivery;
};

static SEXP attempt(void *data) {
  static SEXP code;
  if (code == NULL) {
    R_PreserveObject(code =
                         Rf_lang2(Rf_install("attempt_visibly"), argument_symbols[ARGUMENT_EXPR]));
  }
  return jump_attempt(code, ((const struct call *)data)->env);
}

static void leave_solo(void *unused) {
  (void)unused;
  r_leave_solo();
}

static void evaluate(struct rooted *rooted) {
  struct call *call = &rooted->call;
  r_enter_solo(rooted->name, call->handle);
  SEXP outcome = rooted->outcome =
      call_keep(call, R_ExecWithCleanup(attempt, call, leave_solo, NULL));
  const bool has_value = XLENGTH(outcome) == 2;
  rooted->ending =
      has_value ? (ending)(rooted->may_share || Rf_asLogical(VECTOR_ELT(outcome, 1))) : FAILURE;
  rooted->x = call_keep(call, has_value ? take_element(outcome, 0)
                                        : CALL_R("failure_of", outcome, rooted->name));
}

static SEXP prepare(void *data) {
  struct rooted *rooted = data;
  struct call *call = &rooted->call;
  check_status(NULL, delivery_begin(&rooted->delivery, call->comm, rooted->root, EVERYONE));
  if (rooted->root == call->comm->rank) {
    struct packer packer = packer_begin(&call->arena, rooted->delivery.head_limit);
    packer.bulk = rooted->may_share ? BULK_FOR_VIEWS : BULK_BY_ROOM;
    pack_number(&packer, rooted->ending);
    pack_object(&packer, rooted->x);
    rooted->delivery.messages[0] = packer_end(&packer);
    rooted->originals = packer_originals(&packer);
  }
  return R_NilValue;
}

static SEXP unpack(void *data) {
  struct rooted *rooted = data;
  if (rooted->root == rooted->call.comm->rank && rooted->mapping == NULL) {
    return own_copy(&rooted->call.arena, rooted->x);
  }
  struct unpacker unpacker = unpacker_begin(&rooted->call.arena, rooted->delivery.messages);
  unpacker.serialized = rooted->originals == NULL ? unpacker.serialized : rooted->originals;
  unpacker.is_padded = rooted->may_share;
  unpacker.mapping = rooted->mapping;
  rooted->ending = (ending)unpack_number(&unpacker);
  SEXP x = unpack_object(&unpacker);
  unpacker_end(&unpacker);
  return x;
}

/* Leaves the mapping unset where some node has no room. */
static void replicate(struct rooted *rooted) {
  struct call *call = &rooted->call;
  struct message *message = rooted->delivery.messages;
  keep_heads(call, &rooted->delivery);
  SEXP mapping = call_keep(call, new_mapping(message->bulk_bytes));
  struct region *view = R_ExternalPtrAddr(mapping);
  check_status(
      call, comm_replicate(call->comm, message->source, message->bulk_bytes, rooted->root, view));
  rooted->mapping = view->start == NULL ? NULL : mapping;
}

static SEXP run(void *data) {
  struct rooted *rooted = data;
  struct call *call = &rooted->call;
  rooted->root = call_root(call, call_argument(call, ARGUMENT_ROOT));
  call_meet_and_go_on(call);
  if (rooted->root == call->comm->rank) {
    evaluate(rooted);
  }
  call_start_clock(call);
  call_prepare_unless(call, is_light(rooted->x), prepare, rooted);
  const status heads = delivery_heads(&rooted->delivery, call_intent(call));
  if (rooted->may_share && heads == STATUS_OK &&
      rooted->delivery.messages->bulk_bytes >= LEAST_SHARED) {
    replicate(rooted);
  }
  return rooted->mapping != NULL ? unpack(rooted)
                                 : receive_messages(call, &rooted->delivery, heads, unpack, rooted);
}

/* After a failure, returns the root's outcome too, as that is needed once the frame has closed. */
static SEXP run_and_keep(void *data) {
  const struct rooted *rooted = data;
  SEXP x = PROTECT(run(data));
  x = rooted->ending == FAILURE ? Rf_cons(x, rooted->outcome) : x;
  UNPROTECT(1);
  return x;
}

/* Arguments: the communicator, the export's name, and whether to share. */
SEXP r_on_root(SEXP arguments, SEXP env) {
  struct rooted rooted = {.name = CADR(arguments),
                          .may_share = Rf_asLogical(CADDR(arguments)),
                          .outcome = R_NilValue,
                          .x = R_NilValue};
  const struct call_kind kind = {FRAME_COLLECTIVE, CHAR(STRING_ELT(rooted.name, 0)), run_and_keep};
  SEXP x = PROTECT(call_run(&rooted.call, kind, CAR(arguments), env));
  if (rooted.ending == FAILURE) {
    CALL_R("deliver_failure", CAR(x), CDR(x), PROTECT(Rf_ScalarInteger(rooted.root)));
  }
  if (rooted.ending == INVISIBLE) {
    make_invisible();
  }
  UNPROTECT(1);
  return x;
}
