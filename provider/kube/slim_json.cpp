#include "kube/slim_json.h"

#include <rapidjson/reader.h>

#include <utility>

namespace snp {
namespace {

bool isBulky(std::string_view parent, std::string_view key) {
  if (parent == "metadata") return key == "managedFields";
  if (parent == "annotations") return key == "kubectl.kubernetes.io/last-applied-configuration";
  if (parent == "status") return key == "images";
  if (parent == "readinessProbe" || parent == "startupProbe") return true;
  if (parent == "endpoints") return key != "conditions" && key != "targetRef";
  if (parent == "volumes") return key == "projected";
  if (parent == "containerStatuses")
    return key != "name" && key != "restartCount" && key != "state" && key != "lastState";
  if (parent != "containers" && parent != "initContainers") return false;
  return key != "name" && key != "image" && key != "resources" && key != "ports" && key != "restartPolicy" &&
         key != "lifecycle" && key != "volumeMounts" && key != "readinessProbe" && key != "startupProbe";
}

// RapidJSON reads a large list several times as fast as nlohmann's parser.
// The names of its public functions are RapidJSON's.
// NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)
class SlimBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, SlimBuilder> {
 public:
  SlimBuilder(std::vector<JsonNode>& nodes, const ItemHandler& onItem) : nodes_(nodes), onItem_(onItem) {}

  bool Null() { return put(nullptr); }
  bool Bool(bool value) { return put(value); }
  bool Int(int value) { return put(value); }
  bool Uint(unsigned value) { return put(value); }
  bool Int64(int64_t value) { return put(value); }
  bool Uint64(uint64_t value) { return put(value); }
  bool Double(double value) { return put(value); }
  bool String(const char* text, size_t length, bool /*copy*/) { return put(std::string_view(text, length)); }
  bool StartObject() { return open(JsonNode::Type::object); }
  bool StartArray() { return open(JsonNode::Type::array); }
  bool EndObject(size_t /*members*/) { return close(); }
  bool EndArray(size_t /*items*/) { return close(); }

  bool Key(const char* text, size_t length, bool /*copy*/) {
    if (skippedDepth_ > 0) return true;
    key_ = {text, length};
    skipsValue_ = isBulky(nodes_[open_.back()].key, key_);
    return true;
  }
  // NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

  bool holdsTooMany() const { return used_ > maxJsonValues; }

 private:
  // Null while the value is skipped.
  JsonNode* addNode(JsonNode::Type type) {
    if (skippedDepth_ > 0 || std::exchange(skipsValue_, false)) return nullptr;
    if (used_ == nodes_.size()) nodes_.emplace_back();
    JsonNode& node = nodes_[used_++];
    // An array's items go by the array's key.
    const bool isItem = !open_.empty() && nodes_[open_.back()].type == JsonNode::Type::array;
    node.key = isItem ? nodes_[open_.back()].key : key_;
    node.type = type;
    node.span = 1;
    if (node.value.is_structured()) node.value = nullptr;
    return &node;
  }

  template <class T>
  static void assign(Json& slot, const T& value) {
    slot = value;
  }

  // The same place of the item before has mostly held a string too, whose memory serves again.
  static void assign(Json& slot, std::string_view text) {
    if (!slot.is_string()) slot = "";
    slot.get_ref<std::string&>() = text;
  }

  template <class T>
  bool put(const T& value) {
    if (JsonNode* node = addNode(JsonNode::Type::scalar)) {
      assign(node->value, value);
      handOverItem();
    }
    return !holdsTooMany();
  }

  bool open(JsonNode::Type type) {
    if (addNode(type) != nullptr) {
      open_.push_back(used_ - 1);
    } else {
      ++skippedDepth_;
    }
    return !holdsTooMany() && open_.size() + skippedDepth_ <= static_cast<size_t>(maxJsonDepth);
  }

  bool close() {
    if (skippedDepth_ > 0) {
      --skippedDepth_;
    } else {
      nodes_[open_.back()].span = used_ - open_.back();
      open_.pop_back();
      handOverItem();
    }
    return true;
  }

  // After each whole value.
  void handOverItem() {
    if (open_.size() != 2 || !onItem_) return;
    const size_t items = open_.back();
    if (nodes_[items].key != "items" || nodes_[items].type != JsonNode::Type::array) return;
    nodes_.front().span = items;
    onItem_(JsonView::of(nodes_.front()), JsonView::of(nodes_[items + 1]));
    used_ = items + 1;
  }

  std::vector<JsonNode>& nodes_;
  const ItemHandler& onItem_;
  size_t used_ = 0;           // of the nodes. The rest are left from an earlier item
  std::vector<size_t> open_;  // the objects and arrays that have not ended
  std::string_view key_;      // of the next value; it is in the text, which is decoded in place
  bool skipsValue_ = false;
  size_t skippedDepth_ = 0;
};

}  // namespace

Result<SlimJson> parseSlim(std::string text, const ItemHandler& onItem) {
  SlimJson document{std::make_unique<std::string>(std::move(text))};
  SlimBuilder builder(document.nodes, onItem);
  rapidjson::InsituStringStream stream(document.text->data());
  const bool parsed = !rapidjson::Reader().Parse<rapidjson::kParseInsituFlag>(stream, builder).IsError();
  if (parsed && stream.Tell() == document.text->size()) return document;
  if (builder.holdsTooMany())
    return fail(ErrorKind::unavailable, "JSON of more than {} values", maxJsonValues);
  return fail(ErrorKind::unavailable, "the reply is not JSON, or is nested more than {} deep", maxJsonDepth);
}

}  // namespace snp
