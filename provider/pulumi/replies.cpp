#include "pulumi/replies.h"

#include <algorithm>
#include "model/offers.h"

namespace snp::pulumi {
namespace {

constexpr size_t longestMessage = 2000;  // a byte can take three in the trailer
constexpr size_t largestDetail = 5500;   // base64 adds a third
constexpr const char* omittedKey = "__omitted";

std::string shortened(const std::string& message, Reporter& reporter) {
  std::string text = printable(message);
  if (text.size() <= longestMessage) return text;
  reporter.warn(text);
  text.resize(std::min(text.rfind('\n', longestMessage), longestMessage));
  // A half of the block of overrides would look like the whole.
  text.resize(std::min(text.find(std::string("\n") + offersHeading), text.size()));
  return printable(text) + "\n... The warning above has the whole message.";
}

// Returns false if nothing more can go.
bool omitLargest(Properties& state, const Names& restorable) {
  constexpr size_t leastWorthIt = 100;
  const Struct encoded = encode(state);
  std::string largest;
  size_t most = leastWorthIt;
  for (const auto& [key, value] : encoded.fields()) {
    const bool filledList = !JsonView(state.value)[key].items().empty() && key != omittedKey;
    if (value.ByteSizeLong() <= most || !(restorable.contains(key) || filledList)) continue;
    most = value.ByteSizeLong();
    largest = key;
  }
  if (largest.empty()) return false;
  if (restorable.contains(largest)) {
    state.value.erase(largest);
    state.value[omittedKey].push_back(largest);
  } else {
    state.value[largest].clear();
  }
  return true;
}

}  // namespace

RpcReply success(const google::protobuf::Message& response) {
  return {RpcCode::ok, response.SerializeAsString()};
}

RpcReply failure(const Error& error, Reporter& reporter) {
  return {RpcCode::unknown, "", shortened(error.message, reporter)};
}

RpcReply partialFailure(const std::string& id, Properties state, const Names& restorable,
                        const std::string& reason, Reporter& reporter) {
  pulumirpc::ErrorResourceInitFailed detail;
  detail.set_id(id);
  detail.add_reasons(reason.empty() ? "The change is unfinished" : shortened(reason, reporter));
  do {
    *detail.mutable_properties() = encode(state);
  } while (detail.ByteSizeLong() > largestDetail && omitLargest(state, restorable));

  pulumirpc::RpcStatus status;
  status.set_code(static_cast<int>(RpcCode::unknown));
  status.set_message("The change is unfinished");  // users see only the reasons
  status.add_details()->PackFrom(detail);
  return {RpcCode::unknown, status.SerializeAsString(), status.message()};
}

Result<Properties> restoreState(Properties state, const Properties& oldInputs) {
  const Json omitted = member(state.value, omittedKey);
  state.value.erase(omittedKey);
  for (const Json& name : omitted) {
    const std::string key = name.is_string() ? name.get<std::string>() : "";
    if (oldInputs.value.empty()) {
      return fail(ErrorKind::invalid,
                  "The state of a failed run lacks {}, and the engine sent no old inputs to take it from. "
                  "Upgrade Pulumi",
                  key);
    }
    if (oldInputs.value.contains(key)) state.value[key] = oldInputs.value[key];
  }
  if (!omitted.empty()) state.secrets.insert(oldInputs.secrets.begin(), oldInputs.secrets.end());
  return state;
}

void addFailures(const InputProblems& problems,
                 google::protobuf::RepeatedPtrField<pulumirpc::CheckFailure>& failures) {
  // With `property` set, the engine would print its value: a plain kubeconfig, or "<nil>" for a nested path.
  for (const auto& problem : problems) failures.Add()->set_reason(printable(errorOf({problem}).message));
}

}  // namespace snp::pulumi
