#include "plan/scheduling/hosts.h"

#include <algorithm>

#include "base/text.h"
#include "model/keys.h"

namespace snp::fit {
namespace {

using Obstacle = Fit::Obstacle;

bool isOurs(const Taint& taint) {
  return taint.key == keys::leaving || taint.key == keys::outdated;
}

// A controller sets these taints from the node's state, and takes them off a moment after it has changed.
bool isAboutToGo(const Taint& taint, const Node& node) {
  if (taint.key == keys::unschedulable) return !node.unschedulable;
  return node.ready &&
         (taint.key == "node.kubernetes.io/not-ready" || taint.key == "node.kubernetes.io/unreachable");
}

bool avoids(const PodSpec& spec, const Node& node) {
  return std::ranges::any_of(node.taints, [&](const Taint& taint) {
    return !taint.keepsPodsOff() && !isOurs(taint) && !spec.tolerates(taint);
  });
}

int64_t amountOf(const Resources& resources, std::string_view name) {
  const auto found = resources.find(name);
  return found == resources.end() ? 0 : found->second;
}

int64_t requestOf(const Pod& pod, std::string_view resource) {
  return resource == "pods" ? 1 : amountOf(pod.spec->requests, resource);
}

bool clash(const HostPort& a, const HostPort& b) {
  const auto everywhere = [](const HostPort& p) { return p.address.empty() || p.address == "0.0.0.0"; };
  return a.port == b.port && a.protocol == b.protocol &&
         (everywhere(a) || everywhere(b) || a.address == b.address);
}

std::string textOf(const std::vector<NodeTerm>& terms) {
  std::vector<std::string> texts;
  texts.reserve(terms.size());
  for (const auto& term : terms) {
    const bool both = !term.labels.requirements.empty() && !term.fields.requirements.empty();
    texts.push_back(term.labels.text() + (both ? "," : "") + term.fields.text());
  }
  return join(texts, " or ");
}

// The part of the pod's selectors that the node misses, if any.
std::optional<std::string> missedLabels(const PodSpec& spec, const Node& node) {
  Selector missed = Selector::of(spec.nodeSelector);
  std::erase_if(missed.requirements,
                [&](const Requirement& required) { return required.matches(node.labels); });
  if (!missed.requirements.empty()) return missed.text();
  if (!allows(spec.nodeAffinity, node)) return textOf(spec.nodeAffinity);
  return std::nullopt;
}

bool hasTopologyLabels(const PodSpec& spec, const Node& node) {
  return std::ranges::all_of(spec.spread,
                             [&](const SpreadRule& rule) { return node.labels.contains(rule.topologyKey); });
}

Fit refusalBy(const PodSpec& spec, const Host& host) {
  const Node& node = *host.node;
  if (const auto missed = missedLabels(spec, node)) {
    return {Obstacle::nodeLabels, "", fmt::format("needs a node with {}, which none has", *missed)};
  }
  for (const auto& rule : spec.spread) {
    if (node.labels.contains(rule.topologyKey)) continue;
    return {Obstacle::nodeLabels, "",
            fmt::format("spreads over the label {}, which {} lacks", rule.topologyKey, nameOf(host))};
  }
  const Taint taint = repellingTaint(spec, node).value_or(Taint{});
  return {Obstacle::taint, "",
          fmt::format("does not tolerate the taint {} of {}", taint.text(), nameOf(host))};
}

}  // namespace

size_t ownerOf(const Pod& pod) {
  return pod.controller ? std::hash<std::string>()(pod.controller->uid) : 0;
}

std::string placementKey(const PodSpec& spec) {
  std::string key = fmt::format("{}|{}|{}", Selector::of(spec.nodeSelector).text(), spec.nodeAffinity.size(),
                                textOf(spec.nodeAffinity));
  for (const auto& t : spec.tolerations)
    key += fmt::format("|{} {} {} {}", t.key, t.anyValue, t.value, t.effect);
  for (const auto& rule : spec.spread) key += "|" + rule.topologyKey;
  return key;
}

std::optional<Taint> repellingTaint(const PodSpec& spec, const Node& node) {
  for (const Taint& taint : node.taints) {
    if (taint.keepsPodsOff() && !isOurs(taint) && !isAboutToGo(taint, node) && !spec.tolerates(taint))
      return taint;
  }
  if (!node.unschedulable) return std::nullopt;
  const Taint cordon{keys::unschedulable, "", "NoSchedule"};
  return spec.tolerates(cordon) ? std::nullopt : std::optional(cordon);
}

std::string nameOf(const Host& host) {
  return host.imagined ? "a new node" : "node " + host.node->name;
}

Hosts::Hosts(const Snapshot& snapshot, const Names& closed, std::vector<Node> added,
             const FitModel::PodFilter& startWith)
    : snapshot_(snapshot), added_(std::move(added)) {
  const auto enter = [&](const Node& node, bool imagined) {
    if (byName_.contains(node.name)) return;
    hosts_.push_back({&node, hosts_.size(), closed.contains(node.name), imagined});
    byName_[node.name] = &hosts_.back();
  };
  for (const Node& node : added_) enter(node, !snapshot.nodes.contains(node.name));
  for (const auto& [name, node] : snapshot.nodes) enter(node, false);

  for (const auto& [key, pod] : snapshot.pods) {
    if (startWith && !startWith(pod)) continue;
    if (Host* host = takesRoom(pod) ? find(pod.node) : nullptr) put(pod, *host);
  }
  if (!added_.empty()) startDaemons(startWith);
}

void Hosts::startDaemons(const FitModel::PodFilter& startWith) {
  for (const auto& [uid, controller] : snapshot_.controllers) {
    if (!controller.traits.perNode || controller.deleting) continue;
    Pod& pod = daemons_.emplace_back();
    pod.ns = controller.ns;
    pod.name = controller.name;
    pod.labels = controller.podLabels;
    pod.spec = controller.podSpec;
    if (startWith && !startWith(pod)) continue;
    for (Host& host : hosts_) {
      if (host.imagined && pod.spec->selects(*host.node) && !repellingTaint(*pod.spec, *host.node))
        put(pod, host);
    }
  }
}

Host* Hosts::find(std::string_view name) {
  const auto found = byName_.find(name);
  return found == byName_.end() ? nullptr : found->second;
}

void Hosts::charge(const Pod& pod, Host& host, int sign) {
  for (size_t id = 0; id < host.free.size(); ++id) host.free[id] -= sign * requestOf(pod, resources_[id]);
}

void Hosts::put(const Pod& pod, Host& host) {
  host.pods.push_back(pods_.add(pod));
  host.owners.push_back(ownerOf(pod));
  hostOf_.push_back(&host);
  charge(pod, host, 1);
}

bool Hosts::lift(const Pod& pod, Host& host) {
  const auto found = std::ranges::find_if(host.pods, [&](size_t id) { return &pods_.at(id) == &pod; });
  if (found == host.pods.end()) return false;
  hostOf_[*found] = nullptr;
  host.owners.erase(host.owners.begin() + (found - host.pods.begin()));
  host.pods.erase(found);
  charge(pod, host, -1);
  return true;
}

size_t Hosts::idOf(const std::string& resource) {
  const auto id = static_cast<size_t>(std::ranges::find(resources_, resource) - resources_.begin());
  if (id == resources_.size()) resources_.push_back(resource);
  return id;
}

int64_t Hosts::freeOf(size_t resource, Host& host) {
  while (host.free.size() <= resource) {
    const std::string& name = resources_[host.free.size()];
    int64_t free = amountOf(host.node->allocatable, name);
    for (const size_t id : host.pods) free -= requestOf(pods_.at(id), name);
    host.free.push_back(free);
  }
  return host.free[resource];
}

const Volume* Hosts::volumeOf(const Pod& pod, const std::string& claim) const {
  const Claim* found = lookUp(snapshot_.claims, pod.ns + "/" + claim);
  return found != nullptr ? lookUp(snapshot_.volumes, found->volume) : nullptr;
}

Needs Hosts::needsOf(const Pod& pod) {
  Needs needs{pod, {}, {}, {}};
  for (const auto& [name, amount] : pod.spec->requests) {
    if (amount > 0 && name != "pods" && !isDynamicResource(snapshot_, name))
      needs.amounts.emplace_back(idOf(name), amount);
  }
  needs.amounts.emplace_back(idOf("pods"), 1);
  for (const auto* claims : {&pod.claims, &pod.ephemeralClaims}) {
    for (const auto& claim : *claims) {
      const Volume* volume = volumeOf(pod, claim);
      if (volume == nullptr) continue;
      if (!volume->driver.empty()) needs.drivers.insert(volume->driver);
      // An ephemeral volume is made anew wherever the pod lands.
      if (claims == &pod.claims && !volume->nodeAffinity.empty())
        needs.pinnedClaims.emplace_back(claim, volume);
    }
  }
  return needs;
}

Candidates& Hosts::candidatesFor(const PodSpec& spec) {
  const auto [entry, isNew] = candidates_.try_emplace(placementKey(spec));
  Candidates& candidates = entry->second;
  if (!isNew) return candidates;

  const Host* closest = nullptr;
  bool closestSelected = false;
  for (Host& host : hosts_) {
    const Node& node = *host.node;
    if (host.closed || !node.ready) continue;
    const bool selected = spec.selects(node) && hasTopologyLabels(spec, node);
    if (selected && !repellingTaint(spec, node)) {
      (avoids(spec, node) ? candidates.avoided : candidates.preferred).push_back(&host);
    } else if (closest == nullptr || (selected && !closestSelected)) {
      closest = &host;
      closestSelected = selected;
    }
  }
  candidates.refusal = closest != nullptr ? refusalBy(spec, *closest)
                                          : Fit{Obstacle::noNode, "", "has no ready node to go to"};
  return candidates;
}

const std::string* Hosts::fullDriver(const Needs& needs, const Host& host) const {
  for (const std::string& driver : needs.drivers) {
    const Resources* limits =
        host.imagined ? &host.node->allocatable : lookUp(snapshot_.attachLimits, host.node->name);
    if (limits == nullptr) continue;
    const auto limit = limits->find(host.imagined ? attachLimitPrefix + driver : driver);
    if (limit == limits->end()) continue;

    std::set<const Volume*> shared;
    int64_t ephemeral = 0;
    const auto attach = [&](const Pod& pod) {
      for (const auto& claim : pod.claims) {
        const Volume* volume = volumeOf(pod, claim);
        if (volume != nullptr && volume->driver == driver) shared.insert(volume);
      }
      for (const auto& claim : pod.ephemeralClaims) {
        const Volume* volume = volumeOf(pod, claim);
        if (volume != nullptr && volume->driver == driver) ++ephemeral;
      }
      return std::ssize(shared) + ephemeral;
    };
    int64_t before = 0;
    for (const size_t id : host.pods) before = attach(pods_.at(id));
    if (attach(needs.pod) > std::max(before, limit->second)) return &driver;
  }
  return nullptr;
}

const HostPort* Hosts::takenPort(const Pod& pod, const Host& host) const {
  for (const HostPort& wanted : pod.spec->hostPorts) {
    for (const size_t id : host.pods) {
      const auto& held = pods_.at(id).spec->hostPorts;
      if (std::ranges::any_of(held, [&](const HostPort& port) { return clash(wanted, port); }))
        return &wanted;
    }
  }
  return nullptr;
}

Obstacle Hosts::obstacle(const Needs& needs, Host& host) {
  for (const auto& [claim, volume] : needs.pinnedClaims) {
    if (!allows(volume->nodeAffinity, *host.node)) return Obstacle::volume;
  }
  for (const auto& [resource, amount] : needs.amounts) {
    if (amount > freeOf(resource, host)) return Obstacle::resources;
  }
  if (fullDriver(needs, host) != nullptr) return Obstacle::resources;
  return takenPort(needs.pod, host) != nullptr ? Obstacle::hostPort : Obstacle::none;
}

std::string Hosts::explain(Obstacle obstacle, const Needs& needs, Host& host) {
  for (const auto& [claim, volume] : needs.pinnedClaims) {
    if (allows(volume->nodeAffinity, *host.node)) continue;
    return fmt::format("has the volume {}, which needs a node with {}", claim, textOf(volume->nodeAffinity));
  }
  if (const HostPort* port = takenPort(needs.pod, host); port != nullptr && obstacle == Obstacle::hostPort) {
    return fmt::format("needs host port {}/{}, which is taken on each node with room", port->port,
                       port->protocol);
  }
  for (const auto& [resource, amount] : needs.amounts) {
    const int64_t free = freeOf(resource, host);
    if (amount <= free) continue;
    const std::string& name = resources_[resource];
    if (name == "pods") {
      return fmt::format("needs a pod slot; {} is at its limit of {}", nameOf(host),
                         counted(amountOf(host.node->allocatable, name), "pod"));
    }
    return fmt::format("requests {} of {}; {} offers {}", formatQuantity(name, amount), name, nameOf(host),
                       formatQuantity(name, std::max<int64_t>(free, 0)));
  }
  const std::string* driver = fullDriver(needs, host);
  return fmt::format("needs a volume of {}; {} can attach no more", driver != nullptr ? *driver : "",
                     nameOf(host));
}

double Hosts::headroom(const Needs& needs, Host& host) {
  double least = 1;
  for (const auto& [resource, amount] : needs.amounts) {
    const int64_t left = freeOf(resource, host) - amount;
    const int64_t whole = left < 0 ? amount : amountOf(host.node->allocatable, resources_[resource]);
    least = std::min(least, static_cast<double>(left) / static_cast<double>(whole));
  }
  return least;
}

}  // namespace snp::fit
