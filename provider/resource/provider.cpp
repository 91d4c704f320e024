#include "resource/provider.h"

#include "base/release.h"
#include "base/secret.h"

namespace snp {
namespace {

template <class T>
Result<T*> byToken(const std::map<std::string, std::unique_ptr<T>>& known, const std::string& token) {
  if (const auto found = known.find(token); found != known.end()) return found->second.get();
  return fail(ErrorKind::invalid,
              R"(safenodepool {} has no "{}". Check the spelling, or upgrade the provider)", releaseVersion(),
              token);
}

}  // namespace

void Provider::add(std::unique_ptr<Resource> resource) {
  const std::string token = resource->token();
  resources_[token] = std::move(resource);
}

void Provider::add(std::unique_ptr<Function> function) {
  const std::string token = function->token();
  functions_[token] = std::move(function);
}

Result<Resource*> Provider::resource(const std::string& token) const {
  return byToken(resources_, token);
}

Result<Function*> Provider::function(const std::string& token) const {
  return byToken(functions_, token);
}

Result<> Provider::configure(const Json& config) {
  const Shape shape = Shape::ofConfig();
  const Checked checked = shape.check(config);
  if (!checked.problems.empty()) return failWhile("The provider's config", errorOf(checked.problems));
  // Left out, it would fall back to credentials that may be another account's.
  if (containsUnknown(checked.value))
    return fail(ErrorKind::invalid, "The provider's config is not known yet");
  for (const auto& key : shape.secretKeys()) const Secret taught(JsonView(checked.value)[key].text());

  const std::lock_guard lock(mutex_);
  config_ = checked.value;
  return {};
}

EngineCall Provider::call(const Context& context, std::string address, std::string logicalName) const {
  const std::lock_guard lock(mutex_);
  return {context, config_, std::move(address), std::move(logicalName)};
}

}  // namespace snp
