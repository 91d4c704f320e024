#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "net/json.h"

namespace snp {

// `list` has the fields that came before its items.
using ItemHandler = std::function<void(JsonView list, JsonView item)>;

// Leaves out managedFields and the other bulky parts that nothing here reads, without building them.
// So an object that was read this way must be changed with a patch, never put back whole.
// With `onItem`, a list's items are handed over one by one, and are not kept.
Result<Json> parseSlim(std::string text, const ItemHandler& onItem = {});

}  // namespace snp
