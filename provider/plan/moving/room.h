#pragma once

#include <memory>
#include <vector>

#include "plan/moving/workload_status.h"
#include "plan/scheduling/fit.h"

namespace snp {

// The room on the nodes that stay, less what the moves under way will take. It lasts for one step.
class Room {
 public:
  Room(const DrainView& view, const std::vector<WorkloadStatus>& statuses);

  // Where the pod's replacement would go while the pod still stands, and once it has gone.
  Fit beside(const Pod& pod);
  Fit instead(const Pod& pod);
  // The quota that would refuse one more such pod, or null.
  const Quota* quotaAgainst(const Pod& pod) const;
  // Whether a replacement that finds no room would throw other pods out.
  bool wouldPreempt(const Pod& pod) const;
  // Whether pods of low priority, if they went first, could leave no room for those of a higher one.
  bool isTight() const;

  void reserve(const Pod& pod, const Fit& fit);

 private:
  FitModel& model();

  const DrainView& view_;
  const std::vector<WorkloadStatus>& statuses_;
  Names closed_;
  Table<int> owedPods_;  // by namespace: replacements that have been asked for, but do not exist yet
  std::unique_ptr<FitModel> model_;
};

}  // namespace snp
