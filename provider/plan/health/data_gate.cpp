#include "plan/health/data_gate.h"

#include "model/offers.h"
#include "plan/removal/copies.h"

namespace snp {
namespace {

// The claim of a Job that has just ended is often deleted a moment later.
constexpr Duration patience = 30s;

}  // namespace

DataGate::DataGate(const Snapshot& snapshot, const RolloutSettings& settings)
    : settings_(settings), claimsGivenUp_(snp::claimsGivenUp(snapshot, settings)) {}

GateAnswer DataGate::check(const GateView& view) {
  const DataCheck dataCheck = checkFor(view.drain);
  const Findings losses = checkLocalData(view.snapshot, settings_, dataCheck);
  if (losses.empty()) {
    foundAt_.reset();
    auto copies = awaitCopies(view.snapshot, settings_, dataCheck);
    return copies ? GateAnswer::waitFor(std::move(*copies)) : GateAnswer{};
  }
  if (!foundAt_) foundAt_ = view.now;
  const Finding& first = losses.front();
  if (view.now - *foundAt_ >= patience)
    return GateAnswer::blocked(fmt::format("{}: {}. {}", first.subject, first.cause, adviceOf(first)));
  return GateAnswer::waitFor({fmt::format("the data of {} to leave the old nodes", first.subject),
                              adviceOf(first), view.now - *foundAt_, patience});
}

}  // namespace snp
