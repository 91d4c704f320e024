#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "net/json.h"
#include "net/json_node.h"

namespace snp {

// `list` has the fields that came before its items.
using ItemHandler = std::function<void(JsonView list, JsonView item)>;

struct SlimJson {
  std::unique_ptr<std::string> text;  // the nodes' keys point into it
  std::vector<JsonNode> nodes;

  JsonView view() const { return JsonView::of(nodes.front()); }
};

// Leaves out managedFields and the other bulky parts that nothing here reads, without building them.
// So an object that was read this way must be changed with a patch, never put back whole.
// With `onItem`, a list's items are handed over one by one, and are not kept.
Result<SlimJson> parseSlim(std::string text, const ItemHandler& onItem = {});

}  // namespace snp
