#include "rollout/steering/hooks.h"

#include <nlohmann/json.hpp>

#include "net/command.h"
#include "net/json.h"
#include "rollout/steering/call.h"

namespace snp {
namespace {

// An error also goes to the record, the state and the notifications, so it quotes none of this.
void showOutput(Run& run, const std::string& name, const std::string& output) {
  if (!output.empty()) run.context().reporter.warn(fmt::format("The {} hook says: {}", name, output));
}

Result<> callHook(Run& run, const Hook& hook, const std::string& name, const std::string& node,
                  const std::string& pool) {
  const Duration timeout = run.settings().readyTimeout;
  const Cancellation& stop = run.context().cancellation;
  if (!hook.command.empty()) {
    const CommandExit ended = exitOf({.argv = hook.command,
                                      .environment = {{"SAFENODEPOOL_HOOK", name},
                                                      {"SAFENODEPOOL_NODE", node},
                                                      {"SAFENODEPOOL_POOL", pool}},
                                      .timeout = timeout,
                                      .stop = &stop});
    if (ended.status == 0) return {};
    showOutput(run, name, ended.errors);
    return fail(Error{ErrorKind::failed, ended.text});
  }
  const HttpRequest request{"POST",
                            "",
                            {{"Content-Type", "application/json"}},
                            jsonText({{"hook", name}, {"node", node}, {"pool", pool}}),
                            timeout};
  const auto reply = callEndpoint(run.cluster(), hook.endpoint, request, stop);
  if (!reply) {
    showOutput(run, name, reply.error().message);
    return fail(ErrorKind::failed, "it got no answer");
  }
  return hook.endpoint.accepts(reply->status) ? Result<>()
                                              : fail(ErrorKind::failed, "it got HTTP {}", reply->status);
}

}  // namespace

NodeHook::NodeHook(Run& run, When when)
    : run_(run),
      hook_(when == When::beforeNode ? run.settings().beforeNode : run.settings().afterNode),
      name_(when == When::beforeNode ? "beforeNode" : "afterNode"),
      hasRun_(when == When::beforeNode ? &NodeMarks::beforeNodeRan : &NodeMarks::afterNodeRan) {}

Result<> NodeHook::runFor(const Names& nodes) {
  while (true) {
    SNP_LET(pending, poll(nodes));
    if (pending.empty()) return {};
    const Wait shown = wait();
    run_.show("", &shown);
    SNP_TRY(noteEnd(call_.await()));
  }
}

Result<Names> NodeHook::poll(const Names& nodes) {
  if (!hook_ || run_.journal().isGoingBack()) return {};
  SNP_TRY(noteEnd(call_.take()));
  Names pending = nodes;
  std::erase_if(pending, [&](const std::string& name) {
    const Node* node = lookUp(run_.snapshot().nodes, name);
    return node == nullptr || NodeMarks::of(*node).*hasRun_;
  });
  if (pending.empty() || call_.isBusy()) return pending;
  SNP_TRY(run_.mayGoOn());
  SNP_TRY(run_.steering().poll(true));
  node_ = *pending.begin();
  call_.start(run_.clock(), [this, &hook = *hook_, pool = run_.journal().record().name] {
    return callHook(run_, hook, name_, node_, pool);
  });
  return pending;
}

Result<> NodeHook::noteEnd(const std::optional<Result<>>& call) {
  if (!call) return {};
  SNP_TRY(run_.mayGoOn());
  if (!*call) {
    return fail(ErrorKind::blocked,
                "the {} hook failed for node {}, which is kept: {}. Fix rollout.hooks.{} or what it calls.",
                name_, node_, call->error().message, name_);
  }
  return run_.mark({node_}, [&](const Node&, NodeMarks& marks) { marks.*hasRun_ = true; });
}

}  // namespace snp
