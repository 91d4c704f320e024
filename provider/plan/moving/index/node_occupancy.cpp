#include "plan/moving/index/node_occupancy.h"

#include <algorithm>
#include <tuple>

#include "model/detachment.h"

namespace snp {
namespace {

// A FitModel keeps a trace of each pod that was ever added, so a fresh one is made now and then.
constexpr size_t mostAdditionsPerPod = 8;
constexpr size_t fewestAdditionsToStartOver = 10'000;

auto whatTheSchedulerReads(const Node& node) {
  return std::tie(node.labels, node.taints, node.unschedulable, node.ready, node.allocatable);
}

auto whatTheSchedulerReads(const Pod& pod) {
  static const std::string noOwner;
  return std::tie(pod.spec, pod.controller ? pod.controller->uid : noOwner, pod.ns, pod.labels, pod.claims,
                  pod.ephemeralClaims);
}

}  // namespace

bool isClosedToPods(const DrainView& view, const Node& node) {
  return view.nodes[node.name].leaving || view.otherRollouts.nodes().contains(node.name) ||
         (node.unschedulable && markedBy(node) == view.drain.lineage);
}

bool NodeOccupancy::ByPlacement::operator()(const Pod& a, const Pod& b) const {
  return whatTheSchedulerReads(a) < whatTheSchedulerReads(b);
}

bool NodeOccupancy::update(const DrainView& view, const Changes& changes) {
  if (!model_) return false;
  const bool wornOut =
      additions_ > std::max(fewestAdditionsToStartOver, mostAdditionsPerPod * placed_.size());
  if (wornOut ||
      std::ranges::any_of(changes.nodes, [&](const auto& name) { return nodeDiffers(view, name); })) {
    model_.reset();
    return true;
  }
  for (const auto& key : changes.pods) follow(key, lookUp(view.snapshot.pods, key));
  return false;
}

bool NodeOccupancy::nodeDiffers(const DrainView& view, const std::string& name) const {
  const Node* node = lookUp(view.snapshot.nodes, name);
  const auto copy = nodes_.find(name);
  return node == nullptr || copy == nodes_.end() || copy->second.closed != isClosedToPods(view, *node) ||
         whatTheSchedulerReads(copy->second.node) != whatTheSchedulerReads(*node);
}

void NodeOccupancy::build(const DrainView& view) {
  nodes_.clear();
  placed_.clear();
  priorities_.clear();
  additions_ = 0;
  Names closed;
  std::vector<Node> copies;
  for (const auto& [name, node] : view.snapshot.nodes) {
    Node& copy = copies.emplace_back(Node{.name = name});
    std::tie(copy.labels, copy.taints, copy.unschedulable, copy.ready, copy.allocatable) =
        whatTheSchedulerReads(node);
    nodes_[name] = {copy, isClosedToPods(view, node)};
    if (nodes_[name].closed) closed.insert(name);
  }
  model_ =
      std::make_unique<FitModel>(view.snapshot, closed, std::move(copies), [](const Pod&) { return false; });
  for (const auto& [key, pod] : view.snapshot.pods) follow(key, &pod);
}

void NodeOccupancy::follow(const std::string& key, const Pod* pod) {
  const auto node = pod != nullptr && takesRoom(*pod) ? nodes_.find(pod->node) : nodes_.end();
  const bool isPlaced = node != nodes_.end();
  if (const auto former = placed_.find(key); former != placed_.end()) {
    const auto& [modelPod, on] = former->second;
    if (isPlaced && on == &node->second && whatTheSchedulerReads(*modelPod) == whatTheSchedulerReads(*pod))
      return;
    count(former->second, -1);
    placed_.erase(former);
  }
  if (isPlaced) count(placed_[key] = {&modelOf(*pod), &node->second}, 1);
}

void NodeOccupancy::count(const Placed& placed, int change) {
  if (change > 0) {
    add(*placed.modelPod, placed.on->node.name);
  } else {
    remove(*placed.modelPod, placed.on->node.name);
  }
  if (placed.on->closed) return;
  const int priority = placed.modelPod->spec->priority;
  priorities_[priority] += change;
  if (priorities_[priority] == 0) priorities_.erase(priority);
}

const Pod& NodeOccupancy::modelOf(const Pod& pod) {
  if (const auto known = modelPods_.find(pod); known != modelPods_.end()) return *known;
  Pod modelPod{.ns = pod.ns,
               .labels = pod.labels,
               .controller = pod.controller,
               .spec = pod.spec,
               .claims = pod.claims,
               .ephemeralClaims = pod.ephemeralClaims};
  return *modelPods_.insert(std::move(modelPod)).first;
}

const Pod& NodeOccupancy::replacementOf(const Pod& pod) {
  return Detachment::of(pod) ? modelOf(replacementFor(pod)) : modelOf(pod);
}

Fit NodeOccupancy::place(const DrainView& view, const Pod& modelPod) {
  if (!model_) build(view);
  return model_->place(modelPod);
}

Fit NodeOccupancy::placeInsteadOf(const DrainView& view, const Pod& pod) {
  if (!model_) build(view);
  const auto present = placed_.find(pod.key());
  if (present != placed_.end()) count(present->second, -1);
  Fit fit = model_->place(replacementOf(pod));
  if (present != placed_.end()) count(present->second, 1);
  return fit;
}

void NodeOccupancy::add(const Pod& modelPod, const std::string& node) {
  model_->add(modelPod, node);
  ++additions_;
}

void NodeOccupancy::remove(const Pod& modelPod, const std::string& node) {
  if (model_) model_->remove(modelPod, node);
}

}  // namespace snp
