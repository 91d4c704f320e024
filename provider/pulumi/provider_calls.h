#pragma once

#include "pulumi/replies.h"
#include "resource/provider.h"

// The engine's calls that concern no resource.
namespace snp::pulumi {

RpcReply pluginInfo();
RpcReply packageSchema(const pulumirpc::GetSchemaRequest& request);
RpcReply checkConfig(const pulumirpc::CheckRequest& request);
// Never says replace: the engine would replace every pool, for new credentials.
RpcReply diffConfig(const pulumirpc::DiffRequest& request);
RpcReply configure(Provider& provider, const pulumirpc::ConfigureRequest& request);
Result<RpcReply> invokeFunction(const Provider& provider, const Context& context,
                                const pulumirpc::InvokeRequest& request);

}  // namespace snp::pulumi
