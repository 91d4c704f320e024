#pragma once

#include <array>
#include <functional>
#include <map>

#include "kube/cluster.h"
#include "model/pool.h"
#include "model/snapshot.h"
#include "simulator/dice.h"

namespace snp::sim {

inline constexpr const char* servedLabel = "service";
inline constexpr const char* probeFails = "ContainersNotReady";
inline constexpr Duration tick = 500ms;

enum class AppKind { deployment, statefulSet, daemonSet, job };

// A workload as its author wrote it, and how its program behaves. Its pods have the label app=<name>.
struct App {
  std::string name;
  AppKind kind = AppKind::deployment;
  int replicas = 1;
  Amount maxSurge{1};
  bool recreate = false;
  bool ordered = false;
  bool hasVolume = false;
  std::optional<Amount> minAvailable;
  std::optional<Amount> maxUnavailable;
  bool served = false;      // a Service selects its pods, by the label `servedLabel`
  bool podTargets = false;  // and a balancer sends straight to them
  PodSpec spec;
  Duration startTime = 2s;
  Duration stopTime = 1s;
  Duration runTime = 20s;  // of a Job
  bool broken = false;     // no pod turns ready; of a StatefulSet, the last does not

  std::optional<Duration> crashesAfter;  // on any machine, each time that it has been ready this long
  bool labelsAreFixed = false;           // these two by a policy that is newer than its pods
  bool podsAreRefused = false;
  std::optional<Duration> secretDeletedAt;  // no pod that is made after this can start
  bool keptByFinalizer = false;             // that nothing removes
  bool mustEvict = false;                   // a preview has said that it cannot surge, so it may run short
  int revision = 1;
  int64_t generation = 1;
  std::optional<Duration> changedAt;

  std::string uid() const { return "uid-" + name; }
};

// What is wrong with the machines of an instance type of this name.
namespace flaw {
inline constexpr const char* neverJoins = "never-joins";
inline constexpr const char* neverReady = "never-ready";
inline constexpr const char* podsNeverStart = "pods-never-start";
inline constexpr const char* podsCrash = "pods-crash";
}  // namespace flaw

inline constexpr const char* typeField = "/instanceType";

// Its id is also its node's name.
struct Vm {
  std::string id;
  std::string poolId;  // empty: someone else's node
  MachineTemplate madeFrom;
  std::string triggersHash;
  Version version;
  Duration joinsAt = 0s;
  bool joined = false;
  std::optional<Duration> diedAt;  // it has stopped, but the cloud still lists it
  std::optional<Duration> removedAt;

  bool running() const { return !diedAt && !removedAt; }
  bool is(std::string_view type) const { return valueOf(madeFrom.fields, typeField) == type; }
};

// It leads to the Service of the app "ingress".
struct Balancer {
  std::string poolId;
  bool localTraffic = false;
  Names healthy;
};

// How promptly one of Kubernetes' controllers works.
struct Pace {
  Duration period = tick;
  Duration pausedUntil = 0s;

  bool runsAt(Duration now) const { return now >= pausedUntil && now % period == 0s; }
};

// A pod, as its Service's EndpointSlice lists it.
struct Listing {
  bool ready = false;
  bool isTarget = false;  // of a balancer that sends to pods
  std::optional<Duration> lastTargetAt;
};

// Each kind has a watch of its own, so events of different kinds overtake each other.
enum class Watch { nodes, leases, pods, controllers, budgets, attachments, slices };
inline constexpr size_t watchCount = 7;

struct WatchEvent {
  Duration at;
  int64_t version;
  std::string key;
  std::function<void(Snapshot&, Changes&)> apply;
};

// All that is true of the cluster and the cloud, and the time.
struct World {
  explicit World(uint64_t seed) : dice(seed) {}

  WallTime wallNow() const { return WallTime(1'800'000'000s) + now; }
  // Runs the controllers and whatever is on the agenda meanwhile.
  void advance(Duration duration);
  void after(Duration delay, std::function<void()> task) { agenda.emplace(now + delay, std::move(task)); }

  // Whoever changes `api` then says so: the object gets a new version, and the watches an event.
  void publishNode(const std::string& name);
  void publishPod(const std::string& key);
  void publishController(const std::string& uid);
  void publishBudget(const std::string& key);
  void publishLease(const std::string& name);
  void publishAttachment(const std::string& name);
  void publishSlice(const std::string& key);

  void beginToStop(Pod& pod);
  void erasePod(const std::string& key);
  std::vector<Pod*> podsOf(const App& app);
  // Null for a pod of ours.
  const App* appOf(const Pod& pod) const { return lookUp(apps, valueOf(pod.labels, "app")); }
  // Unlike its Ready condition, this knows whether the machine runs.
  bool answers(const Pod& pod) const {
    return pod.serving() && vms.at(pod.node).running() && !isWithdrawn(pod);
  }
  // It is unready, but its program goes on working, as a member of a database does.
  bool failsOnlyItsProbe(const Pod& pod) const {
    return pod.problem == probeFails && !pod.terminating() && vms.at(pod.node).running();
  }
  bool isWithdrawn(const Pod& pod) const { return withdrawnAt.contains(pod.uid); }
  bool serverIsDown() const { return now < serverDownUntil; }
  // Tells `onNews` of a write or a lasting line of a run.
  void announce(const std::string& news);
  std::vector<const Vm*> vmsOf(const std::string& poolId) const;

  template <class... Args>
  void trace(fmt::format_string<Args...> text, Args&&... args) const {
    if (tracing) {
      fmt::print("{:8.2f} {}\n", static_cast<double>(now.count()) / 1000,
                 fmt::format(text, std::forward<Args>(args)...));
    }
  }

  Dice dice;
  Duration now = 0s;
  bool tracing = false;
  bool tellsWhatChanged = true;                // if not, each step of a run must weigh the whole cluster
  std::vector<std::string>* writes = nullptr;  // gets each write, with its time
  std::multimap<Duration, std::function<void()>> agenda;
  int64_t lastId = 100;

  Table<App> apps;
  Snapshot api;
  Table<Document> documents;
  int64_t version = 0;
  std::array<std::vector<WatchEvent>, watchCount> events;
  std::function<void(const Pod&)> beforePodStops;

  Pace endpointController;
  Pace budgetController;
  Pace workloadControllers;
  Duration serverDownSince = 0s;
  Duration serverDownUntil = 0s;
  Duration proxiesWatchAgainAt = 0s;
  Table<Listing> listings;    // by pod uid
  Names proxied;              // the uids of the pods that kube-proxy sends requests to
  Duration balancerLag = 3s;  // of one that sends straight to pods
  Table<Duration> volumeAddedAt;
  Table<Duration> downUntil;        // by pod uid, after a crash
  Table<Duration> probeFailsUntil;  // by pod uid

  Version controlPlane{1, 33, 0};
  std::vector<Pool> pools;
  Table<Vm> vms;
  Table<Duration> busyUntil;  // by pool id: it takes no write before
  Duration cloudHangsUntil = 0s;
  Duration listsHangUntil = 0s;    // the replies to lists of pods
  Duration dryRunsHangUntil = 0s;  // of evictions
  Duration dryRunTime = 0s;        // likewise
  std::optional<Balancer> balancer;
  // A quarter of the Lease's duration. A quick one keeps most stories short.
  Duration heartbeatInterval = 2s;
  Duration evictionsRefusedUntil = 0s;
  Table<Duration> withdrawnAt;  // by pod uid, while a run's write keeps it out of its Service
  bool statusIsFixed = false;   // a policy refuses every write to a pod's status but its kubelet's
  std::function<Result<HttpResponse>(const HttpRequest&)> answerRequest;  // of a check or a hook

  // Each runs once, at the first news that holds its text.
  std::vector<std::pair<std::string, std::function<void()>>> onNews;
};

// For this long, a dead machine's Node and pods still read Ready.
inline constexpr Duration nodeGracePeriod = 45s;

}  // namespace snp::sim
