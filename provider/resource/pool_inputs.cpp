#include "resource/pool_inputs.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "resource/rollout_input.h"

namespace snp {
namespace {

// Turns each run of other characters into one dash. A hash tells apart names that lose their end, or all.
std::string slug(const std::string& name, size_t longest) {
  constexpr size_t hashLength = 6;
  std::string text;
  for (const char letter : name) {
    if (absl::ascii_isalnum(letter)) {
      text += letter;
    } else if (!text.empty() && text.back() != '-') {
      text += '-';
    }
  }
  const bool lossy = text.empty() || text.size() > longest;
  if (lossy) text = text.empty() ? "pool" : text.substr(0, longest - hashLength - 1);
  if (text.ends_with('-')) text.pop_back();
  return lossy ? text + "-" + shortHash(name).substr(0, hashLength) : text;
}

std::optional<int> countAt(JsonView object, std::string_view key) {
  return object[key].wholeNumber() ? std::optional(object[key].count()) : std::nullopt;
}

std::vector<Taint> taintsOf(const Json& list) {
  std::vector<Taint> taints;
  for (const JsonView taint : list) {
    if (containsUnknown(taint.json())) continue;
    taints.push_back({taint["key"].text(), taint["value"].text(), taint["effect"].text()});
  }
  std::ranges::sort(taints);
  taints.erase(std::unique(taints.begin(), taints.end()), taints.end());
  return taints;
}

void checkBlockCount(const Backends& backends, const Json& inputs, InputProblems& problems) {
  std::vector<std::string> all;
  std::vector<std::string> set;
  bool undecided = false;
  for (const Backend* backend : backends) {
    all.push_back(backend->key());
    if (member(inputs, all.back()).is_object()) set.push_back(all.back());
    undecided = undecided || isUnknown(member(inputs, all.back()));
  }
  if (set.size() > 1) {
    problems.push_back({set[1], fmt::format("{} is set too. Keep exactly one cloud block", set[0])});
  } else if (set.empty() && !undecided) {
    problems.push_back({"", "no cloud block says where the pool is. Set one of: " + join(all, ", ")});
  }
}

InputProblems problemsAcrossFields(const Backends& backends, JsonView inputs) {
  InputProblems problems = rolloutProblems(member(inputs, "rollout"));
  checkBlockCount(backends, inputs.json(), problems);
  const auto size = inputs["size"].wholeNumber();
  const auto maxSize = inputs["maxSize"].wholeNumber();
  if (size && maxSize && *maxSize < *size) problems.push_back({"maxSize", "must be at least size"});

  std::set<std::pair<std::string, std::string>> seen;
  for (const Taint& taint : taintsOf(member(inputs, "taints"))) {
    if (seen.emplace(taint.key, taint.effect).second) continue;
    problems.push_back({"taints", "two taints have the same key and effect. Keep one of them"});
    break;
  }
  return problems;
}

// The back end sees an unknown value as absent, so what it says of one does not count.
bool concernsUnknown(const InputProblem& problem, const Json& value, const std::string& path) {
  if (!problem.path.starts_with(path) || !containsUnknown(value)) return false;
  if (!value.is_object()) {
    return problem.path.size() == path.size() || !absl::ascii_isalnum(problem.path[path.size()]);
  }
  const auto items = value.items();
  return std::any_of(items.begin(), items.end(), [&](const auto& item) {
    return concernsUnknown(problem, item.value(), childPath(path, item.key()));
  });
}

// The fields that one member of a block gives.
Fields fieldsUnder(const Backend& backend, const Json& inputs, const std::string& key) {
  BlockFields all = backend.fieldsOf(withoutUnknowns(member(inputs, backend.key())));
  all.fields.merge(all.openFields);
  all.fields.merge(all.liveFields);
  std::erase_if(all.fields,
                [&](const auto& field) { return !(field.first + "/").starts_with("/" + key + "/"); });
  return std::move(all.fields);
}

void addNamed(const Json& value, const std::string& pointer, Names& named) {
  if (!value.is_object() || value.empty()) {
    named.insert(pointer);
    return;
  }
  for (const auto& [key, child] : value.items()) addNamed(child, fmt::format("{}/{}", pointer, key), named);
}

Names namedSettings(const Backend& backend, JsonView inputs) {
  Names named;
  if (inputs.contains("taints")) named.insert(taintsPointer);
  const Json& block = member(inputs, backend.key());
  for (const auto& [key, property] : Shape::ofInputs(poolToken).child(backend.key()).properties().items()) {
    const Json& original = ruleOf(property, "aliasOf");
    const std::string pointer = "/" + (original.is_string() ? original.get<std::string>() : key);
    if (block.contains(key) || !defaultOf(property).is_null()) addNamed(member(block, key), pointer, named);
  }
  return named;
}

bool namesCluster(const Backend& backend, const std::string& key) {
  const auto keys = backend.locationKeys();
  return std::ranges::find(keys, key) != keys.end();
}

// Whether the cloud reads both spellings as one.
bool sameToCloud(const Backend& backend, const std::string& key, const Json& before, const Json& after) {
  const Shape block = Shape::ofInputs(poolToken).child(backend.key());
  if (block.rule(key, "access") == true) return false;
  const Json& original = block.rule(key, "aliasOf");
  const std::string field = original.is_string() ? original.get<std::string>() : key;
  return fieldsUnder(backend, before, field) == fieldsUnder(backend, after, field);
}

}  // namespace

std::string defaultPoolName(const std::string& logicalName) {
  constexpr size_t longest = 50;  // leaves room for a second pool's suffix within 63
  return lowerCase(slug(logicalName, longest));
}

std::string logicalNameLabel(const std::string& logicalName) {
  constexpr size_t longest = 63;
  return logicalName.empty() || labelValueProblem(logicalName) ? slug(logicalName, longest) : logicalName;
}

Checked checkPoolInputs(const Backends& backends, const Json& inputs, const std::string& logicalName) {
  Checked checked = Shape::ofInputs(poolToken).check(inputs);
  Json& value = checked.value;
  if (!value.contains("name")) value["name"] = defaultPoolName(logicalName);
  // Each stage relies on the one before, and would report its mistakes again.
  if (checked.problems.empty()) checked.problems = problemsAcrossFields(backends, value);
  const Backend* backend = backendOf(backends, value);
  if (checked.problems.empty() && backend != nullptr) {
    checked.problems =
        backend->validate(withoutUnknowns(value[backend->key()]), specOf(*backend, value, logicalName));
    std::erase_if(checked.problems, [&](const auto& problem) { return concernsUnknown(problem, value, ""); });
  }
  return checked;
}

const Backend* backendOf(const Backends& backends, const Json& inputs) {
  const auto found = std::ranges::find_if(
      backends, [&](const Backend* backend) { return member(inputs, backend->key()).is_object(); });
  return found == backends.end() ? nullptr : *found;
}

std::optional<Labels> locationOf(const Backend& backend, const Json& inputs) {
  const Json block = Shape::ofInputs(poolToken).child(backend.key()).canonical(member(inputs, backend.key()));
  for (const auto& key : backend.locationKeys()) {
    if (isUnknown(member(block, key))) return std::nullopt;
  }
  return backend.locationOf(block);
}

std::string poolToAdopt(const Backend& backend, const Json& inputs) {
  const std::string& id = JsonView(inputs)["adopt"].text();
  const auto target = backend.parseImportId(id);
  if (!target) return id;
  // Another cluster may have a pool of the same name.
  Json named = inputs;
  named[backend.key()].update(target->location);
  return locationOf(backend, named) == locationOf(backend, inputs) ? target->poolId : id;
}

PoolSpec specOf(const Backend& backend, JsonView inputs, const std::string& logicalName) {
  BlockFields block = backend.fieldsOf(withoutUnknowns(member(inputs, backend.key())));
  block.liveFields.merge(backend.boundsFields(inputs["size"].count(), countAt(inputs, "maxSize")));
  NodeExpiry expiry{parseDuration(inputs["maxNodeAge"].text())};
  for (const auto& name : inputs["replaceNodes"].texts()) expiry.names.emplace(trim(name));
  return {.name = inputs["name"].text(),
          .logicalName = logicalNameLabel(logicalName),
          .size = inputs["size"].count(),
          .maxSize = countAt(inputs, "maxSize"),
          .version = Version::parse(inputs["version"].text()),
          .machines = {inputs["labels"].textMap(), taintsOf(member(inputs, "taints")),
                       std::move(block.fields), std::move(block.openFields)},
          .liveFields = std::move(block.liveFields),
          .triggersHash = hashOfTriggers(inputs["triggers"].textMap()),
          .expiry = std::move(expiry),
          .named = namedSettings(backend, inputs)};
}

InputChanges poolChanges(const Backends& backends, const Json& before, const Json& after) {
  const Backend* was = backendOf(backends, before);
  const Backend* now = backendOf(backends, after);
  InputChanges changes;
  for (InputChange& change : changesBetween(Shape::ofInputs(poolToken), before, after)) {
    if (change.keys[0] == "adopt") continue;
    // An unknown never replaces. Before it deletes any dependency first, be it only a security group, Pulumi
    // asks with the whole block unknown, and on "replace" it deletes this pool first too. If the cluster does
    // turn out to be another, the engine asks again with its id.
    if (now != nullptr && change.keys[0] == now->key() && change.keys.size() > 1) {
      const bool location = namesCluster(*now, change.keys[1]);
      const auto cluster = locationOf(*now, after);
      const bool isRespelt = was == now && cluster && cluster == locationOf(*was, before);
      change.replaces = was != now || (location && !change.unknown && !isRespelt);
      if (was == now && !location && !change.unknown && sameToCloud(*now, change.keys[1], before, after))
        continue;
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace snp
