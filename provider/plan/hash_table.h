#pragma once

#include <string>
#include <unordered_map>

namespace snp {

// For what a step looks up for each pod or workload. Unlike a Table it has no order, and a lookup costs the
// same in a cluster of any size.
template <class T>
using HashTable = std::unordered_map<std::string, T>;

// Null when the key is absent.
template <class T>
const T* lookUp(const HashTable<T>& table, const std::string& key) {
  const auto found = table.find(key);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace snp
