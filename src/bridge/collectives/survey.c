#include "bridge/collectives/survey.h"

#include "base/numbers.h"
#include "bridge/entry.h"
#include "core/buffers.h"

enum { REMEMBERED = 64, MOST_REMEMBERED_BYTES = 64 << 20 };

/* The latest prototypes, in a ring. */
static SEXP prototypes;
static uint64_t keys[REMEMBERED];
static double sizes[REMEMBERED];

SEXP r_remember(SEXP key, SEXP prototype, SEXP bytes) {
  static int32_t newest;
  if (prototypes == NULL) {
    R_PreserveObject(prototypes = Rf_allocVector(VECSXP, REMEMBERED));
  }
  newest = (newest + 1) % REMEMBERED;
  memcpy(&keys[newest], RAW(key), sizeof *keys);
  sizes[newest] = Rf_asReal(bytes);
  SET_VECTOR_ELT(prototypes, newest, prototype);
  double total = sizes[newest];
  for (int32_t age = 1; age < REMEMBERED; age++) {
    const int32_t place = (newest + REMEMBERED - age) % REMEMBERED;
    if ((total += sizes[place]) > MOST_REMEMBERED_BYTES) {
      SET_VECTOR_ELT(prototypes, place, R_NilValue);
      keys[place] = sizes[place] = 0;
    }
  }
  return R_NilValue;
}

static SEXP recall(uint64_t key) {
  for (int32_t place = 0; key != FOREIGN && place < REMEMBERED; place++) {
    if (keys[place] == key) {
      return VECTOR_ELT(prototypes, place);
    }
  }
  return R_NilValue;
}

static struct survey survey_of(struct call *call, const struct sketch *all, struct topic topic) {
  const int64_t size = call->comm->size;
  int32_t *distinct = call_memory(call, 2 * size * (int64_t)sizeof *distinct);
  struct survey survey = {topic.hash, R_NilValue, distinct + size, 0, false};
  bool has_foreign = false;
  for (int32_t rank = 0, count = 0; rank < size; rank++) {
    int32_t seen = all[rank].shape == FOREIGN ? count : 0;
    while (seen < count && all[distinct[seen]].shape != all[rank].shape) {
      seen++;
    }
    if (seen == count || topic.counts_ranks) {
      survey.key = hash_word(survey.key, all[rank].shape);
    }
    if (seen == count) {
      distinct[count++] = rank;
    }
    survey.first_alike[rank] = distinct[seen];
    survey.levels_differ |= all[rank].levels != all[0].levels;
    has_foreign |= all[rank].shape == FOREIGN;
  }
  while (memcmp(&all[survey.first_equal], &all[call->comm->rank], sizeof *all) != 0) {
    survey.first_equal++;
  }
  survey.key = has_foreign ? FOREIGN : survey.key;
  survey.prototype = call_keep(call, recall(survey.key));
  return survey;
}

struct survey take_survey(struct call *call, struct sketch own, struct topic topic) {
  struct sketch *all = call_memory(call, call->comm->size * (int64_t)sizeof *all);
  const struct spread spread = {&own, all, NULL, 1, sizeof own, EVERYONE, EVERYONE};
  call->intent.shape = call->intent.flags = 0;
  check_status(call, comm_spread(call->comm, call_intent(call), spread));
  return survey_of(call, all, topic);
}

status survey_decline(struct call *call, const struct survey *survey) {
  call->intent.flags = DIGEST_SHAPES_DIFFER;
  return survey->key == FOREIGN ? STATUS_SHAPES_DIFFER : round_meet(call->comm, call_intent(call));
}

SEXP survey_for_r(struct call *call, const struct survey *survey) {
  const char *names[] = {"key", "first_alike", "prototype", ""};
  SEXP list = call_keep(call, Rf_mkNamed(VECSXP, names));
  if (survey->key != FOREIGN) {
    memcpy(RAW(SET_VECTOR_ELT(list, 0, Rf_allocVector(RAWSXP, sizeof survey->key))), &survey->key,
           sizeof survey->key);
  }
  memcpy(INTEGER(SET_VECTOR_ELT(list, 1, Rf_allocVector(INTSXP, call->comm->size))),
         survey->first_alike, (size_t)call->comm->size * sizeof(int32_t));
  return list;
}

SEXP survey_pieces(struct call *call, SEXP pieces, sketcher *sketch, struct topic topic) {
  struct sketch *all = call_memory(call, XLENGTH(pieces) * (int64_t)sizeof *all);
  for (R_xlen_t i = 0; i < XLENGTH(pieces); i++) {
    all[i] = sketch(call, VECTOR_ELT(pieces, i));
  }
  const struct survey survey = survey_of(call, all, topic);
  SEXP list = survey_for_r(call, &survey);
  SET_VECTOR_ELT(list, 2, survey.prototype);
  return list;
}

SEXP align_elements(struct arena *arena, SEXP x, SEXP names) {
  const bool is_aligned =
      TYPEOF(x) == VECSXP && hash_value(0, Rf_getAttrib(x, R_NamesSymbol)) == hash_value(0, names);
  return is_aligned || x == R_NilValue ? x : arena_keep(arena, CALL_R("align_elements", x, names));
}
