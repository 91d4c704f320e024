#include "cli/command.h"
#include "resource/fleet_stages.h"

namespace snp::cli {
namespace {

Result<std::vector<fleet::Member>> membersFrom(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  if (!arguments.has("--stage")) {
    SNP_TRY(call.connect());
    const std::string context = arguments.text("--context");
    return std::vector<fleet::Member>{
        {.blank = {"-", context.empty() ? "current" : context},
         .kubeconfig = {.text = arguments.text("--kubeconfig"), .context = context}}};
  }
  if (arguments.has("--kubeconfig") || arguments.has("--context"))
    return fail(ErrorKind::invalid,
                "Each --stage names its own cluster. Leave out --kubeconfig and --context.");
  auto members = parseMembers(arguments.all("--stage"));
  if (!members) return failWhile("--stage", members.error());
  return members;
}

Result<Exit> drift(const Invocation& call) {
  SNP_LET(members, membersFrom(call));
  const fleet::Report report = fleet::look(members, call.context);
  call.console.print(call.arguments.has("--json") ? jsonTextOf(report) : tableOf(report));
  if (!isComplete(report)) return fail(ErrorKind::failed, "Not every cluster could be found and read.");
  return hasDrift(report) ? Exit::blocked : Exit::done;
}

}  // namespace

Command driftCommand() {
  return {"drift",
          "Show where pools differ from what was last applied. Changes nothing",
          "With no --stage, it judges the kubeconfig's cluster by its nodes.\n"
          "Exit codes: 0 no drift, 1 a cluster could not be found or read, 2 drift.\n\n"
          "Example:\n"
          "  safenodepool drift --stage '{name: dev, exoscale: {zone: ch-gva-2, cluster: dev}}' \\\n"
          "                     --stage '{name: prod, kubeconfig: prod.yaml}'",
          {{"--stage", "STAGE", "A cluster, as in a FleetGate's stages, or @FILE", Option::Use::repeated},
           {"--json", "", "Print one line of JSON"}},
          drift};
}

}  // namespace snp::cli
