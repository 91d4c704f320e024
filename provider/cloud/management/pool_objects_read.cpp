#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/fields.h"
#include "cloud/management/findings.h"
#include "cloud/management/pool_objects.h"
#include "kube/reply.h"
#include "model/keys.h"
#include "net/retry.h"

namespace snp::management {
namespace {

// The management clusters that have held a pool. It moves with the pool, as under `clusterctl move`.
constexpr const char* homesAnnotation = "/metadata/annotations/safenodepool~1management-clusters";

// The labels and annotations of the pool's own object that neither we nor its controllers have set.
std::vector<std::string> lostMetadata(JsonView object, const PoolSpec& spec) {
  const auto isSetAgain = [&](std::string_view key) {
    if (key.find("autoscaler-node-group-m") != std::string_view::npos) return spec.maxSize.has_value();
    constexpr std::array prefixes{"safenodepool/",
                                  "cluster.x-k8s.io/cluster-name",
                                  "cluster.x-k8s.io/deployment-name",
                                  "cluster.x-k8s.io/conversion-data",
                                  "machinedeployment.clusters.x-k8s.io/",
                                  "hypershift.openshift.io/nodePool",
                                  "kubectl.kubernetes.io/"};
    return std::ranges::any_of(prefixes, [&](const char* prefix) { return key.starts_with(prefix); });
  };
  std::vector<std::string> lost;
  for (const auto& [map, noun] : {std::pair{"labels", "label"}, {"annotations", "annotation"}}) {
    for (const auto& key : object["metadata"][map].keys()) {
      if (!isSetAgain(key)) lost.push_back(fmt::format("{} {}", noun, key));
    }
  }
  return lost;
}

}  // namespace

PoolObjects::PoolObjects(Kind kind, ManagementCluster management, Place place)
    : kind_(std::move(kind)),
      management_(std::move(management)),
      place_(std::move(place)),
      preview_(management_.kube().context().impatient) {}

Result<std::string> PoolObjects::account() {
  SNP_LET(identities, management_.identities());
  return identities.front();
}

Result<std::string> PoolObjects::pathOf(const std::string& name) {
  SNP_LET(version, apiVersion());
  return apiPath(version, kind_.resource, place_.ns, name);
}

Result<std::vector<Json>> PoolObjects::objects() {
  SNP_LET(path, pathOf(""));
  auto found = management_.kube().listAll(path);
  // An empty list says that pools are gone. A list that is not found says nothing.
  if (failedWith(found, ErrorKind::notFound))
    return fail(ErrorKind::unavailable, "{}", found.error().message);
  if (!found) return found;
  std::erase_if(*found, [&](JsonView item) { return item.at("/spec/clusterName").text() != place_.cluster; });
  SNP_TRY(confirmManagementCluster(*found));
  return found;
}

Result<> PoolObjects::confirmManagementCluster(const std::vector<Json>& found) {
  if (place_.recordedAccount.empty()) return {};
  SNP_LET(homes, management_.identities());
  for (const auto& object : found) {
    std::ranges::move(split(JsonView(object).at(homesAnnotation).text(), ','), std::back_inserter(homes));
  }
  if (std::ranges::find(homes, place_.recordedAccount) != homes.end()) return {};
  return fail(ErrorKind::denied,
              "the cluster at {} is not the management cluster that this pool was last written to, and the "
              "pool was not moved there. Check {}.kubeconfig, or else KUBECONFIG, and the context. If that "
              "management cluster is gone for good, remove the resource from the state",
              management_.server(), kind_.block);
}

Result<> PoolObjects::noteManagementCluster(Json& object) {
  SNP_LET(present, account());
  const auto earlier = split(JsonView(object).at(homesAnnotation).text(), ',');
  Names homes(earlier.begin(), earlier.end());
  homes.insert(present);
  // The state keeps the recorded one until a run has ended.
  if (!place_.recordedAccount.empty()) homes.insert(place_.recordedAccount);
  putAt(object, homesAnnotation, join({homes.begin(), homes.end()}, ","));
  return {};
}

Result<Pool> PoolObjects::poolOf(JsonView object) {
  const std::string name = object.at("/metadata/name").text();
  const Labels labels = object["metadata"]["labels"].textMap();
  const auto marks = PoolMarks::fromLabels(labels);
  if (!marks) return failWhile(fmt::format("{} {}/{}", kind_.name, place_.ns, name), marks.error());
  Pool pool{.id = name,
            .name = name,
            .logicalName = valueOf(labels, keys::pool),
            .state = isBeingDeleted(object) ? PoolState::deleting : PoolState::running,
            .size = object["spec"]["replicas"].count(),
            .marks = *marks};
  SNP_TRY(readSpec(object, pool));
  return pool;
}

Result<std::vector<Pool>> PoolObjects::pools() {
  SNP_LET(found, objects());
  std::vector<Pool> all;
  for (const auto& object : found) {
    SNP_LET(pool, poolOf(object));
    all.push_back(std::move(pool));
  }
  return all;
}

Result<Version> PoolObjects::workloadVersion() {
  SNP_LET(workload,
          KubeApi::connect({.mint = [this] { return mintKubeconfig(); }}, management_.kube().context()));
  SNP_LET(reply, workload->get("/version"));
  if (const auto version = Version::parse(JsonView(reply)["gitVersion"].text())) return *version;
  return fail(ErrorKind::unavailable, "cluster {} does not tell its version", place_.cluster);
}

Finding PoolObjects::notYet(FindingCode code, std::string subject, std::string cause, std::string wayOn,
                            const std::string& field) const {
  return {.code = code,
          .subject = std::move(subject),
          .cause = std::move(cause),
          .wayOn = std::move(wayOn),
          .input = kind_.block + "." + field,
          .occasion = preview_ ? Occasion::preview : Occasion::apply};
}

Result<Findings> PoolObjects::check(const PoolSpec& spec, const ExtraCapacity& extra) {
  if (extra.extraPools == 0 && extra.extraMachines == 0) return Findings{};
  const auto cluster = clusterObject();
  if (failedWith(cluster, ErrorKind::notFound)) {
    return Findings{notYet(codes::clusterMissing, fmt::format("cluster {}/{}", place_.ns, place_.cluster),
                           fmt::format("the management cluster at {} does not have it", management_.server()),
                           "Create it first, or check the name and the namespace.", "clusterName")};
  }
  if (!cluster) return fail(cluster.error());
  SNP_LET(findings, checkMachines(spec, *cluster));
  if (extra.extraPools == 0) return findings;
  if (std::ranges::all_of(findings,
                          [](const Finding& found) { return found.severity() == Severity::warning; })) {
    SNP_LET(refusals, rehearseCreation(spec));
    findings.insert(findings.begin(), refusals.begin(), refusals.end());
  }
  SNP_LET(losses, checkWhatIsLost(spec));
  std::ranges::move(losses, std::back_inserter(findings));
  return findings;
}

// A dry run passes the real schema and webhooks, which know more than we do.
Result<Findings> PoolObjects::rehearseCreation(const PoolSpec& spec) {
  const std::string subject = "pool " + spec.name;
  SNP_LET(object, draft(spec, {}));
  SNP_LET(path, pathOf(""));
  SNP_LET(response, management_.kube().send({.method = "POST",
                                             .path = path,
                                             .query = {{"dryRun", "All"}, {"fieldValidation", "Strict"}},
                                             .body = jsonText(object)}));
  // The name is checked last, and the real one will be free.
  if (response.ok() || response.status == 409) return Findings{};
  const Error cause = errorOf(response, "create a " + kind_.name);
  if (cause.kind == ErrorKind::unavailable) return fail(cause);
  const bool mayNot = cause.kind == ErrorKind::denied && !ApiStatus::of(response).deniedByAdmission();
  if (mayNot) {
    return Findings{notYet(codes::managementPermissions, subject, cause.message,
                           "Grant the rights that docs/cluster-api.md lists.", "kubeconfig")};
  }
  const bool taints = !spec.machines.taints.empty() && cause.message.find("taints") != std::string::npos;
  return Findings{{codes::managementRefuses, subject, cause.message,
                   taints ? "Cluster API passes taints on only with its feature gate "
                            "MachineTaintPropagation. Without it, put them in the bootstrap template."
                          : "Change what the management cluster names.",
                   taints ? "taints" : kind_.block}};
}

Result<Findings> PoolObjects::checkWhatIsLost(const PoolSpec& spec) {
  SNP_LET(found, objects());
  Findings findings;
  for (const JsonView object : found) {
    const std::string name = object.at("/metadata/name").text();
    const Labels labels = object["metadata"]["labels"].textMap();
    if (labels.contains(keys::pool) ? valueOf(labels, keys::pool) != spec.logicalName : name != spec.name)
      continue;
    SNP_LET(losses, checkSuccession(object, spec));
    std::ranges::move(losses, std::back_inserter(findings));
    std::vector<std::string> lost = undeclarable(object.json());
    for (auto& pointer : lost) pointer = join(split(pointer.substr(1), '/'), ".");
    std::ranges::move(lostMetadata(object, spec), std::back_inserter(lost));
    if (lost.empty()) continue;
    findings.push_back({codes::settingsNotCarried, fmt::format("{} {}", kind_.name, name),
                        fmt::format("a new pool will lack its {}", join(lost, ", ")),
                        "Remove them from the old pool first, or keep the native resource and protect it "
                        "with a NodePoolGuard.",
                        kind_.block});
  }
  return findings;
}

std::string firstComplaint(JsonView object, const std::vector<std::string>& types) {
  for (const auto& type : types) {
    for (const JsonView condition : object["status"]["conditions"].items()) {
      const std::string& message = condition["message"].text();
      if (condition["type"].text() != type || condition["status"].text() != "False" || message.empty())
        continue;
      return fmt::format("{} is False: {}", type, oneLine(message));
    }
  }
  return "";
}

}  // namespace snp::management
