#include "net/json_view.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "net/json_node.h"

namespace snp {

JsonView JsonView::of(const JsonNode& node) {
  JsonView view(node.value);
  if (node.type != JsonNode::Type::scalar) view.container_ = &node;
  return view;
}

template <class Visit>
void JsonView::forEachMember(const Visit& visit) const {
  if (!isObject()) return;
  if (container_ == nullptr) {
    for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) visit(key, JsonView(value));
    return;
  }
  for (const JsonNode* member = container_->first(); member != container_->next(); member = member->next())
    visit(member->key, of(*member));
}

JsonView JsonView::operator[](std::string_view key) const {
  if (!isObject()) return {};
  if (container_ == nullptr) {
    const auto& members = value_->get_ref<const Json::object_t&>();
    const auto found = members.find(key);
    return found == members.end() ? JsonView() : JsonView(found->second);
  }
  for (const JsonNode* member = container_->first(); member != container_->next(); member = member->next()) {
    if (member->key == key) return of(*member);
  }
  return {};
}

JsonView JsonView::at(const std::string& pointer) const {
  const Json::json_pointer path(pointer);
  const Json& whole = json();
  return whole.contains(path) ? JsonView(whole.at(path)) : JsonView();
}

const Json& JsonView::json() const {
  static const Json null;
  if (container_ != nullptr && !value_->is_structured()) {
    Json& whole = container_->value = isObject() ? Json::object() : Json::array();
    forEachMember([&](std::string_view key, JsonView value) { whole[key] = value.json(); });
    for (const auto item : items()) whole.push_back(item.json());
  }
  return value_ != nullptr ? *value_ : null;
}

bool JsonView::isScalar() const {
  return container_ == nullptr && present() && value_->is_primitive();
}

bool JsonView::present() const {
  return container_ != nullptr || (value_ != nullptr && !value_->is_null());
}

bool JsonView::isObject() const {
  return container_ != nullptr ? container_->type == JsonNode::Type::object
                               : present() && value_->is_object();
}

bool JsonView::isArray() const {
  return container_ != nullptr ? container_->type == JsonNode::Type::array : present() && value_->is_array();
}

const std::string& JsonView::text() const {
  static const std::string none;
  return isScalar() && value_->is_string() ? value_->get_ref<const std::string&>() : none;
}

std::string JsonView::scalar() const {
  return isScalar() && !value_->is_string() ? dump() : text();
}

bool JsonView::flag(bool fallback) const {
  return isScalar() && value_->is_boolean() ? value_->get<bool>() : fallback;
}

std::optional<int64_t> JsonView::wholeNumber() const {
  if (!isScalar() || !value_->is_number()) return std::nullopt;
  constexpr double largest = 9e18;
  const auto number = value_->get<double>();
  if (number != std::floor(number) || std::abs(number) > largest) return std::nullopt;
  return value_->get<int64_t>();
}

int64_t JsonView::integer(int64_t fallback) const {
  return wholeNumber().value_or(fallback);
}

int JsonView::count(int fallback) const {
  using Limits = std::numeric_limits<int>;
  return static_cast<int>(std::clamp<int64_t>(integer(fallback), Limits::min(), Limits::max()));
}

std::optional<WallTime> JsonView::time() const {
  return text().empty() ? std::nullopt : parseTime(text());
}

std::vector<JsonView> JsonView::items() const {
  if (!isArray()) return {};
  if (container_ == nullptr) {
    const auto& elements = value_->get_ref<const Json::array_t&>();
    return {elements.begin(), elements.end()};
  }
  std::vector<JsonView> all;
  for (const JsonNode* item = container_->first(); item != container_->next(); item = item->next())
    all.push_back(of(*item));
  return all;
}

std::vector<std::string> JsonView::texts() const {
  std::vector<std::string> all;
  for (const auto item : items()) {
    if (item.isScalar()) all.push_back(item.scalar());
  }
  return all;
}

std::map<std::string, std::string, std::less<>> JsonView::textMap(bool (*keep)(std::string_view)) const {
  std::map<std::string, std::string, std::less<>> all;
  forEachMember([&](std::string_view key, JsonView value) {
    if (value.isScalar() && (keep == nullptr || keep(key))) all.emplace_hint(all.end(), key, value.scalar());
  });
  return all;
}

std::vector<std::string> JsonView::keys() const {
  std::vector<std::string> all;
  forEachMember([&](std::string_view key, JsonView /*value*/) { all.emplace_back(key); });
  return all;
}

JsonView JsonView::itemWith(std::string_view key, std::string_view value) const {
  for (const auto item : items()) {
    if (item[key].scalar() == value) return item;
  }
  return {};
}

std::string JsonView::dump() const {
  return present() ? json().dump(-1, ' ', false, Json::error_handler_t::replace) : "null";
}

}  // namespace snp
