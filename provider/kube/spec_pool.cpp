#include "kube/spec_pool.h"

namespace snp {
namespace {

// Covers the parts in which many specs can differ. Equality decides the rest.
class Hash {
 public:
  explicit Hash(const PodSpec& spec) {
    for (const auto& request : spec.requests) mix(static_cast<size_t>(request.second));
    for (const auto& limit : spec.limits) mix(static_cast<size_t>(limit.second));
    for (const auto& label : spec.nodeSelector) add(label.second);
    for (const auto& term : spec.nodeAffinity) {
      add(term.labels);
      add(term.fields);
    }
    for (const auto& toleration : spec.tolerations) add(toleration.key + toleration.value);
    for (const auto& term : spec.affinity) add(term.pods);
    for (const auto& term : spec.antiAffinity) add(term.pods);
    for (const auto& rule : spec.spread) add(rule.pods);
    for (const auto& port : spec.hostPorts) mix(static_cast<size_t>(port.port));
    mix(static_cast<size_t>(spec.priority));
    mix(static_cast<size_t>(spec.gracePeriod.count()));
  }

  explicit Hash(const Labels& labels) {
    for (const auto& [key, value] : labels) {
      add(key);
      add(value);
    }
  }

  size_t value() const { return value_; }

 private:
  void mix(size_t part) { value_ = value_ * 1'000'003 + part + 1; }
  void add(const std::string& text) { mix(std::hash<std::string>()(text)); }
  void add(const Selector& selector) {
    for (const auto& requirement : selector.requirements) {
      add(requirement.key);
      for (const auto& text : requirement.values) add(text);
    }
  }
  void add(const std::optional<Selector>& selector) {
    if (selector) add(*selector);
  }

  size_t value_ = 0;
};

}  // namespace

template <class T>
std::shared_ptr<const T> SpecPool::Known<T>::share(T value, size_t hash) {
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = byHash_.equal_range(hash); entry != end; ++entry) {
    if (auto known = entry->second.lock(); known && *known == value) return known;
  }
  if (byHash_.size() >= sweepAt_) {
    std::erase_if(byHash_, [](const auto& entry) { return entry.second.expired(); });
    sweepAt_ = 2 * byHash_.size() + 64;
  }
  auto shared = std::make_shared<const T>(std::move(value));
  byHash_.emplace(hash, shared);
  return shared;
}

std::shared_ptr<const PodSpec> SpecPool::share(PodSpec spec) {
  const size_t hash = Hash(spec).value();
  return specs_.share(std::move(spec), hash);
}

SharedLabels SpecPool::share(Labels labels) {
  const size_t hash = Hash(labels).value();
  return SharedLabels(labels_.share(std::move(labels), hash));
}

}  // namespace snp
