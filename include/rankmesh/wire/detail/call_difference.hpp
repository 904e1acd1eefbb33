// The first respect in which two collective calls differ, in words for each side.
#pragma once

#include <string>
#include <string_view>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/wire/detail/halo_terms.hpp>
#include <rankmesh/wire/detail/signature.hpp>
#include <rankmesh/wire/detail/type_contrast.hpp>

namespace rankmesh::detail {

struct Difference {
  std::string_view verb;
  std::string theirs;
  std::string ours;
  std::string remark{};  ///< to follow both
};

inline Difference difference_between_halos(const Signature& theirs, const Signature& ours) {
  if (theirs.type != ours.type) {
    const TypeContrast types = contrast({theirs.type}, {ours.type});
    return {"passed", concat("cells of ", types.first), concat("cells of ", types.second), types.remark};
  }
  const HaloTerms their_terms = HaloTerms::of(theirs.count);
  const HaloTerms our_terms = HaloTerms::of(ours.count);
  if (their_terms.grid != our_terms.grid) {
    return {"has", "one process grid", "another", "; their shapes or periodic axes differ"};
  }
  return {"has", their_terms.describe(), our_terms.describe()};
}

inline Difference difference_between(const Signature& theirs, const Signature& ours) {
  if (theirs.call != ours.call) {
    return {"called", concat(name_of(theirs.call)), concat(name_of(ours.call))};
  }
  if (ours.call == CallKind::halo_exchange) {
    return difference_between_halos(theirs, ours);
  }
  if (theirs.root != ours.root && ours.call == CallKind::dispatcher_finish) {
    return {"finished", concat("Dispatcher number ", theirs.root), concat("number ", ours.root)};
  }
  if (theirs.root != ours.root) {
    return {"passed", concat("root ", theirs.root), concat("root ", ours.root)};
  }
  if (theirs.reduction != ours.reduction) {
    return {"passed", concat(name_of(theirs.reduction)), concat(name_of(ours.reduction))};
  }
  if (theirs.type == ours.type) {
    return {"passed", describe_values({theirs.type, theirs.count}), describe_values({ours.type, ours.count})};
  }
  const TypeContrast types = contrast({theirs.type, theirs.count}, {ours.type, ours.count});
  return {"passed", types.first, types.second, types.remark};
}

}  // namespace rankmesh::detail
