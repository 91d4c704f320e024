#include "model/pool_spec.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace snp {
namespace {

using Part = Difference::Part;

// Lengths keep one entry from being read as two.
std::string serialize(std::string_view section, const Labels& entries) {
  std::string text;
  for (const auto& [key, value] : entries) {
    text += fmt::format("{}:{}:{}:{}:{}\n", section, key.size(), key, value.size(), value);
  }
  return text;
}

std::string textOf(const std::vector<Taint>& taints) {
  std::vector<std::string> texts;
  texts.reserve(taints.size());
  for (const auto& taint : taints) texts.push_back(taint.text());
  return join(texts, ",");
}

std::optional<std::string> entry(const Labels& entries, const std::string& key) {
  return entries.contains(key) ? std::optional(valueOf(entries, key)) : std::nullopt;
}

void compareEntries(Part part, const Labels& declared, const Labels& found, const Labels& formerly,
                    Differences& differences) {
  for (const auto& [key, value] : declared) {
    if (entry(found, key) != value) differences.push_back({part, key, value, entry(found, key)});
  }
  for (const auto& [key, value] : found) {
    if (!declared.contains(key) && formerly.contains(key))
      differences.push_back({part, key, std::nullopt, value});
  }
}

}  // namespace

std::string MachineTemplate::hash() const {
  return shortHash(serialize("label", labels) + serialize("field", fields) + serialize("field", openFields) +
                   textOf(taints));
}

bool PoolSpec::names(const std::string& key) const {
  return std::ranges::any_of(named, [&](const std::string& given) {
    return given == key || key.starts_with(given + "/") || given.starts_with(key + "/");
  });
}

int PoolSpec::sizeFrom(int present) const {
  return maxSize ? std::clamp(present, size, std::max(size, *maxSize)) : size;
}

std::string hashOfTriggers(const Labels& triggers) {
  return triggers.empty() ? "" : shortHash(serialize("trigger", triggers));
}

std::string Difference::subject() const {
  switch (part) {
    case Part::label:
      return "labels." + key;
    case Part::taints:
      return "taints";
    case Part::size:
      return "size";
    case Part::version:
      return "version";
    case Part::name:
      return "name";
    case Part::triggers:
      return "triggers";
    case Part::origin:
      return "template";
    case Part::aged:
    case Part::named:
      return "node " + key;
    case Part::field:
    case Part::openField:
    case Part::liveField:
      break;
  }
  return join(split(std::string_view(key).substr(key.starts_with('/') ? 1 : 0), '/'), ".");
}

std::string Difference::text() const {
  if (part == Part::triggers) return "triggers changed";
  if (part == Part::origin) return "machines of an earlier template remain";
  if (part == Part::aged) return subject() + " is older than maxNodeAge";
  if (part == Part::named) return subject() + " is in replaceNodes";
  const char* absent = part == Part::field ? "the default" : "none";
  return fmt::format("{}: declared {}, found {}", subject(), declared.value_or(absent),
                     found.value_or(absent));
}

Differences compare(const MachineTemplate& declared, const MachineTemplate& found,
                    const MachineTemplate& formerly) {
  Differences differences;
  compareEntries(Part::field, declared.fields, found.fields, found.fields, differences);
  compareEntries(Part::openField, declared.openFields, found.openFields, formerly.openFields, differences);
  compareEntries(Part::label, declared.labels, found.labels, formerly.labels, differences);
  if (declared.taints != found.taints) {
    const auto shown = [](const auto& taints) {
      return taints.empty() ? std::nullopt : std::optional(textOf(taints));
    };
    differences.push_back({Part::taints, "", shown(declared.taints), shown(found.taints)});
  }
  return differences;
}

Differences compareLive(const Fields& declared, const Fields& found, const Fields& formerly) {
  Differences differences;
  compareEntries(Part::liveField, declared, found, formerly, differences);
  return differences;
}

}  // namespace snp
