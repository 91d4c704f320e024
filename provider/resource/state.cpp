#include "resource/state.h"

#include "base/release.h"

namespace snp {
namespace {

constexpr int format = 1;
constexpr const char* formatKey = "__format";

}  // namespace

Result<ResourceState> ResourceState::open(const Shape& inputShape, const Json& stored) {
  const Json& found = member(stored, formatKey);
  if (!found.is_number()) {
    return fail(ErrorKind::invalid,
                "The resource's state has no {}, so safenodepool did not write it. Remove the resource from "
                "the state and import it",
                formatKey);
  }
  if (found > format) {
    return fail(ErrorKind::invalid,
                "The resource's state has format {}, and safenodepool {} reads up to format {}. A later "
                "release wrote it: upgrade the provider",
                found.dump(), releaseVersion(), format);
  }
  ResourceState state;
  for (const auto& [key, value] : stored.items()) {
    if (key.starts_with("__")) {
      state.notes[key.substr(2)] = value;
    } else {
      (inputShape.has(key) ? state.inputs : state.outputs)[key] = value;
    }
  }
  // Problems do not count here: drift may lie outside the bounds, and the bounds may have changed.
  state.inputs = inputShape.check(state.inputs).value;
  return state;
}

Json ResourceState::stored() const {
  Json all = inputs;
  all.update(outputs);
  for (const auto& [key, value] : notes.items()) all[keyOfNote(key)] = value;
  all[formatKey] = format;
  return all;
}

}  // namespace snp
