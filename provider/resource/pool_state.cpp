#include "resource/pool_state.h"

#include "base/secret.h"
#include "cloud/taints.h"
#include "resource/carried_settings.h"
#include "resource/rollout_input.h"

namespace snp {
namespace {

// The applied values of the inputs that a refresh has overwritten, with "" for one that was unset, since
// an engine may drop a null.
constexpr const char* appliedNote = "applied";
constexpr const char* accountNote = "account";
constexpr const char* logicalNameNote = "logicalName";
constexpr const char* mustRollNote = "mustRoll";
constexpr const char* labelledNote = "labelled";
constexpr const char* carriedNote = "carried";
constexpr const char* adoptedNote = "adopted";

// The null that stands for no value goes when the inputs are next checked.
void setField(const Backend& backend, Json& inputs, const std::string& pointer,
              const std::optional<std::string>& jsonText) {
  Json& block = inputs[backend.key()];
  const Shape shape = Shape::ofInputs(poolToken).child(backend.key());
  for (const auto& [alias, property] : shape.properties().items()) {
    const Json& original = ruleOf(property, "aliasOf");
    if (!original.is_string() || member(block, alias).empty()) continue;
    if (!(pointer + "/").starts_with("/" + original.get<std::string>() + "/")) continue;
    block[original.get<std::string>()] = block[alias].is_array() ? block[alias].front() : block[alias];
    block.erase(alias);
  }
  const Json value = Json::parse(jsonText.value_or("null"), nullptr, false);
  block[Json::json_pointer(pointer)] = value.is_discarded() ? Json(jsonText.value_or("")) : value;
}

bool autoscalerOwns(const Json& inputs, int size) {
  return inputs.contains("maxSize") && member(inputs, "size") <= size && member(inputs, "maxSize") >= size;
}

void writeDifference(const Backend& backend, const Difference& difference, const Pool& pool, Json& inputs) {
  const Json found = difference.found ? Json(*difference.found) : Json();
  switch (difference.part) {
    case Difference::Part::label:
      inputs["labels"][difference.key] = found;
      break;
    case Difference::Part::taints:
      inputs["taints"] = listOf(pool.machines.taints);
      break;
    case Difference::Part::size:
      if (!autoscalerOwns(inputs, pool.size)) inputs["size"] = pool.size;
      break;
    case Difference::Part::version:
      inputs["version"] = found;
      break;
    case Difference::Part::name:
      inputs["name"] = pool.name;
      break;
    case Difference::Part::triggers:
    case Difference::Part::origin:
      // No input can hold these, so a trigger stands in, which the next update takes away.
      inputs["triggers"]["safenodepool/found"] = difference.text();
      break;
    case Difference::Part::aged:
    case Difference::Part::named:
      break;
    case Difference::Part::field:
    case Difference::Part::openField:
    case Difference::Part::liveField:
      setField(backend, inputs, difference.key, difference.found);
      break;
  }
}

}  // namespace

Result<PoolRecord> PoolRecord::open(const Backends& backends, const Json& stored) {
  const Shape shape = Shape::ofInputs(poolToken);
  SNP_LET(state, ResourceState::open(shape, stored));
  const Backend* backend = backendOf(backends, state.inputs);
  if (backend == nullptr) {
    return fail(
        ErrorKind::invalid,
        "The pool's state names no cloud that this release knows. If a later release wrote it, upgrade "
        "the provider");
  }
  Json applied = state.inputs;
  for (const auto& [key, value] : member(state.notes, appliedNote).items()) {
    applied[key] = value == Json("") ? Json() : value;
  }
  return PoolRecord{backend,
                    state.inputs,
                    shape.check(applied).value,
                    state.outputs,
                    JsonView(state.notes)[accountNote].text(),
                    JsonView(state.notes)[logicalNameNote].text(),
                    JsonView(state.notes)[mustRollNote].flag(),
                    JsonView(state.notes)[labelledNote].flag(),
                    member(state.notes, formerInputsNote),
                    state.notes.value(carriedNote, Json::object()),
                    JsonView(state.notes)[acceptsDowntimeNote].flag(),
                    JsonView(state.notes)[adoptedNote].flag()};
}

Json PoolRecord::wanted() const {
  return withCarried(applied, unnamedAmong(*backend, carried, applied));
}

Json PoolRecord::finished() const {
  return hasBeenHeld() ? formerInputs : wanted();
}

void PoolRecord::noteHold(bool held, const PoolRecord& before) {
  formerInputs = held ? before.finished() : Json();
  if (!held) return;
  // Going back needs only what the nodes were made from.
  for (const char* key : {"kubeconfig", "rollout", "onDelete", "adopt"}) formerInputs.erase(key);
}

std::vector<std::string> PoolRecord::sourcesOf(const Backends& backends, const std::string& stateKey) {
  std::vector<std::string> sources;
  if (stateKey == ResourceState::keyOfNote(appliedNote)) {
    sources = {"/name", "/size", "/version", "/labels", "/taints", "/triggers"};
    for (const Backend* backend : backends) sources.push_back("/" + backend->key());
  }
  for (const Json& source : Shape::ofOutputs(poolToken).rule(stateKey, "derivedFrom"))
    sources.push_back(source);
  return sources;
}

Json PoolRecord::stored() const {
  ResourceState state{inputs, outputs};
  state.notes[accountNote] = account;
  state.notes[logicalNameNote] = logicalName;
  if (labelled && JsonView(outputs)["lastRollout"].text().empty()) state.notes[labelledNote] = true;
  if (hasBeenHeld()) state.notes[formerInputsNote] = formerInputs;
  if (adopted) state.notes[adoptedNote] = true;
  if (mustRoll) state.notes[mustRollNote] = true;
  if (!carried.empty()) state.notes[carriedNote] = carried;
  if (acceptsDowntime) state.notes[acceptsDowntimeNote] = true;
  for (const auto& property : Shape::ofInputs(poolToken).properties().items()) {
    const Json& value = member(applied, property.key());
    if (value == member(inputs, property.key())) continue;
    state.notes[appliedNote][property.key()] = value.is_null() ? Json("") : value;
  }
  return state.stored();
}

bool PoolRecord::poolHasHadLabels() const {
  // A create, an adoption and a rollout each leave a sentence there, also in release 0.1.
  return labelled || !JsonView(outputs)["lastRollout"].text().empty();
}

void PoolRecord::takeOutputs(const PoolReport& report, bool complete) {
  outputs["poolId"] = report.pool.id;
  outputs["poolName"] = report.pool.name;
  for (const auto& [key, value] : report.pool.outputs) outputs[key] = value;
  if (report.kubeletVersion) outputs["kubeletVersion"] = report.kubeletVersion->text();
  if (report.kubeletVersion || complete || !outputs.contains("nodes")) outputs["nodes"] = report.nodes;
  if (!report.lastRollout.empty() || !outputs.contains("lastRollout")) {
    outputs["lastRollout"] = redact(report.lastRollout);
    adopted = report.adopted;
  }
}

void PoolRecord::takeDrift(const PoolReport& report) {
  Json found = applied;
  for (const auto& difference : report.drift) writeDifference(*backend, difference, report.pool, found);
  inputs = Shape::ofInputs(poolToken).check(found).value;
}

void PoolRecord::forgetOutputs(const PoolPreview& preview) {
  for (const auto& [key, property] : Shape::ofOutputs(poolToken).properties().items()) {
    const Json& cause = ruleOf(property, "changesWith");
    if ((preview.poolChanges && !cause.is_null()) || (preview.nodesChange && cause == "nodes")) {
      outputs[key] = unknownValue();
    }
  }
  if (member(outputs, "poolName") != member(inputs, "name")) outputs["poolName"] = unknownValue();
}

Json inputsOf(const Backend& backend, const Labels& location, const Pool& pool) {
  Json inputs = {{"name", pool.name}, {"size", pool.size}, {backend.key(), Json::object()}};
  for (const auto& [key, value] : location) inputs[backend.key()][key] = value;
  for (const auto& [key, value] : pool.machines.labels) inputs["labels"][key] = value;
  if (!pool.machines.taints.empty()) inputs["taints"] = listOf(pool.machines.taints);
  for (const Fields* fields : {&pool.machines.fields, &pool.machines.openFields, &pool.liveFields}) {
    for (const auto& [pointer, value] : *fields) setField(backend, inputs, pointer, value);
  }
  return Shape::ofInputs(poolToken).check(inputs).value;
}

}  // namespace snp
