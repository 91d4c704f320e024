#include "terraform/service.h"

#include <algorithm>

#include "base/release.h"
#include "net/printable.h"
#include "resource/provider.h"
#include "terraform/inputs.h"
#include "terraform/messages.h"
#include "terraform/resource_call.h"
#include "terraform/values.h"

namespace snp::terraform {
namespace {

constexpr std::string_view servicePrefix = "/tfplugin6.Provider/";
constexpr const char* servingReply = "\x08\x01";  // grpc.health.v1: field 1, the status, is 1

const Type* named(const std::vector<Type>& types, const std::string& name) {
  const auto found = std::ranges::find(types, name, &Type::name);
  return found == types.end() ? nullptr : &*found;
}

}  // namespace

struct Service::Shared {
  std::unique_ptr<Provider> provider;
  Types types;
  Clock& clock;
  // During a plan the config may hold unknowns. Going on without it could reach another account.
  std::atomic<bool> configured = false;
  std::mutex mutex;
  Names refreshed;  // the ids that were read
};

// One call, about one type. Each method fills in its response, but for the diagnostics.
class Service::Exchange {
 public:
  enum class About { provider, resource, dataSource };

  template <class Request, class Response>
  static RpcReply answer(Shared& shared, const Cancellation& cancellation, const std::string& bytes,
                         About about, Result<> (Exchange::*method)(const Request&, Response&)) {
    Request request;
    if (!request.ParseFromString(bytes))
      return {RpcCode::invalidArgument, "", "Cannot read Terraform's request"};
    const Type* type = nullptr;
    if constexpr (requires { request.type(); }) {
      type =
          named(about == About::resource ? shared.types.resources : shared.types.dataSources, request.type());
      if (type == nullptr) {
        return {RpcCode::invalidArgument, "",
                printable(fmt::format("safenodepool {} has no {}", releaseVersion(), request.type()))};
      }
    }
    Exchange exchange(shared, type, cancellation);
    Response response;
    if (const auto done = (exchange.*method)(request, response); !done)
      exchange.diagnostics_.add(done.error());
    for (const auto& diagnostic : exchange.diagnostics_.all())
      *response.add_diagnostics() = diagnosticMessage(diagnostic);
    return {RpcCode::ok, response.SerializeAsString()};
  }

  Result<> validateProvider(const tfwire::ValidateProviderRequest& request,
                            tfwire::ValidateProviderResponse& /*response*/) {
    SNP_LET(config, receive(request.config()));
    diagnostics_.add(Shape::ofConfig().check(inputsIn(root_, config)).problems);
    return {};
  }

  Result<> configure(const tfwire::ConfigureRequest& request, tfwire::DiagnosticsResponse& /*response*/) {
    SNP_LET(config, receive(request.config()));
    shared_.configured = false;
    if (containsUnknown(config)) return {};
    SNP_TRY(shared_.provider->configure(inputsIn(root_, config)));
    shared_.configured = true;
    return {};
  }

  Result<> validateResource(const tfwire::ConfigRequest& request, tfwire::DiagnosticsResponse& /*response*/) {
    SNP_LET(config, receive(request.config()));
    SNP_LET(call, resourceCall());
    call.validate(config);
    return {};
  }

  Result<> upgrade(const tfwire::UpgradeRequest& request, tfwire::StateResponse& response) {
    if (request.version() > stateVersion) {
      return fail(ErrorKind::invalid,
                  "The resource's state has version {}, and safenodepool {} reads up to version {}. A later "
                  "release wrote it: upgrade the provider",
                  request.version(), releaseVersion(), stateVersion);
    }
    SNP_LET(state, decode(root_, "", request.stored().json()));
    // A field that was added since would otherwise show as a change.
    send(withDefaults(root_, state), *response.mutable_state());
    return {};
  }

  Result<> import(const tfwire::ImportRequest& request, tfwire::ImportResponse& response) {
    SNP_LET(call, resourceCall());
    SNP_LET(state, call.import(request.id()));
    auto& imported = *response.add_resources();
    imported.set_type(type_->name);
    send(state, *imported.mutable_state());
    return {};
  }

  Result<> read(const tfwire::ReadRequest& request, tfwire::StateResponse& response) {
    *response.mutable_state() = request.state();
    SNP_LET(prior, receive(request.state()));
    SNP_LET(call, resourceCall());
    SNP_LET(state, call.read(prior));
    send(state, *response.mutable_state());
    const std::lock_guard lock(shared_.mutex);
    shared_.refreshed.insert(JsonView(state)[idName].text());
    return {};
  }

  Result<> plan(const tfwire::PlanRequest& request, tfwire::PlanResponse& response) {
    SNP_LET(prior, receive(request.prior()));
    SNP_LET(config, receive(request.config()));
    SNP_LET(call, resourceCall());
    SNP_LET(result, call.plan(prior, config, wasRefreshed(prior)));
    send(result.planned, *response.mutable_planned());
    for (const Path& path : result.replace) *response.add_replace() = pathMessage(path);
    response.set_note(result.note);
    return {};
  }

  Result<> apply(const tfwire::ApplyRequest& request, tfwire::ApplyResponse& response) {
    *response.mutable_state() = request.prior();
    SNP_LET(prior, receive(request.prior()));
    SNP_LET(planned, receive(request.planned()));
    SNP_LET(call, resourceCall());
    send(call.apply(prior, planned, request.note()), *response.mutable_state());
    return {};
  }

  Result<> validateData(const tfwire::ConfigRequest& request, tfwire::DiagnosticsResponse& /*response*/) {
    SNP_LET(config, receive(request.config()));
    diagnostics_.add(checkArguments(config).problems);
    return {};
  }

  Result<> readData(const tfwire::ConfigRequest& request, tfwire::StateResponse& response) {
    SNP_LET(config, receive(request.config()));
    const Checked arguments = checkArguments(config);
    diagnostics_.add(arguments.problems);
    if (!arguments.problems.empty()) return {};
    if (!shared_.configured || containsUnknown(config)) {
      return fail(ErrorKind::invalid,
                  "Cannot read {} before its arguments and the provider's config are known. Let it depend on "
                  "what they come from, with depends_on",
                  type_->name);
    }
    SNP_LET(function, shared_.provider->function(type_->token));
    SNP_LET(results, function->invoke(engineCall(), arguments.value));
    Json state = withDefaults(root_, config);
    for (const Attribute& attribute : root_.members) {
      if (!attribute.input) state[attribute.name] = toTerraform(attribute, member(results, attribute.key));
    }
    send(state, *response.mutable_state());
    return {};
  }

 private:
  Exchange(Shared& shared, const Type* type, const Cancellation& cancellation)
      : shared_(shared),
        type_(type),
        root_(type != nullptr ? type->root : shared.types.config),
        cancellation_(cancellation),
        diagnostics_(root_) {}

  Result<Json> receive(const tfwire::Value& message) const {
    SNP_LET(value, decode(root_, message.msgpack(), message.json()));
    teachSecrets(root_, value);
    return value;
  }

  void send(const Json& value, tfwire::Value& message) const {
    message.Clear();
    message.set_msgpack(encode(root_, value));
  }

  Checked checkArguments(const Json& config) const {
    Checked checked = Shape::ofArguments(type_->token).check(inputsIn(root_, config));
    if (checked.problems.empty()) checked.problems = truncatedVersions(root_, checked.value);
    return checked;
  }

  bool wasRefreshed(JsonView state) {
    const std::lock_guard lock(shared_.mutex);
    return shared_.refreshed.contains(state[idName].text());
  }

  EngineCall engineCall() {
    return shared_.provider->call({shared_.clock, cancellation_, diagnostics_}, "", "");
  }

  Result<ResourceCall> resourceCall() {
    SNP_LET(resource, shared_.provider->resource(type_->token));
    return ResourceCall(*type_, *resource, engineCall(), shared_.configured, diagnostics_);
  }

  Shared& shared_;
  const Type* type_;  // null in a call about the provider
  const Attribute& root_;
  const Cancellation& cancellation_;
  Diagnostics diagnostics_;
};

Service::Service(std::unique_ptr<Provider> provider, const Json& schema, Clock& clock, Hooks hooks)
    : shared_(new Shared{std::move(provider), Types::of(schema), clock}), hooks_(std::move(hooks)) {}

Service::~Service() = default;

RpcReply Service::handle(const std::string& method, const std::string& request,
                         const Cancellation& cancellation) {
  std::string cause = "unknown exception";
  try {
    return dispatch(method, request, cancellation);
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): answered below
  }
  return {RpcCode::internal, "",
          printable(fmt::format("A bug in safenodepool {} stopped {}: {}. Please report it", releaseVersion(),
                                method, cause))};
}

RpcReply Service::dispatch(const std::string& method, const std::string& bytes,
                           const Cancellation& cancellation) {
  using enum Exchange::About;
  const auto answer = [&](Exchange::About about, auto handler) {
    return Exchange::answer(*shared_, cancellation, bytes, about, handler);
  };
  const std::string name = method.starts_with(servicePrefix) ? method.substr(servicePrefix.size()) : "";
  if (name == "GetProviderSchema") return {RpcCode::ok, schemaMessage(shared_->types).SerializeAsString()};
  if (name == "ValidateProviderConfig") return answer(provider, &Exchange::validateProvider);
  if (name == "ConfigureProvider") return answer(provider, &Exchange::configure);
  if (name == "ValidateResourceConfig") return answer(resource, &Exchange::validateResource);
  if (name == "UpgradeResourceState") return answer(resource, &Exchange::upgrade);
  if (name == "ImportResourceState") return answer(resource, &Exchange::import);
  if (name == "ReadResource") return answer(resource, &Exchange::read);
  if (name == "PlanResourceChange") return answer(resource, &Exchange::plan);
  if (name == "ApplyResourceChange") return answer(resource, &Exchange::apply);
  if (name == "ValidateDataResourceConfig") return answer(dataSource, &Exchange::validateData);
  if (name == "ReadDataSource") return answer(dataSource, &Exchange::readData);
  if (name == "StopProvider") {
    hooks_.onStop();
    return {};
  }
  if (method == "/plugin.GRPCController/Shutdown") {
    hooks_.onShutdown();
    return {};
  }
  if (method == "/grpc.health.v1.Health/Check") return {RpcCode::ok, servingReply};
  return {RpcCode::unimplemented, "", printable("safenodepool does not implement " + method)};
}

}  // namespace snp::terraform
