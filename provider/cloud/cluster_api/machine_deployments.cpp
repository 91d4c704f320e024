#include "cloud/cluster_api/machine_deployments.h"

#include <array>
#include <nlohmann/json.hpp>

#include "cloud/cluster_api/findings.h"
#include "cloud/fields.h"
#include "cloud/polling.h"
#include "cloud/taints.h"
#include "kube/decode.h"
#include "model/keys.h"

namespace snp::cluster_api {
namespace {

using namespace management;
using Form = FieldRule::Form;

constexpr auto inPlace = FieldRule::Change::inPlace;
constexpr auto needsMachines = FieldRule::Change::needsMachines;
constexpr const char* clusterLabel = "cluster.x-k8s.io/cluster-name";
constexpr const char* deploymentLabel = "cluster.x-k8s.io/deployment-name";
constexpr Duration upgradePatience = 1h;
constexpr const char* machineLabels = "/machineLabels";
constexpr std::array<const char*, 2> references = {"/infrastructureRef", "/bootstrap/configRef"};

std::string inTemplate(std::string_view pointer) {
  return fmt::format("/spec/template/spec{}", pointer);
}

FieldRules makeRules(bool v1beta1) {
  FieldRules rules;
  for (const std::string reference : references) {
    rules.push_back({reference + "/apiGroup", inTemplate(reference + (v1beta1 ? "/apiVersion" : "/apiGroup")),
                     needsMachines, Form::groupAsApiVersion});
    for (const char* part : {"/kind", "/name"})
      rules.push_back({reference + part, inTemplate(reference + part)});
  }
  for (const char* field : {"/bootstrap/dataSecretName", "/failureDomain"}) {
    rules.push_back({field, inTemplate(field)});
  }
  for (const char* name : {"nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout"}) {
    const std::string field = fmt::format("/deletion/{}Seconds", name);
    rules.push_back({field, inTemplate(v1beta1 ? fmt::format("/{}", name) : field), inPlace,
                     v1beta1 ? Form::secondsAsDuration : Form::plain});
  }
  for (const char* bound : {"min", "max"}) {
    rules.push_back(
        {fmt::format("/autoScaling/{}", bound),
         fmt::format("/metadata/annotations/cluster.x-k8s.io~1cluster-api-autoscaler-node-group-{}-size",
                     bound),
         inPlace, Form::countAsText});
  }
  return rules;
}

bool isV1beta1(JsonView object) {
  return object["apiVersion"].text().ends_with("/v1beta1");
}

const FieldRules& rulesFor(JsonView object) {
  static const FieldRules v1beta1 = makeRules(true);
  static const FieldRules v1beta2 = makeRules(false);
  return isV1beta1(object) ? v1beta1 : v1beta2;
}

std::string_view domainOf(std::string_view labelKey) {
  return labelKey.substr(0, labelKey.find('/'));
}

bool isWithin(std::string_view domain, const std::string& parent) {
  return domain == parent || domain.ends_with("." + parent);
}

// Start-up taints must be able to go, as they can where a kubelet sets them.
Json taintsOnce(const std::vector<Taint>& taints) {
  Json list = listOf(taints);
  for (Json& taint : list) taint["propagation"] = "OnInitialization";
  return list;
}

}  // namespace

BlockFields fieldsOfBlock(JsonView block) {
  BlockFields found = fieldsInBlock(rulesFor(Json()), block);
  addEntries(found.openFields, machineLabels, block["machineLabels"].textMap());
  return found;
}

bool reachesNodes(std::string_view labelKey) {
  const std::string_view domain = domainOf(labelKey);
  return domain == "node-role.kubernetes.io" || isWithin(domain, "node-restriction.kubernetes.io") ||
         isWithin(domain, "node.cluster.x-k8s.io");
}

bool isStamped(std::string_view labelKey) {
  return labelKey == clusterLabel || labelKey == deploymentLabel ||
         domainOf(labelKey) == "topology.cluster.x-k8s.io";
}

MachineDeployments::MachineDeployments(ManagementCluster management, Place place)
    : PoolObjects({"clusterApi", "MachineDeployment", "machinedeployments",
                   "Cluster API replaces a MachineDeployment's machines by itself once its template changes, "
                   "and takes the choice of a machine to remove only as a hint"},
                  std::move(management), std::move(place)) {}

Result<Json> MachineDeployments::clusterObject() {
  SNP_LET(version, apiVersion());
  return management().kube().get(apiPath(version, "clusters", place().ns, place().cluster));
}

// Null if there is none, or we may not read it.
Result<Json> MachineDeployments::controlPlane() {
  SNP_LET(cluster, clusterObject());
  const JsonView reference = JsonView(cluster).at("/spec/controlPlaneRef");
  if (!reference.isObject()) return Json();
  const std::string& group = reference[isV1beta1(cluster) ? "apiVersion" : "apiGroup"].text();
  auto plane = management().follow(group.substr(0, group.find('/')), reference["kind"].text(), place().ns,
                                   reference["name"].text());
  return failedWith(plane, ErrorKind::denied) ? Json() : plane;
}

// Cluster API makes no Machine meanwhile. The status has the oldest machine's version, so it rises last.
Result<> MachineDeployments::awaitControlPlaneUpgrade() {
  const Context& context = management().kube().context();
  const std::string what =
      fmt::format("the control plane of cluster {} to finish its upgrade", place().cluster);
  return pollUntil(context, what, {upgradePatience}, [&]() -> Result<bool> {
    SNP_LET(plane, controlPlane());
    const auto wanted = Version::parse(JsonView(plane).at("/spec/version").text());
    const auto running = Version::parse(JsonView(plane).at("/status/version").text());
    if (!wanted || !running || !running->olderThan(*wanted)) return true;
    context.reporter.status(fmt::format("Waiting for {} to {}.", what, wanted->text()));
    return false;
  });
}

Result<std::string> MachineDeployments::controlPlaneVersionText() {
  SNP_LET(plane, controlPlane());
  for (const char* pointer : {"/spec/version", "/status/version"}) {
    const std::string& text = JsonView(plane).at(pointer).text();
    if (const auto version = Version::parse(text); version && version->patch) return text;
  }
  SNP_LET(version, workloadVersion());
  return version.text();
}

Result<Version> MachineDeployments::controlPlaneVersion() {
  SNP_LET(text, controlPlaneVersionText());
  return Version::parse(text).value_or(Version{});
}

// A full `version` is taken as it stands, since machine images are built for one. It is still only a
// floor: a pool that has gone past it is not taken back, and Cluster API makes no machine of an older version
// than the control plane's under a ClusterClass, or of an older minor with kubeadm.
Result<std::string> MachineDeployments::versionFor(const PoolSpec& spec) {
  SNP_LET(text, controlPlaneVersionText());
  if (spec.version && spec.version->patch) {
    Version chosen = *spec.version;
    SNP_LET(all, objects());
    for (const JsonView object : all) {
      const auto running = Version::parse(object.at(inTemplate("/version")).text());
      const bool ours = object.at("/metadata/labels")[keys::pool].text() == spec.logicalName;
      if (ours && running && chosen.olderThan(*running)) chosen = *running;
    }
    SNP_LET(cluster, clusterObject());
    const Version plane = Version::parse(text).value_or(chosen);
    const bool usesKubeadm =
        fieldValue(spec.machines.fields, "/bootstrap/configRef/kind") == "KubeadmConfigTemplate";
    const bool wouldBeHeld = JsonView(cluster)["spec"]["topology"].isObject()
                                 ? chosen.olderThan(plane)
                                 : usesKubeadm && chosen.minorNumber < plane.minorNumber;
    if (chosen != plane && !wouldBeHeld) text = chosen.text();
  }
  return text.starts_with('v') ? text : "v" + text;
}

Result<Secret> MachineDeployments::mintKubeconfig() {
  return management().kubeconfigIn(place().ns, place().cluster + "-kubeconfig", "value");
}

Result<std::vector<Machine>> MachineDeployments::machines(const Pool& pool) {
  const Selector members = Selector::of({{clusterLabel, place().cluster}, {deploymentLabel, pool.id}});
  SNP_LET(found, management().machineObjects(place().ns, members.text()));
  std::vector<Machine> all;
  for (const auto& object : found) all.push_back(machineOf(object));
  return all;
}

Result<> MachineDeployments::readSpec(JsonView object, Pool& pool) {
  readFields(rulesFor(object), object, pool);
  pool.machines.taints = taintsIn(object.at(inTemplate("/taints")));
  Labels onMachinesOnly;
  for (const auto& [key, value] : object.at("/spec/template/metadata")["labels"].textMap()) {
    if (!isStamped(key)) (reachesNodes(key) ? pool.machines.labels : onMachinesOnly)[key] = value;
  }
  addEntries(pool.machines.openFields, machineLabels, onMachinesOnly);
  pool.problem = object["spec"]["paused"].flag()
                     ? "it is paused"
                     : firstComplaint(object, {"MachinesReady", "MachineSetReady", "Available"});
  return {};
}

Result<> MachineDeployments::writeSpec(const PoolSpec& spec, Json& object) {
  Labels labels = {{clusterLabel, place().cluster}, {deploymentLabel, spec.name}};
  putAt(object, "/spec/selector/matchLabels", labels);
  labels.merge(entriesOf(spec.machines.openFields, machineLabels));
  labels.merge(Labels(spec.machines.labels));
  putAt(object, "/spec/template/metadata/labels", labels);

  SNP_LET(version, versionFor(spec));
  putAt(object, inTemplate("/version"), version);
  putAt(object, inTemplate("/clusterName"), place().cluster);
  putAt(object, inTemplate("/taints"), taintsOnce(spec.machines.taints));
  writeFields(rulesFor(object), {}, spec.machines.fields, object);
  writeFields(rulesFor(object), {}, withoutAutoScaling(spec.liveFields), object);
  for (const std::string reference : references) {
    const std::string pointer = inTemplate(reference + "/apiVersion");
    if (JsonView(object).at(pointer).text().empty()) continue;
    SNP_LET(served, management().findKind(JsonView(object).at(pointer).text(),
                                          JsonView(object).at(inTemplate(reference + "/kind")).text()));
    putAt(object, pointer, served.apiVersion);
  }
  return {};
}

// The timeouts are in the template, but Cluster API passes them on to running machines.
void MachineDeployments::writeInPlace(const Pool& present, const Pool& wanted, Json& object) const {
  writeFields(rulesFor(object), present.liveFields, wanted.liveFields, object);
}

Result<Findings> MachineDeployments::checkMachines(const PoolSpec& spec, JsonView cluster) {
  Findings findings;
  if (cluster["spec"]["paused"].flag()) {
    findings.push_back(notYet(codes::clusterPaused, "cluster " + place().cluster,
                              "it is paused, so no machine would be made", "Unset its spec.paused.",
                              "clusterName"));
  } else if (!management().kube().context().impatient) {
    SNP_TRY(awaitControlPlaneUpgrade());
  }
  for (const std::string reference : references) {
    const auto part = [&](const char* name) {
      return JsonView(fieldValue(spec.machines.fields, reference + name)).text();
    };
    if (part("/name").empty()) continue;
    const auto found = management().follow(part("/apiGroup"), part("/kind"), place().ns, part("/name"));
    // It is the controller that must be able to read a template, not we.
    if (found || failedWith(found, ErrorKind::denied)) continue;
    if (!failedWith(found, ErrorKind::notFound) && !failedWith(found, ErrorKind::invalid))
      return fail(found.error());
    findings.push_back(notYet(codes::templateMissing, fmt::format("{} {}", part("/kind"), part("/name")),
                              found.error().message, "Create it first, in the cluster's namespace.",
                              reference == references[0] ? "infrastructureRef" : "bootstrap.configRef"));
  }
  return findings;
}

// Every second MachineDeployment has another name, by which a MachineHealthCheck may select its machines.
Result<Findings> MachineDeployments::checkSuccession(JsonView old, const PoolSpec& spec) {
  SNP_LET(version, apiVersion());
  const auto checks = management().kube().listAll(apiPath(version, "machinehealthchecks", place().ns));
  if (failedWith(checks, ErrorKind::denied) || failedWith(checks, ErrorKind::notFound)) return Findings{};
  if (!checks) return fail(checks.error());
  Labels before = old.at("/spec/template/metadata/labels").textMap();
  before[deploymentLabel] = old.at("/metadata/name").text();
  Labels after = entriesOf(spec.machines.openFields, machineLabels);
  after.merge(Labels(spec.machines.labels));
  after[clusterLabel] = place().cluster;
  after[deploymentLabel] = before[deploymentLabel] == spec.name ? "(another)" : spec.name;
  Findings findings;
  for (const JsonView check : *checks) {
    const Selector selector = decode::selector(check.at("/spec/selector")).value_or(Selector{});
    const bool isLost =
        selector.mentions(deploymentLabel) && selector.matches(before) && !selector.matches(after);
    if (!isLost || check.at("/spec/clusterName").text() != place().cluster) continue;
    findings.push_back(
        {codes::healthCheckLost, "MachineHealthCheck " + check.at("/metadata/name").text(),
         "it selects the machines by their MachineDeployment's name, so the new pool would get no repairs",
         "Give the machines a label in clusterApi.machineLabels, and select on that.",
         "clusterApi.machineLabels"});
  }
  return findings;
}

std::vector<std::string> MachineDeployments::undeclarable(const Json& object) const {
  FieldRules known = rulesFor(object);
  for (const char* field : {"/clusterName", "/version", "/taints", "/minReadySeconds",
                            "/infrastructureRef/namespace", "/bootstrap/configRef/namespace"}) {
    known.push_back({.inObject = inTemplate(field)});
  }
  // The controller's own way to roll is never used.
  for (const char* field :
       {"/template/metadata/labels", "/clusterName", "/replicas", "/selector", "/rollout/strategy",
        "/strategy", "/minReadySeconds", "/progressDeadlineSeconds", "/revisionHistoryLimit"}) {
    known.push_back({.inObject = std::string("/spec") + field});
  }
  return uncovered(known, object, "/spec");
}

}  // namespace snp::cluster_api
