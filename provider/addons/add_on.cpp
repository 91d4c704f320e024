#include "addons/add_on.h"

namespace snp::addons {
namespace {

// The first answer that says anything.
template <class Answer, class... Parameters, class... Arguments>
Answer ask(Answer (*AddOn::*part)(Parameters...), const Arguments&... arguments) {
  for (const AddOn& addOn : all()) {
    if (addOn.*part == nullptr) continue;
    if (Answer answer = (addOn.*part)(arguments...); answer != Answer{}) return answer;
  }
  return {};
}

}  // namespace

const std::vector<AddOn>& all() {
  static const std::vector<AddOn> addOns{
      argoCd(),  awsBalancers(), calico(), cilium(),   cloudNativePg(),   exoscaleBalancers(), flux(),
      grafana(), ingressNginx(), kruise(), longhorn(), openShiftRouter(), rolloutOperator(),   rook(),
  };
  return addOns;
}

void route(const Snapshot& snapshot, Routing& routing) {
  for (const AddOn& addOn : all()) {
    if (addOn.route != nullptr) addOn.route(snapshot, routing);
  }
}

std::optional<Role> roleOf(const Pod& pod) {
  return ask(&AddOn::roleOf, pod);
}

std::optional<bool> keepsData(const Labels& labels, const Folder& folder, bool hasClaims) {
  return ask(&AddOn::keepsData, labels, folder, hasClaims);
}

std::string budgetOf(const Labels& labels, const Labels& annotations) {
  return ask(&AddOn::budgetOf, labels, annotations);
}

bool countsDryRuns(const Webhook& webhook) {
  return ask(&AddOn::countsDryRuns, webhook);
}

std::string adviceOn(const Labels& labels, FindingCode code) {
  return ask(&AddOn::adviceOn, labels, code);
}

std::vector<Store> storesIn(const Snapshot& snapshot) {
  std::vector<Store> stores;
  for (const AddOn& addOn : all()) {
    if (addOn.store != nullptr && addOn.isInstalled(snapshot)) stores.push_back(addOn.store(snapshot));
  }
  return stores;
}

const Controller* controllerWith(const Snapshot& snapshot, const char* key, const char* value) {
  for (const auto& [uid, controller] : snapshot.controllers) {
    if (valueOf(controller.podLabels, key) == value) return &controller;
  }
  return nullptr;
}

}  // namespace snp::addons
