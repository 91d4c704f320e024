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

Result<> callHook(Run& run, const Hook& hook, const std::string& name, const std::string& node) {
  const std::string& pool = run.journal().record().name;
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

Result<> runForEach(Run& run, const std::optional<Hook>& hook, const char* name, bool NodeMarks::*hasRun,
                    const Names& nodes) {
  if (!hook || run.steering().isTurningBack()) return {};
  for (const auto& nodeName : nodes) {
    const Node* node = lookUp(run.snapshot().nodes, nodeName);
    if (node == nullptr || NodeMarks::of(*node).*hasRun) continue;
    SNP_TRY(run.mayGoOn());
    SNP_TRY(run.steering().poll());
    const Wait wait{fmt::format("the {} hook of node {}", name, nodeName)};
    run.show("", &wait);
    const auto called = callHook(run, *hook, name, nodeName);
    SNP_TRY(run.mayGoOn());
    if (!called) {
      return fail(ErrorKind::blocked,
                  "the {} hook failed for node {}, which is kept: {}. Fix rollout.hooks.{} or what it calls.",
                  name, nodeName, called.error().message, name);
    }
    SNP_TRY(run.mark({nodeName}, [&](const Node&, NodeMarks& marks) { marks.*hasRun = true; }));
  }
  return {};
}

}  // namespace

Result<> runBeforeNode(Run& run, const Names& nodes) {
  return runForEach(run, run.settings().beforeNode, "beforeNode", &NodeMarks::beforeNodeRan, nodes);
}

Result<> runAfterNode(Run& run, const Names& nodes) {
  return runForEach(run, run.settings().afterNode, "afterNode", &NodeMarks::afterNodeRan, nodes);
}

}  // namespace snp
