#include "kube/json_view.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

namespace snp {

using nlohmann::json;

JsonView JsonView::operator[](std::string_view key) const {
  if (!isObject()) return {};
  const auto& members = value_->get_ref<const json::object_t&>();
  const auto found = members.find(key);
  return found == members.end() ? JsonView() : JsonView(found->second);
}

bool JsonView::present() const {
  return value_ != nullptr && !value_->is_null();
}

bool JsonView::isObject() const {
  return present() && value_->is_object();
}

bool JsonView::isArray() const {
  return present() && value_->is_array();
}

const std::string& JsonView::text() const {
  static const std::string none;
  return present() && value_->is_string() ? value_->get_ref<const std::string&>() : none;
}

std::string JsonView::scalar() const {
  return present() && (value_->is_number() || value_->is_boolean()) ? dump() : text();
}

bool JsonView::flag(bool fallback) const {
  return present() && value_->is_boolean() ? value_->get<bool>() : fallback;
}

int64_t JsonView::integer(int64_t fallback) const {
  return present() && value_->is_number_integer() ? value_->get<int64_t>() : fallback;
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
  const auto& elements = value_->get_ref<const json::array_t&>();
  return {elements.begin(), elements.end()};
}

std::vector<std::string> JsonView::texts() const {
  std::vector<std::string> all;
  for (const auto item : items()) all.push_back(item.scalar());
  return all;
}

Labels JsonView::textMap(bool (*keep)(std::string_view)) const {
  Labels all;
  if (!isObject()) return all;
  for (const auto& [key, value] : value_->get_ref<const json::object_t&>()) {
    if (keep == nullptr || keep(key)) all.emplace_hint(all.end(), key, JsonView(value).scalar());
  }
  return all;
}

std::vector<std::string> JsonView::keys() const {
  std::vector<std::string> all;
  if (!isObject()) return all;
  for (const auto& member : value_->get_ref<const json::object_t&>()) all.push_back(member.first);
  return all;
}

JsonView JsonView::itemWith(std::string_view key, std::string_view value) const {
  for (const auto item : items()) {
    if (item[key].scalar() == value) return item;
  }
  return {};
}

std::string JsonView::dump() const {
  return present() ? value_->dump(-1, ' ', false, json::error_handler_t::replace) : "null";
}

}  // namespace snp
