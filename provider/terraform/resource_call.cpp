#include "terraform/resource_call.h"

#include <algorithm>

#include "terraform/inputs.h"
#include "terraform/values.h"

namespace snp::terraform {
namespace {

// A plain destroy is planned as such. The destroy half of a replacement gets the note of the create's plan.
constexpr const char* destroyNote = R"({"destroy":true})";
constexpr const char* successorKey = "successor";

constexpr const char* progressHint =
    "The apply cannot show its progress. To follow it, run: safenodepool status --watch";
constexpr const char* orderHint =
    "If this plan replaces the resource, the destroy comes first, unless create_before_destroy is set.";

Error errorIn(const Outcome& outcome) {
  return outcome.error.value_or(Error{ErrorKind::failed, "The run ended with nothing to store"});
}

}  // namespace

ResourceCall::ResourceCall(const Type& type, Resource& resource, EngineCall call, bool configured,
                           Diagnostics& diagnostics)
    : type_(type),
      root_(type.root),
      resource_(resource),
      call_(std::move(call)),
      configured_(configured),
      diagnostics_(diagnostics) {
  call_.previewsBind = true;
  call_.onFindings = [&diagnostics](const Findings& findings) { diagnostics.add(findings); };
}

bool ResourceCall::validate(const Json& config) {
  identify(config);
  const Json inputs = inputsIn(root_, config);
  InputProblems problems = resource_.check(call_, inputs).problems;
  if (problems.empty()) problems = truncatedVersions(root_, inputs);
  diagnostics_.add(problems);
  return problems.empty();
}

Result<Json> ResourceCall::import(const std::string& id) {
  if (!configured_) return fail(ErrorKind::invalid, "Cannot import while the provider's config is not known");
  SNP_LET(reading, resource_.read(call_, {id, Json::object()}));
  if (!reading)
    return fail(ErrorKind::notFound, R"(Cannot import "{}": it does not exist. Check the id)", id);
  State state(root_, toTerraform(root_, reading->stored.state));
  state.take(reading->stored);
  return withDefaults(root_, state.value());
}

Result<Json> ResourceCall::read(const Json& prior) {
  if (!configured_ || prior.is_null()) return prior;
  identify(prior);
  State state(root_, prior);
  SNP_LET(reading, resource_.read(call_, state.stored()));
  if (!reading) return Json();
  const bool unfinished = !reading->unfinished.empty();
  const bool halfMade = state.halfMade() && unfinished;
  state.take(reading->stored);
  state.mark(unfinished, halfMade);
  if (reading->inputs) state.takeInputs(Shape::ofInputs(type_.token), *reading->inputs);
  return state.value();
}

Result<Plan> ResourceCall::plan(const Json& prior, const Json& config, bool refreshed) {
  if (config.is_null()) return Plan{.note = destroyNote};
  if (!validate(config)) return Plan{};
  return prior.is_null() ? planCreate(config) : planUpdate({root_, prior}, config, refreshed);
}

Result<Plan> ResourceCall::planCreate(const Json& config) {
  Json inputs = inputsIn(root_, config);
  if (configured_) SNP_TRY(resource_.preview(call_, std::nullopt, inputs));
  diagnostics_.showInfo("Plan for " + title(), orderHint);
  for (const Attribute& attribute : root_.members) {
    if (attribute.sensitive || attribute.key == "rollout") inputs.erase(attribute.key);
  }
  return Plan{.planned = opened(config), .note = jsonText({{successorKey, withoutUnknowns(inputs)}})};
}

Result<Plan> ResourceCall::planUpdate(const State& prior, const Json& config, bool refreshed) {
  const Json inputs = inputsIn(root_, config);
  SNP_LET(difference, diff(prior, inputs));
  Plan plan{opened(config)};
  for (const auto& change : difference.changes) {
    if (!change.replaces) continue;
    // If this is the apply, Terraform has planned an update and would report anything else as our bug.
    if (!refreshed) {
      return fail(
          ErrorKind::blocked,
          "{} has changed, so {} must be replaced. That takes a plan that knows the new value and has "
          "refreshed the state. Nothing was changed. Apply again, without -refresh=false.",
          change.path(), title());
    }
    plan.replace.push_back(pathOf(root_, change.keys.front()));
  }
  if (!plan.replace.empty()) return plan;

  const bool unfinished = difference.unfinished || prior.unfinished();
  if (difference.changes.empty() && !unfinished) {
    // A default that a new release changes is no change of the user's.
    plan.planned = withFormerDefaults(root_, config, prior.value(), plan.planned);
    for (const Attribute& attribute : root_.members) {
      if (!attribute.input) plan.planned[attribute.name] = member(prior.value(), attribute.name);
    }
    return plan;
  }
  if (configured_) {
    SNP_LET(previewed, resource_.preview(call_, prior.stored(), inputs));
    // With unknown inputs the preview is a guess, which does not see what unfinished work will change.
    if (!unfinished || !containsUnknown(inputs)) {
      State planned(root_, plan.planned);
      planned.take({"", previewed});
      plan.planned = planned.value();
    }
  }
  plan.planned[idName] = member(prior.value(), idName);
  // This alone makes the plan an update where no input has changed.
  plan.planned[notesName] = unknownValue();
  diagnostics_.showInfo("Plan for " + title(), progressHint);
  return plan;
}

Result<Diff> ResourceCall::diff(const State& prior, const Json& inputs) {
  const Shape shape = Shape::ofInputs(type_.token);
  // Only where nothing differs does a resource ask the cloud, which it may not without the config.
  if (!configured_ &&
      changesBetween(shape, shape.check(inputsIn(root_, prior.value())).value, shape.check(inputs).value)
          .empty()) {
    return Diff{};
  }
  if (configured_) return resource_.diff(call_, prior.stored(), inputs);
  Cancellation offline;
  offline.request();
  return resource_.diff(
      {{call_.context.clock, offline, diagnostics_}, call_.config, call_.address, call_.logicalName},
      prior.stored(), inputs);
}

Json ResourceCall::apply(const Json& prior, const Json& planned, const std::string& note) {
  identify(planned.is_null() ? prior : planned);
  if (!configured_) {
    diagnostics_.add(Error{ErrorKind::invalid, "Cannot apply while the provider's config is not known"});
    return prior;
  }
  if (!planned.is_null()) return prior.is_null() ? create(planned) : update({root_, prior}, planned);
  const auto removed = remove({root_, prior}, note);
  if (!removed) diagnostics_.add(removed.error());
  return removed ? Json() : prior;
}

Json ResourceCall::create(const Json& planned) {
  const Outcome outcome = resource_.create(call_, inputsIn(root_, planned));
  if (outcome.error || !outcome.stored) diagnostics_.add(errorIn(outcome));
  if (!outcome.stored) return nullptr;
  State state(root_, fulfilled(planned, *outcome.stored));
  if (outcome.error) state.mark(true, true);
  return state.value();
}

Json ResourceCall::update(const State& prior, const Json& planned) {
  if (!isUnknown(member(planned, notesName))) return planned;  // only a spelling has changed
  call_.previewed = State(root_, planned).stored().state;
  const Outcome outcome = resource_.update(call_, prior.stored(), inputsIn(root_, planned));
  if (outcome.stored && !outcome.error) return fulfilled(planned, *outcome.stored);
  diagnostics_.add(errorIn(outcome));
  // With the planned inputs in the state, the next plan would be empty.
  State state = prior;
  if (outcome.stored) state.take(*outcome.stored);
  return state.value();
}

Result<> ResourceCall::remove(const State& prior, const std::string& note) {
  call_.replacement = note != destroyNote;
  if (prior.halfMade() && successorTakesOver(prior, member(parseJson(note).value_or(Json()), successorKey)))
    return {};
  return resource_.remove(call_, prior.stored());
}

// Terraform replaces what a failed create has left. Deleting that first could be refused for ever, since
// workloads may already run on it; and the next create of that name and place goes on with it anyway.
bool ResourceCall::successorTakesOver(const State& prior, const Json& successor) {
  if (!successor.is_object() || JsonView(successor)[type_.namedBy].text() != call_.logicalName) return false;
  const auto difference = diff(prior, successor);
  return difference && std::ranges::none_of(difference->changes, &InputChange::replaces);
}

Json ResourceCall::fulfilled(const Json& planned, const Stored& stored) const {
  State state(root_, planned);
  state.take(stored);
  Json value = state.value();
  // An autoscaler may have changed `nodes` since the plan. The next refresh shows it.
  for (const auto& [name, promised] : planned.items()) {
    if (!containsUnknown(promised)) value[name] = promised;
  }
  return value;
}

Json ResourceCall::opened(const Json& config) const {
  Json planned = withDefaults(root_, config);
  for (const Attribute& attribute : root_.members) {
    if (!attribute.input) planned[attribute.name] = unknownValue();
  }
  return planned;
}

void ResourceCall::identify(JsonView value) {
  const Attribute* name = type_.namedBy.empty() ? nullptr : root_.find(type_.namedBy);
  call_.logicalName = name != nullptr ? value[name->name].text() : type_.name;
  call_.address = call_.logicalName;
}

std::string ResourceCall::title() const {
  return type_.namedBy.empty() || call_.logicalName.empty()
             ? type_.name
             : fmt::format(R"({} "{}")", type_.name, call_.logicalName);
}

}  // namespace snp::terraform
