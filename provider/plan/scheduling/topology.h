#pragma once

#include <list>
#include <string>
#include <unordered_map>
#include <vector>

#include "plan/scheduling/hosts.h"

namespace snp::fit {

// The filters that look at pods on other nodes: pod affinity, anti-affinity and topology spread.
class Topology {
 public:
  Topology(const Snapshot& snapshot, Hosts& hosts);

  // Must hear of each pod that is put (+1) or lifted (-1) from now on.
  void count(const Pod& pod, const Host& host, int change);
  // Chooses the pod that obstacle() and explain() are about.
  void focusOn(const Pod& pod);
  Fit::Obstacle obstacle(const Host& host) const { return objectionTo(host).first; }
  std::string explain(const Host& host) const;

 private:
  using Counts = std::unordered_map<std::string_view, int>;  // by domain, without zeros

  struct Domains {
    std::vector<bool> counted;  // by host: whether its pods count
    Names open;
  };

  // The pods that match all the terms, by domain.
  struct MatchingPods {
    std::vector<AffinityTerm> terms;
    std::string ns;
    std::string topologyKey;
    const Domains* domains = nullptr;  // for a spread rule
    Counts counts;
  };

  // The pods that carry one anti-affinity term, by domain.
  struct Repeller {
    AffinityTerm term;
    std::string ns;
    Counts counts;
  };

  struct Spread {
    const MatchingPods* matching;
    int most;  // that a domain may hold before the pod comes
  };

  bool covers(const AffinityTerm& term, const std::string& ownNamespace, const std::string& ns) const;
  bool matches(const AffinityTerm& term, const std::string& ownNamespace, const Pod& pod) const;
  void countIn(MatchingPods& matching, const Pod& pod, const Host& host, int change) const;
  const MatchingPods& matchingPodsOf(MatchingPods wanted, std::list<MatchingPods>& former);
  const std::vector<Repeller*>& repellersOf(const Pod& pod);
  void findRepellers(const Pod& pod);
  const Domains& domainsOf(const PodSpec& spec, const SpreadRule& rule);
  void addSpread(const Pod& pod, const SpreadRule& rule, std::list<MatchingPods>& former);
  // With the topology key at fault.
  std::pair<Fit::Obstacle, std::string_view> objectionTo(const Host& host) const;

  const Snapshot& snapshot_;
  Hosts& hosts_;
  Table<Domains> domains_;
  Table<Repeller> repellers_;
  std::map<std::pair<const PodSpec*, std::string>, std::vector<Repeller*>> repellersBySpec_;
  Table<Table<std::vector<const Repeller*>>> repellersByLabel_;  // by a key and value that they require
  std::vector<const Repeller*> otherRepellers_;

  // Of the pod in focus. Its siblings come next as a rule, and take the counts over.
  std::list<MatchingPods> matchingPods_;
  std::vector<const MatchingPods*> attracting_;
  bool firstOfItsKind_ = false;
  std::vector<std::pair<std::string_view, const Counts*>> repelling_;
  std::vector<Spread> spread_;
};

}  // namespace snp::fit
