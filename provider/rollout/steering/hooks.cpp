#include "rollout/steering/hooks.h"

#include <nlohmann/json.hpp>

#include "net/command.h"
#include "net/json.h"
#include "rollout/steering/call.h"

namespace snp {
namespace {

Result<> callHook(Run& run, const Hook& hook, const std::string& name, const std::string& node) {
  const std::string& pool = run.journal().record().name;
  const Duration timeout = run.settings().readyTimeout;
  const Cancellation& stop = run.context().cancellation;
  if (!hook.command.empty()) {
    SNP_LET(ended, exitOf({.argv = hook.command,
                           .environment = {{"SAFENODEPOOL_HOOK", name},
                                           {"SAFENODEPOOL_NODE", node},
                                           {"SAFENODEPOOL_POOL", pool}},
                           .timeout = timeout,
                           .stop = &stop}));
    return ended.status == 0 ? Result<>() : fail(Error{ErrorKind::failed, ended.text});
  }
  const HttpRequest request{"POST",
                            "",
                            {{"Content-Type", "application/json"}},
                            jsonText({{"hook", name}, {"node", node}, {"pool", pool}}),
                            timeout};
  SNP_LET(reply, callEndpoint(run.cluster(), hook.endpoint, request, stop));
  return hook.endpoint.accepts(reply.status) ? Result<>()
                                             : fail(ErrorKind::failed, "it got HTTP {}", reply.status);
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
      return fail(
          ErrorKind::blocked,
          "the {} hook failed for node {}, which is kept: {}. Mend rollout.hooks.{} or what it calls.", name,
          nodeName, called.error().message, name);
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
