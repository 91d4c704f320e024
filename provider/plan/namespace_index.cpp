#include "plan/namespace_index.h"

#include <algorithm>

namespace snp {

namespace {

// A StatefulSet claims only pods with its own names, and a Deployment's ReplicaSets only those with a hash.
bool claimsPodsByLabels(const Controller& controller) {
  const bool isLed = controller.owner && !controller.owner->traits.hashLabel.empty();
  return !isLed && controller.traits.hashLabel.empty() && !controller.traits.keepsPodNames &&
         !controller.selector.requirements.empty();
}

}  // namespace

Names NamespaceIndex::update(const Changes& changes) {
  Names changed = changes.namespaces;
  for (const auto& uid : changes.controllers) {
    const Controller* controller = adopters_ ? lookUp(snapshot_.controllers, uid) : nullptr;
    if (controller != nullptr && claimsPodsByLabels(*controller) &&
        (*adopters_)[controller->ns].insert(uid).second)
      changed.insert(controller->ns);
  }
  for (const auto& key : changes.budgets) {
    const std::string ns = key.substr(0, key.find('/'));
    const Namespace* index = lookUp(namespaces_, ns);
    if (index == nullptr) continue;
    const Budget* budget = lookUp(snapshot_.budgets, key);
    const auto* selector = lookUp(index->budgetSelectors, key);
    if (budget == nullptr || selector == nullptr || budget->selector != *selector) changed.insert(ns);
  }
  for (const auto& ns : changed) namespaces_.erase(ns);
  return changed;
}

NamespaceIndex::Namespace& NamespaceIndex::indexOf(const std::string& ns) const {
  const auto [entry, isNew] = namespaces_.try_emplace(ns);
  Namespace& index = entry->second;
  if (!isNew) return index;
  for (const auto& [key, budget] : inNamespace(snapshot_.budgets, ns)) {
    index.budgetSelectors[key] = budget.selector;
    if (!budget.selector) continue;
    // It is filed under the label that the fewest other budgets require.
    Keys* shortest = nullptr;
    for (const Requirement& required : budget.selector->requirements) {
      if (required.op != Requirement::Operator::in || required.values.size() != 1) continue;
      Keys& list = index.budgetsByLabel[required.key][required.values.front()];
      if (shortest == nullptr || list.size() < shortest->size()) shortest = &list;
    }
    (shortest != nullptr ? *shortest : index.otherBudgets).push_back(key);
  }
  for (const auto& [key, service] : inNamespace(snapshot_.services, ns)) {
    std::vector<const Service*>* shortest = nullptr;
    for (const auto& [label, value] : service.selector) {
      auto& list = index.servicesByLabel[label][value];
      if (shortest == nullptr || list.size() < shortest->size()) shortest = &list;
    }
    if (shortest != nullptr) shortest->push_back(&service);
  }
  return index;
}

std::vector<const Budget*> NamespaceIndex::budgetsOf(const Pod& pod) const {
  const Namespace& index = indexOf(pod.ns);
  std::vector<const Budget*> budgets;
  const auto consider = [&](const Keys& keys) {
    for (const auto& key : keys) {
      const Budget& budget = snapshot_.budgets.at(key);
      if (budget.selector && budget.selector->matches(pod.labels)) budgets.push_back(&budget);
    }
  };
  consider(index.otherBudgets);
  for (const auto& [key, value] : pod.labels) {
    const auto* byValue = lookUp(index.budgetsByLabel, key);
    if (const Keys* keys = byValue != nullptr ? lookUp(*byValue, value) : nullptr) consider(*keys);
  }
  std::ranges::sort(budgets, {}, &Budget::name);
  return budgets;
}

std::vector<const Service*> NamespaceIndex::servicesOf(const Pod& pod) const {
  const Namespace& index = indexOf(pod.ns);
  std::vector<const Service*> services;
  for (const auto& [key, value] : pod.labels) {
    const auto* byValue = lookUp(index.servicesByLabel, key);
    const auto* candidates = byValue != nullptr ? lookUp(*byValue, value) : nullptr;
    if (candidates == nullptr) continue;
    for (const Service* service : *candidates) {
      if (std::ranges::includes(pod.labels, service->selector)) services.push_back(service);
    }
  }
  return services;
}

const Controller* NamespaceIndex::adopterOf(const Pod& pod, std::string_view label) const {
  if (!adopters_) {
    adopters_.emplace();
    for (const auto& [uid, controller] : snapshot_.controllers) {
      if (claimsPodsByLabels(controller)) (*adopters_)[controller.ns].insert(uid);
    }
  }
  const Names* uids = lookUp(*adopters_, pod.ns);
  if (uids == nullptr) return nullptr;
  Labels detached = pod.labels;
  detached.erase(std::string(label));
  for (const auto& uid : *uids) {
    const Controller* controller = lookUp(snapshot_.controllers, uid);
    if (controller != nullptr && !controller->deleting && controller->selector.matches(detached))
      return controller;
  }
  return nullptr;
}

const NamespaceIndex::NamedSelectors& NamespaceIndex::policiesThatMention(const std::string& ns,
                                                                          std::string_view label) const {
  Table<NamedSelectors>& byLabel = indexOf(ns).policiesByLabel;
  if (const NamedSelectors* known = lookUp(byLabel, label)) return *known;
  NamedSelectors& selectors = byLabel[std::string(label)];
  for (const auto& [key, policy] : snapshot_.networkPolicies) {
    if (policy.ns == ns && policy.pods.mentions(label))
      selectors.emplace_back("NetworkPolicy " + key, policy.pods);
    for (const Selector& peer : policy.peers) {
      if (peer.mentions(label)) selectors.emplace_back("NetworkPolicy " + key, peer);
    }
  }
  return selectors;
}

std::string NamespaceIndex::selectingByLabel(const Pod& pod, std::string_view label) const {
  for (const Service* service : servicesOf(pod)) {
    if (service->selector.contains(label)) return "Service " + service->key();
  }
  for (const auto& [name, selector] : policiesThatMention(pod.ns, label)) {
    if (selector.matches(pod.labels)) return name;
  }
  return {};
}

bool NamespaceIndex::policyDependsOn(const std::string& ns, const Labels& labels,
                                     const std::string& label) const {
  Labels without = labels;
  without.erase(label);
  return std::ranges::any_of(policiesThatMention(ns, label), [&](const auto& policy) {
    return policy.second.matches(labels) != policy.second.matches(without);
  });
}

}  // namespace snp
