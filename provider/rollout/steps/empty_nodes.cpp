#include "rollout/steps/empty_nodes.h"

#include "base/text.h"
#include "plan/pools/waves.h"

namespace snp {
namespace {

// The scheduler avoids the nodes of later waves, and other pools' runs do not wait for their cordon.
Result<> markWave(Run& run, const Names& all, const Wave& wave) {
  return run.mark(all, [&](const Node& node, NodeMarks& marks) {
    marks.leaving = wave.nodes.contains(node.name);
    marks.outdated = !marks.leaving;
  });
}

void announce(Run& run, const Wave& wave, const Wave& last) {
  run.phase(fmt::format("Step {} of {}: emptying {} of {}", wave.step, last.step, wave.nodes.size(),
                        counted(std::ssize(last.nodes), "old node")),
            /*beginsStep=*/true);
}

Result<> emptyWave(Run& run, Drain drain, const DrainUpdate& update, const Wave& wave) {
  drain.lastBatch = false;
  Drainer drainer(run, std::move(drain), [&](Drain& updated, bool afresh) -> Result<> {
    SNP_TRY(update(updated, afresh));
    std::erase_if(updated.leaving, [&](const std::string& name) { return !wave.nodes.contains(name); });
    return {};
  });
  SNP_TRY(drainer.cordon());
  SNP_TRY(drainer.movePods());
  if (!wave.endsStep) return {};
  SNP_TRY(drainer.verify());
  SNP_TRY(run.steering().reach(Hold::afterFirstStep));
  run.steering().noteSoaked(false);
  run.journal().noteState(ChangeState::moving);
  run.journal().change().soakedNodes = static_cast<int>(wave.nodes.size());
  return {};
}

}  // namespace

Result<> emptyFirstSteps(Run& run, Drain drain, const DrainUpdate& update) {
  if (drain.goingBack || run.settings().steps.empty()) return {};
  SNP_TRY(update(drain, false));
  const Names all = drain.leaving;
  const Change& change = run.journal().change();
  const std::vector<Wave> waves =
      wavesOf(all, run.snapshot(), run.settings(), run.clock().wallNow(), change.emptiedBefore);
  for (const Wave& wave : waves) {
    // Short runs would spend all their time on a step that has soaked.
    if (run.settings().runFor && std::ssize(wave.nodes) <= change.soakedNodes && &wave != &waves.back())
      continue;
    SNP_TRY(run.awaitGoAhead());
    SNP_TRY(markWave(run, all, wave));
    if (waves.back().step > 1) announce(run, wave, waves.back());
    if (&wave != &waves.back()) SNP_TRY(emptyWave(run, drain, update, wave));
  }
  return {};
}

Result<> emptyNodes(Run& run, Drain drain, const DrainUpdate& update) {
  SNP_TRY(emptyFirstSteps(run, drain, update));
  Drainer drainer(run, std::move(drain), update);
  SNP_TRY(drainer.cordon());
  SNP_TRY(drainer.movePods());
  while (true) {
    SNP_TRY(drainer.verifyForRemoval());
    SNP_LET(report, drainer.verifyAfresh());
    if (report) return run.mayGoOn();
  }
}

}  // namespace snp
