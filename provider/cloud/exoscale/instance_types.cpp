#include "cloud/exoscale/instance_types.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/names.h"

namespace snp::exoscale {
namespace {

InstanceType typeOf(JsonView type) {
  return {type["id"].text(),
          lowerCase(type["family"].text()),
          lowerCase(type["size"].text()),
          type["cpus"].count(),
          type["memory"].wholeNumber().value_or(0),
          type["gpus"].count(),
          type["authorized"].flag(true),
          type["zones"].texts()};
}

}  // namespace

bool InstanceType::offeredIn(const std::string& zone) const {
  return zones.empty() || std::ranges::count(zones, zone) > 0;
}

Result<> InstanceTypes::load() {
  if (!types_.empty()) return {};
  SNP_LET(types, api_.list({"list the instance types", "/instance-type"}, "instance-types"));
  for (const auto& type : types) types_.push_back(typeOf(type));
  return {};
}

Result<std::string> InstanceTypes::nameOf(const std::string& id) {
  const std::lock_guard lock(mutex_);
  SNP_TRY(load());
  if (const auto known = std::ranges::find(types_, id, &InstanceType::id); known != types_.end())
    return known->name();
  // A retired type can be missing from the list while pools still use it.
  const auto reply = api_.ask({"read instance type " + id, "/instance-type/" + urlEscape(id)});
  if (failedWith(reply, ErrorKind::notFound)) return "unknown." + id;
  if (!reply) return fail(reply.error());
  types_.push_back(typeOf(*reply));
  return types_.back().name();
}

Result<std::optional<InstanceType>> InstanceTypes::find(const std::string& name) {
  const std::lock_guard lock(mutex_);
  SNP_TRY(load());
  std::optional<InstanceType> found;
  for (const auto& type : types_) {
    if (type.name() == name && (!found || !usable(*found))) found = type;
  }
  return found;
}

Result<InstanceType> InstanceTypes::require(const std::string& name) {
  SNP_LET(type, find(name));
  if (type) return *type;
  return fail(ErrorKind::invalid, "exoscale.instanceType: Exoscale has no instance type \"{}\". {}", name,
              suggestionFor(name));
}

std::string InstanceTypes::suggestionFor(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& type : types_) {
    if (usable(type)) names.push_back(type.name());
  }
  if (names.empty()) return fmt::format("This account can use no type in {}.", zone_);
  return fmt::format("The nearest that you can use: {}.", join(nearestNames(name, std::move(names)), ", "));
}

}  // namespace snp::exoscale
