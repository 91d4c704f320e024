#include "pulumi/resource_call.h"

#include <algorithm>
#include "resource/state.h"

namespace snp::pulumi {
namespace {

using pulumirpc::PropertyDiff;

PropertyDiff::Kind wireKind(const InputChange& change) {
  if (change.kind == InputChange::Kind::added) {
    return change.replaces ? PropertyDiff::ADD_REPLACE : PropertyDiff::ADD;
  }
  if (change.kind == InputChange::Kind::removed) {
    return change.replaces ? PropertyDiff::DELETE_REPLACE : PropertyDiff::DELETE;
  }
  return change.replaces ? PropertyDiff::UPDATE_REPLACE : PropertyDiff::UPDATE;
}

Names unionOf(Names some, const Names& others) {
  some.insert(others.begin(), others.end());
  return some;
}

std::string formerInputs() {
  return "/" + ResourceState::keyOfNote(formerInputsNote);
}

// Marks each field that the schema calls secret, at any depth. It takes a kubeconfig that came as an object
// out of `value`, since its words are too common to be hidden.
void markSchemaSecrets(const Shape& shape, Json& value, const std::string& pointer, Names& secrets) {
  for (const auto& [key, property] : shape.properties().items()) {
    if (!value.is_object() || !value.contains(key)) continue;
    const std::string below = fmt::format("{}/{}", pointer, key);
    Json& child = value[key];
    if (member(property, "secret") == true) {
      secrets.insert(below);
      if (child.is_object() && shape.rule(key, "format") == "kubeconfig") child = nullptr;
    } else if (child.is_array()) {
      const Shape element = Shape::ofProperty(member(property, "items"));
      for (size_t index = 0; index < child.size(); ++index)
        markSchemaSecrets(element, child[index], fmt::format("{}/{}", below, index), secrets);
    } else {
      markSchemaSecrets(shape.child(key), child, below, secrets);
    }
  }
}

// The secrets of the state that an update leaves, which may keep the inputs from before it.
Names secretsAfterUpdate(const Properties& state, const Properties& inputs) {
  Names secrets = inputs.secrets;
  for (const auto& pointer : unionOf(state.secrets, inputs.secrets))
    secrets.insert(pointer.starts_with(formerInputs()) ? pointer : formerInputs() + pointer);
  return secrets;
}

// With no update, the state would keep in plain text an input that has become a secret.
bool becameSecret(const Properties& state, const Properties& inputs) {
  return std::ranges::any_of(inputs.secrets, [&](const std::string& pointer) {
    return !state.touchesSecret(pointer) && state.value.contains(Json::json_pointer(pointer));
  });
}

// Drift can move a secret to another place in its list, so a list that changed is secret as a whole.
Names secretsAfterDrift(const Properties& before, const Json& after) {
  Names secrets = before.secrets;
  for (const auto& secret : before.secrets) {
    for (Json::json_pointer at(secret); !at.empty(); at.pop_back()) {
      if (before.value.contains(at) && before.value[at].is_array() && after.contains(at) &&
          after[at] != before.value[at]) {
        secrets.insert(at.to_string());
      }
    }
  }
  return secrets;
}

}  // namespace

ResourceCall::ResourceCall(Resource& resource, EngineCall call, bool sendsOldInputs)
    : resource_(resource),
      inputs_(Shape::ofInputs(resource.token())),
      call_(std::move(call)),
      sendsOldInputs_(sendsOldInputs) {}

Result<RpcReply> ResourceCall::answer(const pulumirpc::CheckRequest& request) {
  const Properties inputs = receive(request.news());
  const Checked checked = resource_.check(call_, inputs.value);
  pulumirpc::CheckResponse response;
  *response.mutable_inputs() = encode({checked.value, inputs.secrets});
  addFailures(checked.problems, *response.mutable_failures());
  return success(response);
}

Result<RpcReply> ResourceCall::answer(const pulumirpc::DiffRequest& request) {
  SNP_LET(state, receiveState(request.olds(), request.old_inputs()));
  const Properties inputs = receive(request.news());
  SNP_LET(diff, resource_.diff(call_, {request.id(), state.value}, inputs.value));

  pulumirpc::DiffResponse response;
  Names changed;
  Names replaced;
  for (const auto& change : diff.changes) {
    PropertyDiff& detail = (*response.mutable_detaileddiff())[change.path()];
    detail.set_kind(wireKind(change));
    detail.set_inputdiff(true);
    if (changed.insert(change.keys[0]).second) response.add_diffs(change.keys[0]);
    if (change.replaces && replaced.insert(change.keys[0]).second) response.add_replaces(change.keys[0]);
  }
  // The other causes name no path, which `replaceOnChanges` could turn into a replacement.
  const bool due = !changed.empty() || diff.unfinished || becameSecret(state, inputs);
  response.set_changes(due ? pulumirpc::DiffResponse::DIFF_SOME : pulumirpc::DiffResponse::DIFF_NONE);
  response.set_hasdetaileddiff(true);
  return success(response);
}

Result<RpcReply> ResourceCall::answer(const pulumirpc::CreateRequest& request) {
  const Properties inputs = receive(request.properties());
  pulumirpc::CreateResponse response;
  if (request.preview()) {
    SNP_LET(state, resource_.preview(call_, std::nullopt, inputs.value));
    *response.mutable_properties() = encode(secured(state, inputs.secrets));
    return success(response);
  }
  const auto [stored, error] = resource_.create(call_, inputs.value);
  if (!stored) return fail(error.value_or(Error{ErrorKind::failed, "Nothing was created"}));
  if (error) return unfinished(*stored, inputs.secrets, error->message);
  response.set_id(stored->id);
  *response.mutable_properties() = encode(secured(stored->state, inputs.secrets));
  return success(response);
}

Result<RpcReply> ResourceCall::answer(const pulumirpc::ReadRequest& request) {
  SNP_LET(state, receiveState(request.properties(), request.inputs()));
  const Properties inputs = receive(request.inputs());
  SNP_LET(reading, resource_.read(call_, {request.id(), state.value}));
  pulumirpc::ReadResponse response;
  if (!reading) return success(response);

  const Names secrets = unionOf(secretsAfterDrift(state, reading->stored.state), inputs.secrets);
  // A success would clear the errors that make the engine call Update.
  if (!reading->unfinished.empty()) return unfinished(reading->stored, secrets, reading->unfinished);
  response.set_id(reading->stored.id);
  *response.mutable_properties() = encode(secured(reading->stored.state, secrets));
  *response.mutable_inputs() = encode(reading->inputs ? Properties{*reading->inputs, secrets} : inputs);
  return success(response);
}

Result<RpcReply> ResourceCall::answer(const pulumirpc::UpdateRequest& request) {
  SNP_LET(state, receiveState(request.olds(), request.old_inputs()));
  const Properties inputs = receive(request.news());
  const Stored old{request.id(), state.value};
  pulumirpc::UpdateResponse response;
  if (request.preview()) {
    SNP_LET(planned, resource_.preview(call_, old, inputs.value));
    *response.mutable_properties() = encode(secured(planned, secretsAfterUpdate(state, inputs)));
    return success(response);
  }
  const auto [stored, error] = resource_.update(call_, old, inputs.value);
  if (!stored) return fail(error.value_or(Error{ErrorKind::failed, "Nothing was updated"}));
  if (error) return unfinished(*stored, unionOf(state.secrets, inputs.secrets), error->message);
  *response.mutable_properties() = encode(secured(stored->state, secretsAfterUpdate(state, inputs)));
  return success(response);
}

Result<RpcReply> ResourceCall::answer(const pulumirpc::DeleteRequest& request) {
  SNP_LET(state, receiveState(request.properties(), request.old_inputs()));
  SNP_TRY(resource_.remove(call_, {request.id(), state.value}));
  return RpcReply{};
}

Properties ResourceCall::receive(const Struct& message) {
  Properties properties = decode(message);
  for (const auto& key : inputs_.secretKeys()) properties.markSecret(key);

  // Hiding the words of an output that is secret only by derivation would garble every message.
  Properties taught{Json::object()};
  for (const auto& [key, value] : properties.value.items()) {
    if (inputs_.has(key) || "/" + key == formerInputs()) taught.value[key] = value;
  }
  markSchemaSecrets(inputs_, taught.value, "", properties.secrets);
  taught.secrets = properties.secrets;
  taught.teachSecrets();
  for (const std::string& pointer : properties.secrets)
    call_.secrets.pointers.insert(pointer.starts_with(formerInputs()) ? pointer.substr(formerInputs().size())
                                                                      : pointer);
  return properties;
}

Result<Properties> ResourceCall::receiveState(const Struct& state, const Struct& oldInputs) {
  return restoreState(receive(state), receive(oldInputs));
}

Properties ResourceCall::secured(Json state, Names secrets) const {
  Properties properties{std::move(state), std::move(secrets)};
  for (const auto& item : properties.value.items()) {
    if (std::ranges::any_of(resource_.sourcesOf(item.key()),
                            [&](const std::string& source) { return properties.touchesSecret(source); })) {
      properties.markSecret(item.key());
    }
  }
  return properties;
}

RpcReply ResourceCall::unfinished(const Stored& stored, const Names& secrets,
                                  const std::string& reason) const {
  Names restorable;
  for (const auto& property : inputs_.properties().items()) {
    if (sendsOldInputs_) restorable.insert(property.key());
  }
  return partialFailure(stored.id, secured(stored.state, secrets), restorable, reason,
                        call_.context.reporter);
}

}  // namespace snp::pulumi
