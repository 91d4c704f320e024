#pragma once

#include <string>

#include "rollout/record/timeline.h"

namespace snp::cli {

// Rows of HTML on one time axis: a name, a drawing and a figure.
class Charts {
 public:
  explicit Charts(Duration length);

  std::string axis() const;
  std::string phase(const std::string& name, Duration from, Duration to) const;
  std::string node(const Track& track) const;
  std::string workload(const Track& track) const;
  static std::string nodeLegend();

 private:
  double percent(Duration at) const;
  std::string bar(const char* style, const std::string& label, Duration from, Duration to) const;

  Duration length_;
};

}  // namespace snp::cli
