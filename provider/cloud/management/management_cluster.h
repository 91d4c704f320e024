#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kube/kube_api.h"
#include "model/pool.h"

namespace snp::management {

inline constexpr const char* clusterApiGroup = "cluster.x-k8s.io";

// The cluster whose objects describe other clusters' pools.
class ManagementCluster {
 public:
  // By the block's `kubeconfig` and `context`. Sends no request.
  static Result<ManagementCluster> connect(JsonView block, const Context& context);
  ManagementCluster(std::unique_ptr<KubeApi> kube, std::string server);

  KubeApi& kube() { return *kube_; }
  const std::string& server() const { return server_; }
  // What tells it from other management clusters, best first. Never empty.
  Result<std::vector<std::string>> identities();

  // "group/version": the first of `known` that is served.
  Result<std::string> apiVersionOf(const std::string& group, const std::vector<std::string>& known);
  struct ServedKind {
    std::string apiVersion;
    std::string plural;
  };
  // The providers of one group, such as kubeadm and Talos, each serve their kinds in versions of their own.
  Result<ServedKind> findKind(const std::string& group, const std::string& kind);
  Result<std::string> clusterApiVersion();
  // An object of any kind, as a reference names it.
  Result<Json> follow(const std::string& group, const std::string& kind, const std::string& ns,
                      const std::string& name);
  Result<Secret> kubeconfigIn(const std::string& ns, const std::string& secret, const std::string& key);
  // Cluster API's Machine objects, which HyperShift uses too.
  Result<std::vector<Json>> machineObjects(const std::string& ns, const std::string& selector = "");

 private:
  // The preferred one first.
  Result<std::vector<std::string>> versionsOf(const std::string& group);

  std::unique_ptr<KubeApi> kube_;
  std::string server_;
  std::vector<std::string> identities_;
  std::map<std::string, std::vector<std::string>> versions_;  // by group
};

Machine machineOf(JsonView object);
bool isBeingDeleted(JsonView object);

}  // namespace snp::management
