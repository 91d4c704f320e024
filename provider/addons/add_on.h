#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding_codes.h"
#include "model/routing.h"
#include "model/snapshot.h"

// What we know of software that clusters have installed. Each add-on is one file of this folder. Whatever
// holds for any workload belongs in plan/, since most add-ons are not known here.
namespace snp::addons {

// A custom kind that is read into Snapshot::customObjects.
struct WatchedKind {
  std::string apiVersion;
  std::string resource;
  std::vector<std::string> fields;  // JSON pointers

  std::string key() const { return resource + "." + apiVersion.substr(0, apiVersion.find('/')); }
};

struct ReplicatedVolume {
  int copiesWanted = 0;
  std::vector<std::string> healthyOn;  // the node of each copy that is up to date
  Names dataOn;                        // those nodes, and the ones whose copy has failed
};

// Storage that keeps each volume's copies on the nodes' own disks.
struct Store {
  std::string name;
  std::string driver;               // CSI
  Table<ReplicatedVolume> volumes;  // by handle
  std::string whyCopiesStay;        // empty if it moves them off a cordoned node by itself
  std::string howToMoveCopies;      // whole sentences
  bool holdsLastCopy =
      false;  // its budget keeps the node that has a volume's last copy, whatever the user accepts
};

// For a pod whose spec would be misread.
enum class Role {
  servesItsNode,  // it never ends, goes last, and is not replaced elsewhere
  isRestarted,    // it never ends, and its operator starts another
  mayPause,       // it has one replica by design, and nothing fails while that restarts
};

// Each part is optional. `labels` are a pod's, and a part answers with nothing for a pod that is not its own.
struct AddOn {
  // Adds what it means for traffic, if it is installed.
  void (*route)(const Snapshot&, Routing&) = nullptr;
  std::optional<Role> (*roleOf)(const Pod&) = nullptr;
  // Whether the folder holds data that nothing else looks after.
  std::optional<bool> (*keepsData)(const Labels& labels, const Folder&, bool hasClaims) = nullptr;
  // The name of its own kind of budget that covers the pod.
  std::string (*budgetOf)(const Labels& labels, const Labels& annotations) = nullptr;
  // Whether it takes a dry run of an eviction for a real one.
  bool (*countsDryRuns)(const Webhook&) = nullptr;
  // In place of a finding's general advice.
  std::string (*adviceOn)(const Labels& labels, FindingCode) = nullptr;

  // For a store. Its kinds are read only where it is installed.
  bool (*isInstalled)(const Snapshot&) = nullptr;
  std::vector<WatchedKind> kinds;
  Store (*store)(const Snapshot&) = nullptr;
};

AddOn argoCd();
AddOn awsBalancers();
AddOn calico();
AddOn cilium();
AddOn cloudNativePg();
AddOn exoscaleBalancers();
AddOn flux();
AddOn grafana();
AddOn ingressNginx();
AddOn kruise();
AddOn longhorn();
AddOn openShiftRouter();
AddOn rolloutOperator();
AddOn rook();

const std::vector<AddOn>& all();

// These ask every add-on.
void route(const Snapshot& snapshot, Routing& routing);
std::optional<Role> roleOf(const Pod& pod);
std::optional<bool> keepsData(const Labels& labels, const Folder& folder, bool hasClaims);
std::string budgetOf(const Labels& labels, const Labels& annotations);
bool countsDryRuns(const Webhook& webhook);
std::string adviceOn(const Labels& labels, FindingCode code);
std::vector<Store> storesIn(const Snapshot& snapshot);

// For the add-ons: a controller whose pods have this label. Null if there is none.
const Controller* controllerWith(const Snapshot& snapshot, const char* key, const char* value);

}  // namespace snp::addons
