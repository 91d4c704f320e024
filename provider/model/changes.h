#pragma once

#include <string>
#include <type_traits>

#include "model/snapshot.h"

namespace snp {

// What has changed in a snapshot: the keys of the objects that were added, replaced or deleted. Whoever keeps
// pointers into the snapshot must renew those to these objects before it uses them.
struct Changes {
  bool everything = false;  // the rest then says nothing
  Names nodes;
  Names pods;
  Names controllers;
  Names budgets;
  Names endpoints;       // the keys of the Services whose slices have changed
  Names namespaces;      // whose labels or Services have changed
  bool storage = false;  // a claim or a volume
  bool limits = false;   // a quota, or a node's limit on attached volumes

  // `table` says which kind of object the key belongs to.
  template <class T>
  void note(Table<T> Snapshot::* /*table*/, const std::string& key) {
    constexpr bool isReadAtEachStep =
        std::is_same_v<T, Lease> || std::is_same_v<T, VolumeAttachment> || std::is_same_v<T, CustomObject>;
    if (everything) return;
    if constexpr (std::is_same_v<T, Node>) {
      nodes.insert(key);
    } else if constexpr (std::is_same_v<T, Pod>) {
      pods.insert(key);
    } else if constexpr (std::is_same_v<T, Controller>) {
      controllers.insert(key);
    } else if constexpr (std::is_same_v<T, Budget>) {
      budgets.insert(key);
    } else if constexpr (std::is_same_v<T, EndpointSlice>) {
      endpoints.insert(key.substr(0, key.rfind('/')));
    } else if constexpr (std::is_same_v<T, Service> || std::is_same_v<T, Labels>) {
      namespaces.insert(key.substr(0, key.find('/')));
    } else if constexpr (std::is_same_v<T, Claim> || std::is_same_v<T, Volume>) {
      storage = true;
    } else if constexpr (std::is_same_v<T, Quota> || std::is_same_v<T, Resources>) {
      limits = true;
    } else if constexpr (!isReadAtEachStep) {
      everything = true;
    }
  }

  bool includeNodes() const { return everything || !nodes.empty(); }
};

}  // namespace snp
