#include "pulumi/provider_calls.h"

#include "base/release.h"

namespace snp::pulumi {
namespace {

Properties receiveConfig(const Struct& message) {
  Properties config = decode(message);
  for (const auto& key : Shape::ofConfig().secretKeys()) config.markSecret(key);
  config.teachSecrets();
  return config;
}

// Without what the engine keeps there for itself.
Json ourSettings(const Properties& config) {
  Json settings = Json::object();
  for (const auto& [key, value] : config.value.items()) {
    if (key != "version" && key != "pluginDownloadURL" && !key.starts_with("__")) settings[key] = value;
  }
  return settings;
}

}  // namespace

RpcReply pluginInfo() {
  pulumirpc::PluginInfo response;
  response.set_version(releaseVersion());
  return success(response);
}

RpcReply packageSchema(const pulumirpc::GetSchemaRequest& request) {
  if (request.version() != 0) return {RpcCode::invalidArgument, "", "Only schema format 0 is known"};
  Json schema = schemaDocument();
  schema["version"] = releaseVersion();
  pulumirpc::GetSchemaResponse response;
  response.set_schema(schema.dump());
  return success(response);
}

RpcReply checkConfig(const pulumirpc::CheckRequest& request) {
  const Properties config = receiveConfig(request.news());
  pulumirpc::CheckResponse response;
  *response.mutable_inputs() = encode(config);
  addFailures(Shape::ofConfig().check(ourSettings(config)).problems, *response.mutable_failures());
  return success(response);
}

RpcReply diffConfig(const pulumirpc::DiffRequest& request) {
  const Json before = receiveConfig(request.olds()).value;
  const Json after = receiveConfig(request.news()).value;
  Json both = before;
  both.update(after);
  pulumirpc::DiffResponse response;
  for (const auto& item : both.items()) {
    const std::string& key = item.key();
    if (!key.starts_with("__") && member(before, key) != member(after, key)) response.add_diffs(key);
  }
  response.set_changes(response.diffs().empty() ? pulumirpc::DiffResponse::DIFF_NONE
                                                : pulumirpc::DiffResponse::DIFF_SOME);
  return success(response);
}

RpcReply configure(Provider& provider, const pulumirpc::ConfigureRequest& request) {
  if (const auto done = provider.configure(ourSettings(receiveConfig(request.args()))); !done) {
    return {RpcCode::invalidArgument, "", printable(done.error().message)};
  }
  pulumirpc::ConfigureResponse response;
  response.set_acceptsecrets(true);
  response.set_supportspreview(true);
  return success(response);
}

Result<RpcReply> invokeFunction(const Provider& provider, const Context& context,
                                const pulumirpc::InvokeRequest& request) {
  SNP_LET(function, provider.function(request.tok()));
  const Properties arguments = decode(request.args());
  arguments.teachSecrets();
  const Checked checked = Shape::ofArguments(request.tok()).check(arguments.value);
  pulumirpc::InvokeResponse response;
  addFailures(checked.problems, *response.mutable_failures());
  if (checked.problems.empty() && !containsUnknown(checked.value)) {
    SNP_LET(result, function->invoke(provider.call(context, "", ""), checked.value));
    *response.mutable_return_() = encode({result});
  }
  return success(response);
}

}  // namespace snp::pulumi
