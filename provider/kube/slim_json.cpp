#include "kube/slim_json.h"

#include <rapidjson/reader.h>

#include <nlohmann/json.hpp>
#include <vector>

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
  return key != "name" && key != "resources" && key != "ports" && key != "restartPolicy" &&
         key != "lifecycle" && key != "volumeMounts" && key != "readinessProbe" && key != "startupProbe";
}

// RapidJSON reads a large list several times as fast as nlohmann's parser.
// The names of its public functions are RapidJSON's.
// NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)
class SlimBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, SlimBuilder> {
 public:
  SlimBuilder(Json& root, const ItemHandler& onItem) : root_(root), onItem_(onItem), slot_(&root) {}

  bool Null() { return put(nullptr); }
  bool Bool(bool value) { return put(value); }
  bool Int(int value) { return put(value); }
  bool Uint(unsigned value) { return put(value); }
  bool Int64(int64_t value) { return put(value); }
  bool Uint64(uint64_t value) { return put(value); }
  bool Double(double value) { return put(value); }
  bool String(const char* text, size_t length, bool /*copy*/) { return put(std::string_view(text, length)); }
  bool StartObject() { return open(Json::value_t::object); }
  bool StartArray() { return open(Json::value_t::array); }
  bool EndObject(size_t /*members*/) { return close(); }
  bool EndArray(size_t /*items*/) { return close(); }

  bool Key(const char* text, size_t length, bool /*copy*/) {
    if (skippedDepth_ > 0) return true;
    slot_ = nullptr;
    slotName_ = {text, length};
    if (!isBulky(open_.back().name, slotName_))
      slot_ = &open_.back().value->get_ref<Json::object_t&>()[std::string(slotName_)];
    return true;
  }
  // NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

  bool holdsTooMany() const { return heldValues_ > maxJsonValues; }

 private:
  struct Level {
    Json* value;
    std::string_view name;  // an array's items go by the array's
  };

  // Null while the value is skipped.
  Json* nextSlot() {
    if (skippedDepth_ > 0) return nullptr;
    ++heldValues_;
    if (open_.empty() || !open_.back().value->is_array()) return slot_;
    slotName_ = open_.back().name;
    return &open_.back().value->emplace_back();
  }

  template <class T>
  bool put(const T& value) {
    if (Json* slot = nextSlot()) {
      *slot = value;
      handOverItem();
    }
    return !holdsTooMany();
  }

  bool open(Json::value_t type) {
    if (Json* slot = nextSlot()) {
      *slot = Json(type);
      open_.push_back({slot, slotName_});
      if (open_.size() == 2) heldBeforeItems_ = heldValues_;
    } else {
      ++skippedDepth_;
    }
    return !holdsTooMany() && open_.size() + skippedDepth_ <= static_cast<size_t>(maxJsonDepth);
  }

  bool close() {
    if (skippedDepth_ > 0) {
      --skippedDepth_;
    } else {
      open_.pop_back();
      handOverItem();
    }
    return true;
  }

  // After each whole value.
  void handOverItem() {
    const bool isItem = open_.size() == 2 && open_.back().name == "items" && open_.back().value->is_array();
    if (!isItem || !onItem_) return;
    Json& items = *open_.back().value;
    onItem_(root_, items.back());
    items.clear();
    heldValues_ = heldBeforeItems_;
  }

  const Json& root_;
  const ItemHandler& onItem_;
  std::vector<Level> open_;
  Json* slot_;
  std::string_view slotName_;  // in the text, which is decoded in place
  size_t skippedDepth_ = 0;
  int heldValues_ = 0;
  int heldBeforeItems_ = 0;
};

}  // namespace

Result<Json> parseSlim(std::string text, const ItemHandler& onItem) {
  Json root;
  SlimBuilder builder(root, onItem);
  rapidjson::InsituStringStream stream(text.data());
  const bool parsed = !rapidjson::Reader().Parse<rapidjson::kParseInsituFlag>(stream, builder).IsError();
  if (parsed && stream.Tell() == text.size()) return root;
  if (builder.holdsTooMany())
    return fail(ErrorKind::unavailable, "JSON of more than {} values", maxJsonValues);
  return fail(ErrorKind::unavailable, "the reply is not JSON, or is nested more than {} deep", maxJsonDepth);
}

}  // namespace snp
