#include "pulumi/service.h"

#include "base/release.h"
#include "pulumi/engine_log.h"
#include "pulumi/provider_calls.h"
#include "pulumi/resource_call.h"
#include "resource/provider.h"

namespace snp::pulumi {
namespace {

namespace rpc = pulumirpc;

constexpr std::string_view servicePrefix = "/pulumirpc.ResourceProvider/";

struct Urn {
  std::string type;
  std::string name;

  // "urn:pulumi:<stack>::<project>::<parent type>$<type>::<name>", where the name may hold anything.
  static Urn parse(std::string_view text) {
    const auto takePart = [&text] {
      const std::string_view part = text.substr(0, text.find("::"));
      text.remove_prefix(std::min(text.size(), part.size() + 2));
      return part;
    };
    takePart();
    takePart();
    const std::string_view types = takePart();
    return {std::string(types.substr(types.rfind('$') + 1)), std::string(text)};
  }
};

template <class Request>
std::optional<Instant> deadlineOf(const Request& request, Clock& clock) {
  if constexpr (requires { request.timeout(); }) {
    constexpr double longest = 1e9;
    const std::chrono::duration<double> timeout(std::min(request.timeout(), longest));
    if (timeout.count() > 0) return clock.now() + std::chrono::ceil<Duration>(timeout);
  }
  return std::nullopt;
}

template <class Request, class Answer>
RpcReply parsed(const std::string& bytes, const Answer& answer) {
  Request request;
  if (request.ParseFromString(bytes)) return answer(request);
  return {RpcCode::invalidArgument, "",
          fmt::format(
              "Cannot read the engine's request: it is malformed, or an input nests more than {} levels deep",
              deepestNesting)};
}

RpcReply unimplemented(const std::string& method) {
  return {RpcCode::unimplemented, "", printable("safenodepool does not implement " + method)};
}

}  // namespace

Service::Service(std::unique_ptr<Provider> provider, Clock& clock, Hooks hooks, std::string engineAddress)
    : provider_(std::move(provider)),
      clock_(clock),
      hooks_(std::move(hooks)),
      engineAddress_(std::move(engineAddress)) {}

Service::~Service() = default;

RpcReply Service::handle(const std::string& method, const std::string& request,
                         const Cancellation& cancellation) {
  if (!method.starts_with(servicePrefix)) return unimplemented(method);
  std::string cause = "unknown exception";
  try {
    return dispatch(method.substr(servicePrefix.size()), request, cancellation);
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): answered below
  }
  return {RpcCode::internal, "",
          printable(fmt::format("A bug in safenodepool {} stopped {}: {}. Please report it", releaseVersion(),
                                method.substr(servicePrefix.size()), cause))};
}

template <class Request>
RpcReply Service::forResource(const Request& request, const Cancellation& cancellation) {
  EngineLog log(engine(), request.urn(), clock_);
  const Urn urn = Urn::parse(request.urn());
  const Context context{clock_, cancellation, log, deadlineOf(request, clock_)};
  const Result<RpcReply> reply = provider_->resource(urn.type).and_then([&](Resource* resource) {
    return ResourceCall(*resource, provider_->call(context, request.urn(), urn.name), sendsOldInputs_)
        .answer(request);
  });
  return reply ? *reply : failure(reply.error(), log);
}

RpcReply Service::dispatch(const std::string& name, const std::string& bytes,
                           const Cancellation& cancellation) {
  const auto resourceCall = [&](const auto& request) { return forResource(request, cancellation); };
  if (name == "Check") return parsed<rpc::CheckRequest>(bytes, resourceCall);
  if (name == "Diff") return parsed<rpc::DiffRequest>(bytes, resourceCall);
  if (name == "Create") return parsed<rpc::CreateRequest>(bytes, resourceCall);
  if (name == "Read") return parsed<rpc::ReadRequest>(bytes, resourceCall);
  if (name == "Update") return parsed<rpc::UpdateRequest>(bytes, resourceCall);
  if (name == "Delete") return parsed<rpc::DeleteRequest>(bytes, resourceCall);

  if (name == "GetPluginInfo") return pluginInfo();
  if (name == "GetSchema") return parsed<rpc::GetSchemaRequest>(bytes, packageSchema);
  if (name == "CheckConfig") return parsed<rpc::CheckRequest>(bytes, checkConfig);
  if (name == "DiffConfig") return parsed<rpc::DiffRequest>(bytes, diffConfig);
  if (name == "Configure") {
    return parsed<rpc::ConfigureRequest>(bytes, [&](const auto& request) {
      sendsOldInputs_ = request.sends_old_inputs_to_delete();
      return configure(*provider_, request);
    });
  }
  if (name == "Invoke") {
    return parsed<rpc::InvokeRequest>(bytes, [&](const auto& request) {
      EngineLog log(engine(), "", clock_);
      const auto reply = invokeFunction(*provider_, {clock_, cancellation, log}, request);
      return reply ? *reply : failure(reply.error(), log);
    });
  }
  if (name == "Handshake") {
    return parsed<rpc::ProviderHandshakeRequest>(bytes, [&](const auto& request) {
      setEngineAddress(request.engine_address());
      rpc::ProviderHandshakeResponse response;
      response.set_accept_secrets(true);
      return success(response);
    });
  }
  if (name == "Attach") {
    return parsed<rpc::PluginAttach>(bytes, [&](const auto& request) {
      setEngineAddress(request.address());
      hooks_.onAttach();
      return RpcReply{};
    });
  }
  if (name == "Cancel") {
    hooks_.onCancel();
    return {};
  }
  return unimplemented(name);
}

void Service::setEngineAddress(const std::string& address) {
  const std::lock_guard lock(mutex_);
  if (address.empty() || address == engineAddress_) return;
  engineAddress_ = address;
  engine_.reset();
}

std::shared_ptr<RpcClient> Service::engine() {
  const std::lock_guard lock(mutex_);
  if (!engine_ && !engineAddress_.empty()) engine_ = hooks_.connectEngine(engineAddress_);
  return engine_;
}

}  // namespace snp::pulumi
