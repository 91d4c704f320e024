#include "plan/scheduling/pod_index.h"

namespace snp {

size_t PodIndex::add(const Pod& pod) {
  pods_.push_back(&pod);
  return pods_.size() - 1;
}

void PodIndex::file(size_t id, std::string_view key, ByValue& byValue) const {
  const Labels& labels = at(id).labels;
  if (const auto label = labels.find(key); label != labels.end()) byValue[label->second].push_back(id);
}

void PodIndex::catchUp() {
  for (; filed_ < pods_.size(); ++filed_) {
    Namespace& space = namespaces_[at(filed_).ns];
    space.all.push_back(filed_);
    for (auto& [key, byValue] : space.byKey) file(filed_, key, byValue);
  }
}

const PodIndex::ByValue& PodIndex::valuesOf(Namespace& space, const std::string& key) const {
  const auto [entry, isNew] = space.byKey.try_emplace(key);
  if (isNew) {
    for (const size_t id : space.all) file(id, key, entry->second);
  }
  return entry->second;
}

std::vector<size_t> PodIndex::matching(std::string_view ns, const Selector& selector) {
  catchUp();
  const auto space = namespaces_.find(ns);
  if (space == namespaces_.end()) return {};

  std::vector<const Ids*> narrowest{&space->second.all};
  size_t fewest = space->second.all.size();
  for (const Requirement& requirement : selector.requirements) {
    if (requirement.op != Requirement::Operator::in) continue;
    const ByValue& byValue = valuesOf(space->second, requirement.key);
    std::vector<const Ids*> lists;
    size_t count = 0;
    for (const auto& value : Names(requirement.values.begin(), requirement.values.end())) {
      if (const auto found = byValue.find(value); found != byValue.end()) {
        lists.push_back(&found->second);
        count += found->second.size();
      }
    }
    if (count < fewest) {
      fewest = count;
      narrowest = std::move(lists);
    }
  }

  Ids ids;
  for (const Ids* list : narrowest) {
    for (const size_t id : *list) {
      if (selector.matches(at(id).labels)) ids.push_back(id);
    }
  }
  return ids;
}

std::vector<std::string> PodIndex::namespaces() {
  catchUp();
  std::vector<std::string> names;
  names.reserve(namespaces_.size());
  for (const auto& [name, space] : namespaces_) names.push_back(name);
  return names;
}

}  // namespace snp
