// What the mover decides, for one state of the cluster in each row.
#include <doctest/doctest.h>

#include "base/text.h"
#include "moving.h"

namespace snp {
namespace {

struct Row {
  const char* name;
  void (*arrange)(Moving&);
  const char* actions;
  const char* firstWait = "";  // a part of its text; empty if there is to be no wait
};

std::string textOf(const Action& action) {
  if (const auto* detach = std::get_if<Detach>(&action)) return "detach " + detach->patch.pod.name;
  if (const auto* reattach = std::get_if<Reattach>(&action)) return "reattach " + reattach->patch.pod.name;
  if (const auto* evict = std::get_if<Evict>(&action))
    return (evict->pastBudget ? "delete " : "evict ") + evict->pod.name;
  if (const auto* withdraw = std::get_if<Withdraw>(&action)) return "withdraw " + withdraw->eviction.pod.name;
  return std::holds_alternative<Placeholder>(action) ? "placeholder" : "other";
}

std::string actionsOf(const Step& step) {
  std::vector<std::string> texts;
  for (const Action& action : step.actions) texts.push_back(textOf(action));
  return join(texts, ", ");
}

void check(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    INFO(std::string(row.name));
    Moving moving;
    row.arrange(moving);
    const Step step = moving.next();
    CHECK(actionsOf(step) == std::string(row.actions));
    const std::string waitText = step.waits.empty() ? "" : step.waits.front().text;
    INFO(waitText);
    CHECK(waitText.empty() == std::string(row.firstWait).empty());
    CHECK(waitText.find(row.firstWait) != std::string::npos);
    CHECK_MESSAGE(actionsOf(moving.next(0s)) == std::string(row.actions), "deciding must change nothing");
  }
}

Pod& pod(Moving& moving, const std::string& name) {
  return moving.snapshot.pods.at("shop/" + name);
}

// web-0 is detached on the old node, and web-1 is its replacement.
Controller& midSurge(Moving& moving) {
  Controller& web = build::deployment(moving.snapshot, "web", {"old", "new"});
  web.replicas = 1;
  build::detach(pod(moving, "web-0"));
  return web;
}

Controller& inCanary(Moving& moving) {
  Controller& web = build::rollout(moving.snapshot, "web", {"old", "old"});
  web.updating = web.inCanary = true;
  return web;
}

// Its status allows one eviction.
Budget& budgetOver(Moving& moving, const std::string& name) {
  Budget& budget = build::budget(moving.snapshot, name);
  budget.resourceVersion = "7";
  budget.maxUnavailable = {2};
  return budget;
}

TEST_CASE("a Deployment surges") {
  check({
      {"a lone replica is detached, not evicted",
       [](Moving& m) { build::deployment(m.snapshot, "web", {"old"}); }, "detach web-0"},
      {"one pod goes first, until the server has allowed its move",
       [](Moving& m) {
         build::deployment(m.snapshot, "web", {"old", "old"}).maxSurge = {2};
       },
       "detach web-1"},
      {"maxSurge bounds the pods that move at once",
       [](Moving& m) {
         build::deployment(m.snapshot, "web", {"old", "old", "old"}).maxSurge = {2};
         m.markRehearsed("web");
       },
       "detach web-2, detach web-1"},
      {"a pod on a node that stays is left alone",
       [](Moving& m) { build::deployment(m.snapshot, "web", {"new"}); }, ""},
      {"the old pod stays while its replacement is unready",
       [](Moving& m) {
         midSurge(m);
         pod(m, "web-1").ready = false;
       },
       "", "shop/web-1"},
      {"the old pod stays until its replacement has settled",
       [](Moving& m) {
         m.settings.settle = 5s;
         midSurge(m);
       },
       "", "shop/web-1"},
      {"the old pod goes once its replacement is ready", [](Moving& m) { midSurge(m); }, "evict web-0"},
      {"a scaling that leaves the replacement in place does not undo the surge",
       [](Moving& m) {
         Controller& web = midSurge(m);
         web.observedGeneration = ++web.generation;
         pod(m, "web-0").annotations[keys::detached] =
             Detachment{"run", "uid-web", "uid-web-h1", "h1", 0, 1}.text();
       },
       "evict web-0"},
      {"an edit that may be a mere scaling is left to the controller first",
       [](Moving& m) {
         ++midSurge(m).generation;
         pod(m, "web-0").annotations[keys::detached] =
             Detachment{"run", "uid-web", "uid-web-h1", "h1", 0, 1}.text();
       },
       ""},
      {"an update gives the pod back",
       [](Moving& m) {
         Controller& web = midSurge(m);
         web.observedGeneration = ++web.generation;
         web.updating = true;
         pod(m, "web-0").annotations[keys::detached] =
             Detachment{"run", "uid-web", "uid-web-h1", "h1", 0, 1}.text();
       },
       "reattach web-0"},
      {"a detached pod on a node that stays is given back",
       [](Moving& m) {
         build::deployment(m.snapshot, "web", {"new", "old"});
         build::detach(pod(m, "web-0"));
       },
       "reattach web-0"},
      {"nothing moves during an update",
       [](Moving& m) { build::deployment(m.snapshot, "web", {"old"}).updating = true; }, "",
       "the update of Deployment shop/web"},
      {"nothing moves before the controller has seen an edit",
       [](Moving& m) { ++build::deployment(m.snapshot, "web", {"old"}).generation; }, "",
       "the update of Deployment shop/web"},
      {"nothing moves while the ReplicaSet is about to delete a surplus",
       [](Moving& m) {
         build::deployment(m.snapshot, "web", {"old", "old"}).replicas = 1;
       },
       ""},
      {"a spent quota is waited for at first",
       [](Moving& m) {
         build::deployment(m.snapshot, "web", {"old", "new"});
         m.snapshot.quotas["shop/few"] = {
             .ns = "shop", .name = "few", .hard = {{"pods", 2}}, .used = {{"pods", 2}}};
       },
       "", "quota shop/few has no room"},
  });
}

TEST_CASE("a StatefulSet loses one pod at a time") {
  check({
      {"the highest ordinal goes first",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "db", {"old", "old", "old"});
       },
       "evict db-2"},
      {"none goes while another stops",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "db", {"old", "old"});
         pod(m, "db-1").deletedAt = WallTime(2h);
       },
       "", "shop/db-1 to stop"},
      {"none goes while an earlier ordinal would keep it from starting again",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "db", {"new", "new", "old"}).ordered = true;
         pod(m, "db-0").ready = false;
       },
       "", "shop/db-0 to be Ready"},
      {"none goes if no node has room for it",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "db", {"old", "new"}, build::requesting(3000));
       },
       "", "a node with room for shop/db-0"},
      {"none goes at once if its budget allows none",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "db", {"old", "new"});
         budgetOver(m, "db").disruptionsAllowed = 0;
       },
       ""},
      {"only one workload goes until a pod has come up on a new node",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "big", {"old", "old", "old"});
         build::statefulSet(m.snapshot, "small", {"old", "old"});
       },
       "evict big-2"},
      {"workloads go side by side after that",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "big", {"old", "old", "new"});
         build::statefulSet(m.snapshot, "small", {"old", "old"});
       },
       "evict big-1, evict small-1"},
      {"one budget over two workloads is asked once in a step",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "big", {"old", "old", "new"});
         build::statefulSet(m.snapshot, "small", {"old", "old"});
         budgetOver(m, "all").selector = Selector{};
       },
       "evict big-1", "the other pods of budget shop/all"},
      {"two workloads behind one Service lose one pod between them",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "big", {"old", "new"});
         build::statefulSet(m.snapshot, "small", {"old"});
         for (auto& [key, member] : m.snapshot.pods) member.labels.edit()["tier"] = "db";
         build::service(m.snapshot, "db").selector = {{"tier", "db"}};
       },
       "withdraw big-0", "the other pods of Service shop/db"},
  });
}

TEST_CASE("an Argo Rollout surges only where no traffic goes by its hash") {
  check({
      {"at rest it surges", [](Moving& m) { build::rollout(m.snapshot, "web", {"old"}); }, "detach web-0"},
      {"it is evicted if a Service selects on its hash",
       [](Moving& m) {
         build::rollout(m.snapshot, "web", {"old", "old"});
         build::service(m.snapshot, "web").selector["rollouts-pod-template-hash"] = "h1";
       },
       "withdraw web-1"},
      {"it is evicted if it routes by its hash, whatever an override says",
       [](Moving& m) {
         build::rollout(m.snapshot, "web", {"old", "old"}).routesByHash = "its trafficRouting";
         m.settings.overrides = {{.workload = "web", .move = Move::surge}};
       },
       "evict web-1"},
      {"it is evicted as a ReplicaSet if the role may not see it",
       [](Moving& m) {
         build::rollout(m.snapshot, "web", {"old", "old"});
         m.snapshot.controllers.erase("uid-web");
       },
       "evict web-1"},
      {"no ready pod moves in a canary, even a stalled one", [](Moving& m) { inCanary(m).stalled = true; },
       "", "the canary of Rollout shop/web to end"},
      {"a pod that has long been unready goes in a canary",
       [](Moving& m) {
         inCanary(m);
         pod(m, "web-0").ready = false;
         pod(m, "web-0").unreadySince = WallTime(0s);
       },
       "evict web-0", "the canary of Rollout shop/web to end"},
      {"an override evicts in a canary",
       [](Moving& m) {
         inCanary(m);
         m.settings.overrides = {{.workload = "web", .move = Move::evict}};
       },
       "evict web-1"},
      {"a canary that begins during a surge gets the pod back",
       [](Moving& m) {
         inCanary(m);
         build::detach(pod(m, "web-0"));
       },
       "reattach web-0", "shop/web to start a replacement"},
  });
}

TEST_CASE("other pods") {
  check({
      {"a DaemonSet's pod stays", [](Moving& m) { build::daemonSet(m.snapshot, "agent", {"old"}); }, ""},
      {"a Job's pod is let finish", [](Moving& m) { build::job(m.snapshot, "report", {"old"}); }, "",
       "shop/report-0 to end"},
      {"a pod with no owner is not taken", [](Moving& m) { build::pod(m.snapshot, "debug", "old"); }, "",
       "to be able to move"},
      {"a pod that tolerates the cordon gets a placeholder first",
       [](Moving& m) {
         build::deployment(m.snapshot, "web", {"old"}, {.tolerations = {{.anyValue = true}}});
       },
       "placeholder"},
      {"forceDelete goes past the budget",
       [](Moving& m) {
         build::statefulSet(m.snapshot, "db", {"old", "new"});
         build::budget(m.snapshot, "db").maxUnavailable = {0};
         m.settings.overrides = {{.workload = "db", .move = Move::forceDelete}};
       },
       "delete db-0"},
  });
}

}  // namespace
}  // namespace snp
