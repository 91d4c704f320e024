#include "plan/scheduling/fit.h"

#include <algorithm>
#include <utility>

#include "model/detachment.h"
#include "model/keys.h"
#include "plan/scheduling/hosts.h"
#include "plan/scheduling/topology.h"
#include "plan/workload.h"

namespace snp {
namespace {

using Obstacle = Fit::Obstacle;

// Up to this many nodes, all are compared. Among more, only the few that follow the first that fits.
constexpr size_t smallCluster = 100;
constexpr size_t sampleSize = 4;
// How much image locality, balance and preferences may add to a node's score. An empty node scores 1.
constexpr double unknownScores = 2;

struct Choice {
  fit::Host* host = nullptr;
  Obstacle obstacle = Obstacle::noNode;
  double score = 0;
};

}  // namespace

class FitModel::State {
 public:
  State(const Snapshot& snapshot, Names closed, std::vector<Node> added, PodFilter startWith)
      : snapshot_(snapshot),
        closed_(std::move(closed)),
        added_(std::move(added)),
        startWith_(std::move(startWith)) {}

  fit::Hosts& hosts() {
    if (!hosts_) hosts_ = std::make_unique<fit::Hosts>(snapshot_, closed_, std::move(added_), startWith_);
    return *hosts_;
  }

  Fit place(const Pod& original, std::minstd_rand* dice) {
    dice_ = dice;
    contested_ = false;
    const Pod& pod = replacementOf(original);
    fit::Candidates& candidates = candidatesFor(pod);
    if (candidates.preferred.empty() && candidates.avoided.empty()) return candidates.refusal;
    const fit::Needs needs = hosts().needsOf(pod);
    const bool plain = needs.pinnedClaims.empty() && needs.drivers.empty();
    if (plain && !tooLarge_.empty()) {
      if (const auto known = tooLarge_.find({&candidates, needs.amounts}); known != tooLarge_.end()) {
        return known->second;
      }
    }

    topology().focusOn(pod);
    Choice best;
    search(candidates.preferred, candidates.cursor, needs, best);
    if (best.obstacle != Obstacle::none) search(candidates.avoided, candidates.cursor, needs, best);
    if (best.obstacle == Obstacle::none) return {Obstacle::none, best.host->node->name, "", contested_};

    Fit refusal{best.obstacle, "",
                best.obstacle >= Obstacle::affinity ? topology().explain(*best.host)
                                                    : hosts().explain(best.obstacle, needs, *best.host),
                true};
    if (plain && best.obstacle == Obstacle::resources) tooLarge_[{&candidates, needs.amounts}] = refusal;
    return refusal;
  }

  void add(const Pod& original, const std::string& node) {
    fit::Host* host = hosts().find(node);
    if (host == nullptr) return;
    const Pod& pod = replacementOf(original);
    hosts().put(pod, *host);
    if (topology_) topology_->count(pod, *host, 1);
  }

  void remove(const Pod& original, const std::string& node) {
    fit::Host* host = hosts().find(node);
    if (host == nullptr) return;
    for (const Pod* pod : {&replacementOf(original), &original}) {
      if (!hosts().lift(*pod, *host)) continue;
      if (topology_) topology_->count(*pod, *host, -1);
      if (!host->closed) tooLarge_.clear();
      return;
    }
  }

 private:
  fit::Topology& topology() {
    if (!topology_) topology_ = std::make_unique<fit::Topology>(snapshot_, hosts());
    return *topology_;
  }

  // Replicas share their spec, and are placed one after another.
  fit::Candidates& candidatesFor(const Pod& pod) {
    if (std::exchange(lastSpec_, pod.spec) != pod.spec) lastCandidates_ = &hosts().candidatesFor(*pod.spec);
    return *lastCandidates_;
  }

  const Pod& replacementOf(const Pod& pod) {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): given pods outlive the model
    if (!Detachment::of(pod) && !pod.terminating()) return pod;
    const auto [entry, isNew] = replacements_.try_emplace(&pod);
    if (isNew) entry->second = replacementFor(pod);
    return entry->second;
  }

  // The scheduler's default scores keep siblings apart first, and then favour the emptier node.
  double score(const fit::Needs& needs, fit::Host& host) {
    const auto siblings = needs.pod.controller ? std::ranges::count(host.owners, fit::ownerOf(needs.pod)) : 0;
    const double score = hosts_->headroom(needs, host) - static_cast<double>(siblings);
    if (dice_ == nullptr) return score;
    return score + unknownScores * static_cast<double>((*dice_)()) / std::minstd_rand::max();
  }

  // Leaves in `best` the best node that fits, or else the one that came closest.
  void search(const std::vector<fit::Host*>& nodes, size_t& cursor, const fit::Needs& needs, Choice& best) {
    const bool sampled = nodes.size() > smallCluster;
    const size_t start = sampled ? cursor : 0;
    size_t end = nodes.size();
    for (size_t step = 0; step < end; ++step) {
      fit::Host& host = *nodes[(start + step) % nodes.size()];
      Obstacle obstacle = hosts_->obstacle(needs, host);
      if (obstacle == Obstacle::none) obstacle = topology_->obstacle(host);
      contested_ |= obstacle > Obstacle::volume;
      if (obstacle == Obstacle::none) {
        const Choice choice{&host, obstacle, score(needs, host)};
        if (best.obstacle != Obstacle::none || choice.score > best.score) best = choice;
        if (sampled) end = std::min(end, step + sampleSize);
      } else if (best.obstacle != Obstacle::none && obstacle >= best.obstacle) {
        const Choice choice{&host, obstacle,
                            obstacle == Obstacle::resources ? hosts_->headroom(needs, host) : 0};
        if (obstacle > best.obstacle || choice.score > best.score) best = choice;
      }
    }
    // The next search starts just past the chosen node, so that no node is skipped for ever.
    if (sampled && best.obstacle == Obstacle::none) {
      while (nodes[cursor % nodes.size()] != best.host) ++cursor;
      cursor = (cursor + 1) % nodes.size();
    }
  }

  const Snapshot& snapshot_;
  Names closed_;
  std::vector<Node> added_;
  PodFilter startWith_;
  std::minstd_rand* dice_ = nullptr;  // these two are of the present search
  bool contested_ = false;
  std::shared_ptr<const PodSpec> lastSpec_;
  fit::Candidates* lastCandidates_ = nullptr;
  std::unique_ptr<fit::Hosts> hosts_;
  std::unique_ptr<fit::Topology> topology_;
  std::map<const Pod*, Pod> replacements_;
  // Requests that no node has room for, until a pod is removed.
  std::map<std::pair<const fit::Candidates*, decltype(fit::Needs::amounts)>, Fit> tooLarge_;
};

FitModel::FitModel(const Snapshot& snapshot, const Names& closed, std::vector<Node> added,
                   PodFilter startWith)
    : state_(std::make_unique<State>(snapshot, closed, std::move(added), std::move(startWith))) {}

FitModel::~FitModel() = default;

Fit FitModel::place(const Pod& pod, std::minstd_rand* dice) const {
  return state_->place(pod, dice);
}

void FitModel::add(const Pod& pod, const std::string& node) {
  state_->add(pod, node);
}

void FitModel::remove(const Pod& pod, const std::string& node) {
  state_->remove(pod, node);
}

int64_t FitModel::freeFor(const std::vector<const Pod*>& pods, const std::string& resource) const {
  fit::Hosts& hosts = state_->hosts();
  std::set<const PodSpec*> specs;
  std::set<const fit::Candidates*> kinds;
  std::set<fit::Host*> usable;
  for (const Pod* pod : pods) {
    if (!specs.insert(pod->spec.get()).second) continue;
    const fit::Candidates& candidates = hosts.candidatesFor(*pod->spec);
    if (!kinds.insert(&candidates).second) continue;
    usable.insert(candidates.preferred.begin(), candidates.preferred.end());
    usable.insert(candidates.avoided.begin(), candidates.avoided.end());
  }
  int64_t free = 0;
  for (fit::Host* host : usable) free += std::max<int64_t>(0, hosts.freeOf(resource, *host));
  return free;
}

bool isDynamicResource(const Snapshot& snapshot, const std::string& resource) {
  return resource.starts_with("deviceclass.resource.kubernetes.io/") ||
         std::ranges::any_of(snapshot.deviceClasses,
                             [&](const auto& entry) { return entry.second == resource; });
}

bool takesRoom(const Pod& pod) {
  return !pod.finished() && !pod.terminating() && !pod.labels.contains(keys::placeholder);
}

std::string formatQuantity(std::string_view resource, int64_t amount) {
  if (resource == "cpu")
    return amount % 1000 == 0 ? std::to_string(amount / 1000) : fmt::format("{}m", amount);
  if (resource != "memory" && resource != "ephemeral-storage" && !resource.starts_with("hugepages-")) {
    return std::to_string(amount);
  }
  auto value = static_cast<double>(amount);
  const char* unit = "";
  for (const char* larger : {"Ki", "Mi", "Gi", "Ti", "Pi"}) {
    if (value < 1024) break;
    value /= 1024;
    unit = larger;
  }
  return fmt::format("{:.4g}{}", value, unit);
}

}  // namespace snp
