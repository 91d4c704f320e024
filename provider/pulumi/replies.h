#pragma once

#include <string>

#include "base/context.h"
#include "plugin/rpc.h"
#include "pulumi.pb.h"
#include "pulumi/values.h"

// A failure travels in the call's trailer. The engine's gRPC takes 16 MiB there today, but is moving to
// 8 KiB, and past the limit the engine gets neither the message nor the state. So failures stay below that.
namespace snp::pulumi {

RpcReply success(const google::protobuf::Message& response);
// Of a long message, the whole goes to `reporter`.
RpcReply failure(const Error& error, Reporter& reporter);

// Makes the engine store the state, and call Update next time. To make it fit, the largest members of the
// state are left out, as far as they are lists of outputs or are named in `restorable`.
RpcReply partialFailure(const std::string& id, Properties state, const Names& restorable,
                        const std::string& reason, Reporter& reporter);
// Puts back what partialFailure() left out, from the inputs that the engine stored with that state.
Result<Properties> restoreState(Properties state, const Properties& oldInputs);

void addFailures(const InputProblems& problems,
                 google::protobuf::RepeatedPtrField<pulumirpc::CheckFailure>& failures);

}  // namespace snp::pulumi
