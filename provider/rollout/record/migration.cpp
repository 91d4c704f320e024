#include "rollout/record/migration.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace snp {
namespace {

bool hasPhase(const RunEntry& run, std::string_view start) {
  return std::ranges::any_of(run.phases,
                             [&](const PhaseStart& phase) { return phase.name.starts_with(start); });
}

// Only a run's last phase and its message tell what it had asked of the cloud.
void noteDeletion(const Record& record, Change& change) {
  const auto run = std::find_if(record.history.rbegin(), record.history.rend(),
                                [](const RunEntry& entry) { return !entry.phases.empty(); });
  if (run == record.history.rend() || !run->phases.back().name.starts_with("Deleting pool")) return;
  std::string poolId = record.poolId;
  for (const auto& [id, marks] : record.pools) {
    if (id != record.poolId && hasPhase(*run, "Moving pods back")) poolId = id;
  }
  if (!run->endedAt) {
    change.openDeletion = {poolId, run->phases.back().at};
  } else if (!run->marksRemovals || run->message.find("has been asked to remove") != std::string::npos) {
    change.poolsGoing = {poolId};
  }
}

}  // namespace

bool release01WasRemoving(const Record& record) {
  for (auto run = record.history.rbegin(); run != record.history.rend(); ++run) {
    if (run->phases.empty()) continue;
    const std::string& phase = run->phases.back().name;
    const bool open = !run->endedAt || run->outcome == "Stopped";
    return !run->marksRemovals && open && (phase.starts_with("Deleting") || phase.starts_with("Removing"));
  }
  return false;
}

void migrateFromFormat1(JsonView stored, Record& record) {
  for (RunEntry& run : record.history) {
    for (PhaseStart& phase : run.phases) phase.beginsStep = phase.name.starts_with("Step ");
  }
  if (!isUnfinished(record)) return;
  const JsonView steering = stored["steering"];
  // These fields have kept their names.
  Change change = Change::of(steering);
  change.target = {steering["change"].text()};
  change.decidedAt =
      record.log.startedAt != WallTime() ? record.log.startedAt : record.history.back().startedAt;
  change.state = isHeld(record) ? ChangeState::held : ChangeState::moving;
  change.paused = change.heldBy == HeldBy::pause || stored["history"].items().back()["paused"].flag();
  change.announced = !record.pools.empty();
  noteDeletion(record, change);
  record.change = std::move(change);
  record.log.receipt.takeOver(record.change->decidedAt, steering["extraMachines"].count());
}

}  // namespace snp
