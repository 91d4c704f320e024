#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "model/pod.h"

namespace snp {

// Lets pods that are alike share the memory of their spec and labels. Safe to use from any thread.
class SpecPool {
 public:
  std::shared_ptr<const PodSpec> share(PodSpec spec);
  SharedLabels share(Labels labels);

 private:
  template <class T>
  class Known {
   public:
    std::shared_ptr<const T> share(T value, size_t hash);

   private:
    std::mutex mutex_;
    std::unordered_multimap<size_t, std::weak_ptr<const T>> byHash_;
    size_t sweepAt_ = 0;
  };

  Known<PodSpec> specs_;
  Known<Labels> labels_;
};

}  // namespace snp
