#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/snapshot.h"

namespace snp {

// Finds pods by selector without reading them all. It points to the pods. Labels are indexed per namespace
// and key, when a selector first asks for them.
class PodIndex {
 public:
  // Ids count up from 0.
  size_t add(const Pod& pod);
  const Pod& at(size_t id) const { return *pods_[id]; }
  std::vector<size_t> matching(std::string_view ns, const Selector& selector);
  std::vector<std::string> namespaces();

 private:
  using Ids = std::vector<size_t>;
  using ByValue = std::unordered_map<std::string_view, Ids>;
  struct Namespace {
    Ids all;
    Table<ByValue> byKey;
  };

  void catchUp();
  void file(size_t id, std::string_view key, ByValue& byValue) const;
  const ByValue& valuesOf(Namespace& space, const std::string& key) const;

  std::vector<const Pod*> pods_;
  size_t filed_ = 0;
  Table<Namespace> namespaces_;
};

}  // namespace snp
