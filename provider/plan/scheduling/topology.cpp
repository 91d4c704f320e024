#include "plan/scheduling/topology.h"

#include <algorithm>
#include <limits>

#include "base/text.h"

namespace snp::fit {
namespace {

using Obstacle = Fit::Obstacle;

template <class Counts>
void bump(Counts& counts, const Host& host, std::string_view topologyKey, int change) {
  const auto label = host.node->labels.find(topologyKey);
  if (label == host.node->labels.end()) return;
  counts[label->second] += change;
  if (counts[label->second] == 0) counts.erase(label->second);
}

template <class Counts>
int countAt(const Counts& counts, const Host& host, std::string_view topologyKey) {
  const auto label = host.node->labels.find(topologyKey);
  const auto found = label == host.node->labels.end() ? counts.end() : counts.find(label->second);
  return found == counts.end() ? 0 : found->second;
}

}  // namespace

Topology::Topology(const Snapshot& snapshot, Hosts& hosts) : snapshot_(snapshot), hosts_(hosts) {
  for (size_t id = 0; id < hosts.podCount(); ++id) {
    if (const Host* host = hosts.hostOf(id)) count(hosts.pods().at(id), *host, 1);
  }
}

bool Topology::covers(const AffinityTerm& term, const std::string& ownNamespace,
                      const std::string& ns) const {
  if (std::ranges::find(term.namespaces, ns) != term.namespaces.end()) return true;
  if (!term.namespaceSelector) return term.namespaces.empty() && ns == ownNamespace;
  const Labels* labels = lookUp(snapshot_.namespaces, ns);
  return labels != nullptr ? term.namespaceSelector->matches(*labels)
                           : term.namespaceSelector->matches({{"kubernetes.io/metadata.name", ns}});
}

bool Topology::matches(const AffinityTerm& term, const std::string& ownNamespace, const Pod& pod) const {
  return term.pods && covers(term, ownNamespace, pod.ns) && term.pods->matches(pod.labels);
}

void Topology::countIn(MatchingPods& matching, const Pod& pod, const Host& host, int change) const {
  if (matching.domains != nullptr && (pod.terminating() || !matching.domains->counted[host.index])) return;
  if (std::ranges::all_of(matching.terms,
                          [&](const AffinityTerm& term) { return matches(term, matching.ns, pod); })) {
    bump(matching.counts, host, matching.topologyKey, change);
  }
}

void Topology::count(const Pod& pod, const Host& host, int change) {
  for (MatchingPods& matching : matchingPods_) countIn(matching, pod, host, change);
  if (pod.spec->antiAffinity.empty()) return;
  for (Repeller* repeller : repellersOf(pod))
    bump(repeller->counts, host, repeller->term.topologyKey, change);
}

const std::vector<Topology::Repeller*>& Topology::repellersOf(const Pod& pod) {
  const auto [known, isNewSpec] = repellersBySpec_.try_emplace({pod.spec.get(), pod.ns});
  if (!isNewSpec) return known->second;
  for (const AffinityTerm& term : pod.spec->antiAffinity) {
    if (!term.pods) continue;
    const auto [entry, isNew] = repellers_.try_emplace(
        fmt::format("{}|{}|{}|{}|{}", pod.ns, term.pods->text(), join(term.namespaces, ","),
                    term.namespaceSelector ? term.namespaceSelector->text() : "-", term.topologyKey),
        Repeller{term, pod.ns, {}});
    known->second.push_back(&entry->second);
    if (!isNew) continue;

    // File it under the label that the fewest others use: many charts share `component: server`.
    const Requirement* rarest = nullptr;
    size_t fewest = std::numeric_limits<size_t>::max();
    for (const Requirement& requirement : term.pods->requirements) {
      if (requirement.op != Requirement::Operator::in || requirement.values.empty()) continue;
      const size_t others = repellersByLabel_[requirement.key][requirement.values.front()].size();
      if (others < fewest) std::tie(rarest, fewest) = std::pair(&requirement, others);
    }
    if (rarest == nullptr) {
      otherRepellers_.push_back(&entry->second);
      continue;
    }
    for (const auto& value : rarest->values) repellersByLabel_[rarest->key][value].push_back(&entry->second);
  }
  return known->second;
}

void Topology::findRepellers(const Pod& pod) {
  const auto consider = [&](const std::vector<const Repeller*>& repellers) {
    for (const Repeller* repeller : repellers) {
      if (!repeller->counts.empty() && matches(repeller->term, repeller->ns, pod)) {
        repelling_.emplace_back(repeller->term.topologyKey, &repeller->counts);
      }
    }
  };
  consider(otherRepellers_);
  for (const auto& [key, value] : pod.labels) {
    const auto* byValue = lookUp(repellersByLabel_, key);
    if (const auto* repellers = byValue != nullptr ? lookUp(*byValue, value) : nullptr) consider(*repellers);
  }
}

const Topology::MatchingPods& Topology::matchingPodsOf(MatchingPods wanted, std::list<MatchingPods>& former) {
  const auto same = std::ranges::find_if(former, [&](const MatchingPods& matching) {
    return matching.ns == wanted.ns && matching.topologyKey == wanted.topologyKey &&
           matching.domains == wanted.domains && matching.terms == wanted.terms;
  });
  if (same != former.end()) {
    matchingPods_.splice(matchingPods_.end(), former, same);
    return matchingPods_.back();
  }

  MatchingPods& matching = matchingPods_.emplace_back(std::move(wanted));
  const AffinityTerm& first = matching.terms.front();
  if (!first.pods) return matching;
  const bool ownOnly = first.namespaces.empty() && !first.namespaceSelector;
  for (const auto& ns : ownOnly ? std::vector{matching.ns} : hosts_.pods().namespaces()) {
    if (!covers(first, matching.ns, ns)) continue;
    for (const size_t id : hosts_.pods().matching(ns, *first.pods)) {
      if (const Host* host = hosts_.hostOf(id)) countIn(matching, hosts_.pods().at(id), *host, 1);
    }
  }
  return matching;
}

const Topology::Domains& Topology::domainsOf(const PodSpec& spec, const SpreadRule& rule) {
  const auto [entry, isNew] = domains_.try_emplace(fmt::format(
      "{} {} {} {}", rule.topologyKey, rule.honoursNodeAffinity, rule.honoursTaints, placementKey(spec)));
  Domains& domains = entry->second;
  if (!isNew) return domains;
  for (const Host& host : hosts_.all()) {
    const Node& node = *host.node;
    // A closed node is tainted before any pod leaves it.
    const bool counted =
        std::ranges::all_of(spec.spread,
                            [&](const SpreadRule& r) { return node.labels.contains(r.topologyKey); }) &&
        (!rule.honoursNodeAffinity || spec.selects(node)) &&
        (!rule.honoursTaints || (!host.closed && !repellingTaint(spec, node)));
    domains.counted.push_back(counted);
    if (counted && !host.closed) domains.open.insert(valueOf(node.labels, rule.topologyKey));
  }
  return domains;
}

void Topology::addSpread(const Pod& pod, const SpreadRule& rule, std::list<MatchingPods>& former) {
  if (!rule.pods) return;
  Selector selector = *rule.pods;
  for (const auto& key : rule.matchLabelKeys) {
    if (!pod.labels.contains(key)) continue;
    selector.requirements.push_back({key, Requirement::Operator::in, {valueOf(pod.labels, key)}});
  }
  // The scheduler counts no pod for an empty selector.
  if (selector.requirements.empty()) return;

  const Domains& domains = domainsOf(*pod.spec, rule);
  const MatchingPods& matching =
      matchingPodsOf({{{selector, {}, {}, ""}}, pod.ns, rule.topologyKey, &domains, {}}, former);
  int least = 0;
  if (matching.counts.size() >= domains.open.size() && std::ssize(matching.counts) >= rule.minDomains) {
    least = std::numeric_limits<int>::max() / 2;
    for (auto domain = domains.open.begin(); least > 0 && domain != domains.open.end(); ++domain) {
      const auto found = matching.counts.find(*domain);
      least = std::min(least, found == matching.counts.end() ? 0 : found->second);
    }
  }
  spread_.push_back({&matching, least + rule.maxSkew - (selector.matches(pod.labels) ? 1 : 0)});
}

void Topology::focusOn(const Pod& pod) {
  std::list<MatchingPods> former;
  former.swap(matchingPods_);
  attracting_.clear();
  repelling_.clear();
  spread_.clear();

  const PodSpec& spec = *pod.spec;
  firstOfItsKind_ = true;
  for (const AffinityTerm& term : spec.affinity) {
    // Only a pod that matches every term counts for any.
    attracting_.push_back(&matchingPodsOf({spec.affinity, pod.ns, term.topologyKey, nullptr, {}}, former));
    firstOfItsKind_ = firstOfItsKind_ && attracting_.back()->counts.empty() && matches(term, pod.ns, pod);
  }
  for (const AffinityTerm& term : spec.antiAffinity) {
    const MatchingPods& matching = matchingPodsOf({{term}, pod.ns, term.topologyKey, nullptr, {}}, former);
    repelling_.emplace_back(matching.topologyKey, &matching.counts);
  }
  findRepellers(pod);
  for (const SpreadRule& rule : spec.spread) addSpread(pod, rule, former);
}

std::pair<Obstacle, std::string_view> Topology::objectionTo(const Host& host) const {
  for (const MatchingPods* matching : attracting_) {
    const bool met = firstOfItsKind_ ? host.node->labels.contains(matching->topologyKey)
                                     : countAt(matching->counts, host, matching->topologyKey) > 0;
    if (!met) return {Obstacle::affinity, matching->topologyKey};
  }
  for (const auto& [topologyKey, counts] : repelling_) {
    if (countAt(*counts, host, topologyKey) > 0) return {Obstacle::antiAffinity, topologyKey};
  }
  for (const auto& [matching, most] : spread_) {
    if (countAt(matching->counts, host, matching->topologyKey) > most)
      return {Obstacle::spread, matching->topologyKey};
  }
  return {Obstacle::none, ""};
}

std::string Topology::explain(const Host& host) const {
  const auto [obstacle, topologyKey] = objectionTo(host);
  if (obstacle == Obstacle::affinity) {
    return fmt::format("must share its {} with a pod that has {}, and no node with room does", topologyKey,
                       attracting_.front()->terms.front().pods.value_or(Selector{}).text());
  }
  if (obstacle == Obstacle::antiAffinity) {
    return fmt::format("finds no {} that pod anti-affinity leaves free", topologyKey);
  }
  return fmt::format("would exceed its maxSkew over {} on each node with room", topologyKey);
}

}  // namespace snp::fit
