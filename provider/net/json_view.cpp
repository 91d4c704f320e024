#include "net/json_view.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

namespace snp {

JsonView JsonView::operator[](std::string_view key) const {
  if (!isObject()) return {};
  const auto& members = value_->get_ref<const Json::object_t&>();
  const auto found = members.find(key);
  return found == members.end() ? JsonView() : JsonView(found->second);
}

JsonView JsonView::at(const std::string& pointer) const {
  const Json::json_pointer path(pointer);
  return json().contains(path) ? JsonView(json().at(path)) : JsonView();
}

const Json& JsonView::json() const {
  static const Json null;
  return value_ != nullptr ? *value_ : null;
}

bool JsonView::isScalar() const {
  return json().is_string() || json().is_number() || json().is_boolean();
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

std::optional<int64_t> JsonView::wholeNumber() const {
  if (!json().is_number()) return std::nullopt;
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
  const auto& elements = value_->get_ref<const Json::array_t&>();
  return {elements.begin(), elements.end()};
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
  if (!isObject()) return all;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    if (JsonView(value).isScalar() && (keep == nullptr || keep(key)))
      all.emplace_hint(all.end(), key, JsonView(value).scalar());
  }
  return all;
}

std::vector<std::string> JsonView::keys() const {
  std::vector<std::string> all;
  if (!isObject()) return all;
  for (const auto& member : value_->get_ref<const Json::object_t&>()) all.push_back(member.first);
  return all;
}

JsonView JsonView::itemWith(std::string_view key, std::string_view value) const {
  for (const auto item : items()) {
    if (item[key].scalar() == value) return item;
  }
  return {};
}

std::string JsonView::dump() const {
  return present() ? value_->dump(-1, ' ', false, Json::error_handler_t::replace) : "null";
}

}  // namespace snp
