#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "model/pod.h"

namespace snp {

// Lets equal PodSpecs share their memory. Safe to use from any thread.
class SpecPool {
 public:
  std::shared_ptr<const PodSpec> share(PodSpec spec);

 private:
  std::mutex mutex_;
  std::unordered_multimap<size_t, std::weak_ptr<const PodSpec>> byHash_;
  size_t sweepAt_ = 0;
};

}  // namespace snp
