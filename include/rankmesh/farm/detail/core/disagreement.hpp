// The words for two ranks that disagree on the terms of a farm's call.
#pragma once

#include <string>
#include <string_view>

#include <rankmesh/farm/detail/protocol.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/wire/detail/type_contrast.hpp>

namespace rankmesh::detail {

/// The first respect in which the terms differ.
inline std::string describe_disagreement(std::string_view first_rank, const FarmTerms& first,
                                         std::string_view second_rank, const FarmTerms& second) {
  const auto both = [&](std::string (*words)(const FarmTerms&)) {
    return concat(first_rank, " ", words(first), ", ", second_rank, " ", words(second));
  };
  const auto both_types = [&](std::string_view verb, const TypeContrast& types) {
    return concat(first_rank, verb, types.first, ", ", second_rank, verb, types.second, types.remark);
  };
  if (first.form != second.form) {
    return both([](const FarmTerms& terms) { return concat("called ", terms.form.name()); });
  }
  if (first.name != second.name) {
    return both([](const FarmTerms& terms) {
      return terms.name.empty() ? "gave the call no name" : concat("named the call \"", terms.name, "\"");
    });
  }
  if (first.task_type != second.task_type) {
    return both_types(" has tasks of ", contrast({first.task_type}, {second.task_type}));
  }
  if (first.result_type != second.result_type) {
    return both_types(" has results of ", contrast({first.result_type}, {second.result_type}));
  }
  return both([](const FarmTerms& terms) {
    return concat("has cpus_per_task ", terms.cpus_per_task, terms.use_all_cpus ? " with" : " without",
                  " use_all_cpus");
  });
}

}  // namespace rankmesh::detail
