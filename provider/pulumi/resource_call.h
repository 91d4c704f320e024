#pragma once

#include <string>

#include "pulumi/replies.h"
#include "resource/resource.h"

namespace snp::pulumi {

// Translates one of the engine's calls about one resource. An error is a plain failure.
class ResourceCall {
 public:
  // `sendsOldInputs`: the engine sends a resource's stored inputs with each call that has its state.
  ResourceCall(Resource& resource, EngineCall call, bool sendsOldInputs);

  Result<RpcReply> answer(const pulumirpc::CheckRequest& request);
  Result<RpcReply> answer(const pulumirpc::DiffRequest& request);
  Result<RpcReply> answer(const pulumirpc::CreateRequest& request);
  Result<RpcReply> answer(const pulumirpc::ReadRequest& request);
  Result<RpcReply> answer(const pulumirpc::UpdateRequest& request);
  Result<RpcReply> answer(const pulumirpc::DeleteRequest& request);

 private:
  Properties receive(const Struct& message);
  Result<Properties> receiveState(const Struct& state, const Struct& oldInputs);
  // With the secrets of the inputs, and the outputs that would give those away.
  Properties secured(Json state, Names secrets) const;
  RpcReply unfinished(const Stored& stored, const Names& secrets, const std::string& reason) const;

  Resource& resource_;
  Shape inputs_;
  EngineCall call_;
  bool sendsOldInputs_;
};

}  // namespace snp::pulumi
