#pragma once

#include "base/text.h"
#include "moving.h"
#include "plan/preflight/preflight.h"

namespace snp {

// The Service "web" selects the pods of the workload "web".
struct Served : Moving {
  Served() { build::service(snapshot, "web"); }

  Service& service() { return snapshot.services.at("shop/web"); }
  Pod& pod(const std::string& name) { return snapshot.pods.at("shop/" + name); }

  // web-0 is detached on the old node, and web-1 is its replacement.
  void midSurge(const PodSpec& spec = {}) {
    build::deployment(snapshot, "web", {"old", "new"}, spec).replicas = 1;
    build::detach(pod("web-0"));
  }

  void pair(const PodSpec& spec = {}) { build::statefulSet(snapshot, "web", {"old", "new"}, spec); }

  // A second Service, which selects web-0 alone.
  Service& addMemberService() {
    build::service(snapshot, "member");
    Service& member = snapshot.services.at("shop/member");
    member.selector = {{"member", "0"}};
    pod("web-0").labels.edit()["member"] = "0";
    return member;
  }

  void addOwnService() {
    const Labels::value_type name{"statefulset.kubernetes.io/pod-name", "web-0"};
    build::service(snapshot, "web-0").selector = {name};
    pod("web-0").labels.edit().insert(name);
  }

  // As the EndpointSlice controller has last seen the pods.
  void list(const std::vector<std::string>& ready) {
    EndpointSlice& slice = snapshot.slices["shop/web/slice"] = {};
    for (const auto& name : ready) slice.ready.push_back(pod(name).uid);
  }

  void withdraw(const std::string& name) {
    pod(name).withdrawn = true;
    pod(name).ready = false;
  }

  std::string decided(Duration later = 100ms) {
    std::vector<std::string> texts;
    for (const Action& action : next(later).actions) {
      if (const auto* withdrawal = std::get_if<Withdraw>(&action)) {
        const auto* byLabels = std::get_if<PodPatch>(&withdrawal->patch);
        texts.push_back(byLabels != nullptr ? "unlabel " + byLabels->labels.begin()->first : "unready");
      } else if (const auto* evict = std::get_if<Evict>(&action)) {
        texts.push_back("evict " + evict->pod.name);
      } else if (std::holds_alternative<Detach>(action)) {
        texts.emplace_back("detach");
      } else {
        texts.emplace_back(std::holds_alternative<Restore>(action) ? "restore" : "other");
      }
    }
    return join(texts, ", ");
  }

  // The codes of the blockers.
  std::string previewed() const {
    const PreflightInput input{
        .lineage = "run", .leaving = {"old"}, .expected = {.count = 1}, .routing = drain.routing};
    std::vector<std::string> codes;
    for (const Finding& finding : runPreflight(snapshot, settings, input).findings) {
      if (finding.blocks()) codes.emplace_back(finding.code.name);
    }
    return join(codes, ", ");
  }
};

}  // namespace snp
