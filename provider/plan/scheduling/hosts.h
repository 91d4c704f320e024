#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "plan/scheduling/fit.h"
#include "plan/scheduling/pod_index.h"

// FitModel's view of nodes, and the filters that look at one node only.
namespace snp::fit {

struct Host {
  const Node* node = nullptr;
  size_t index = 0;
  bool closed = false;
  bool imagined = false;
  std::vector<size_t> pods;    // ids in Hosts::pods()
  std::vector<size_t> owners;  // of those pods, each as ownerOf() gives it
  std::vector<int64_t> free;   // by resource id, as far as they have been asked for
};

// What a pod needs of a node, looked up once for all nodes.
struct Needs {
  const Pod& pod;
  std::vector<std::pair<size_t, int64_t>> amounts;  // by resource id
  std::vector<std::pair<std::string, const Volume*>> pinnedClaims;
  Names drivers;
};

// The nodes that a pod's selectors and tolerations allow.
struct Candidates {
  std::vector<Host*> preferred;
  std::vector<Host*> avoided;  // with a PreferNoSchedule taint
  Fit refusal;                 // when there is none
  size_t cursor = 0;           // where the next search starts
};

// Equal for pods that have the same controller, and 0 for those with none.
size_t ownerOf(const Pod& pod);
// Equal for pods whose selectors and tolerations are.
std::string placementKey(const PodSpec& spec);
// The taint or cordon that keeps the pod off, if any. Our own taints do not count.
std::optional<Taint> repellingTaint(const PodSpec& spec, const Node& node);
// "a new node", "node a1".
std::string nameOf(const Host& host);

class Hosts {
 public:
  Hosts(const Snapshot& snapshot, const Names& closed, std::vector<Node> added,
        const FitModel::PodFilter& startWith);

  const std::deque<Host>& all() const { return hosts_; }
  Host* find(std::string_view name);
  PodIndex& pods() { return pods_; }
  // Null once the pod has been lifted.
  const Host* hostOf(size_t id) const { return hostOf_[id]; }
  size_t podCount() const { return hostOf_.size(); }
  void put(const Pod& pod, Host& host);
  // False if the pod is not there.
  bool lift(const Pod& pod, Host& host);

  Needs needsOf(const Pod& pod);
  Candidates& candidatesFor(const PodSpec& spec);
  Fit::Obstacle obstacle(const Needs& needs, Host& host);
  std::string explain(Fit::Obstacle obstacle, const Needs& needs, Host& host);
  // The share of its scarcest resource that the node would have left; negative if it has too little.
  double headroom(const Needs& needs, Host& host);
  int64_t freeOf(const std::string& resource, Host& host) { return freeOf(idOf(resource), host); }

 private:
  void startDaemons(const FitModel::PodFilter& startWith);
  void charge(const Pod& pod, Host& host, int sign);
  size_t idOf(const std::string& resource);
  int64_t freeOf(size_t resource, Host& host);
  const Volume* volumeOf(const Pod& pod, const std::string& claim) const;
  const std::string* fullDriver(const Needs& needs, const Host& host) const;
  const HostPort* takenPort(const Pod& pod, const Host& host) const;

  const Snapshot& snapshot_;
  std::vector<Node> added_;
  std::deque<Pod> daemons_;
  std::deque<Host> hosts_;
  std::unordered_map<std::string_view, Host*> byName_;
  PodIndex pods_;
  std::vector<Host*> hostOf_;
  std::vector<std::string> resources_;
  Table<Candidates> candidates_;
};

}  // namespace snp::fit
