#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simulator/simulation.h"

namespace snp::sim {

// A cluster, a change and its mishaps, all made from one seed.
class Story {
 public:
  Story(uint64_t seed, bool tracing);

  // On a cloud that can roll only across pools.
  Story&& withFixedTemplates() &&;

  // Plays it to the end, and returns the promises that were broken.
  std::vector<std::string> play() &&;
  // The same for a change that people steer.
  std::vector<std::string> playSteered() &&;
  // The same for one that is held for long, while the world moves.
  std::vector<std::string> playOverManyRuns() &&;
  // The same, but returns every write with its time.
  std::vector<std::string> writes(bool tellsWhatChanged) &&;

 private:
  // story_setting.cpp: what there is, and what can go wrong with a run.
  void chooseSetting();
  bool create();
  App ordinaryApp(const std::string& name);
  void constrain(App& app);
  void populate();
  PoolSpec changed(const char* type);
  Mishaps mishaps();
  // Nothing that gives a run a reason to fail.
  Mishaps calm();
  void addLags(Mishaps& mishaps);

  // story.cpp: a change that is interrupted and then finished, undone or changed again.
  void change();
  void changeToBadMachines();
  void destroy();
  void letClusterLive();
  void failProbes();
  Result<> upCalmly(const PoolSpec& spec);
  void finishWith(const PoolSpec& spec);
  bool followAdviceOnBudgets(const Error& error);
  bool followAdviceOnDeadMachines(const Error& error);
  bool firstMachinesRemain() const;
  bool expect(const Result<>& result, const char* what);

  // story_hazards.cpp: what happens around a run, and could make it remove the wrong machine.
  void meetHazard();
  void suspendWhileRemovalWaits();
  void growWhileRemovalWaits();
  void useAnotherClustersKubeconfig();
  void changeTwoPoolsAtOnce();
  void killNewMachineInSoak();
  void keepDataOnOldNode();
  void keepFilesOnNodes();
  void deleteSecret();
  void destroyWithoutConsent();
  void keepScaling();
  void wipeLabels();
  void scaleForEver(App& app, bool redeploys);
  // Makes the first pool that machines are to be removed from busy, and runs the task.
  void whenRemovalBegins(Duration busyFor, const std::function<void(Pool&)>& task);

  // story_steering.cpp: steps, checks, holds and requests.
  void chooseSteering();
  void abortMidway(const PoolSpec& wanted);
  void holdAndGoOn(const PoolSpec& wanted);
  void expectHeld(const PoolSpec& wanted);
  void requestWhileRunning(Request request);

  // story_holds.cpp: what happens between the runs of one change.
  struct Wait;
  bool reachHold(Wait& wait);
  void letWorldMove(Wait& wait);
  void touchPools(Wait& wait);
  void editProgram(Wait& wait);
  void expectWordStands(Wait& wait);
  void endHold(Wait& wait);
  void goOnFromHold(Wait& wait);
  void goBackFromHold(Wait& wait);
  void finishInShortRuns(const PoolSpec& wanted);
  void keepPoolAt(int machines);

  Simulation sim_;
  World& world_;
  Dice& dice_;
  bool slowApi_;
  bool fixedTemplates_ = false;
  bool lagging_ = false;  // calls hang, controllers fall behind, and the API server restarts
  PoolSpec old_;
  Names firstMachines_;
  int largest_ = 0;
  int foreignNodes_ = 0;
  bool twoLineages_ = false;
  bool bound_ = false;
  bool cordons_ = false;
  bool repels_ = false;
  bool scaling_ = false;
  bool requestSent_ = false;
};

}  // namespace snp::sim
