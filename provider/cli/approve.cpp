#include "cli/command.h"
#include "fleet/gate_log.h"

namespace snp::cli {
namespace {

constexpr size_t idLength = 16;

Result<Exit> approve(const Invocation& call) {
  const bool ofDrift = call.arguments.has("--drift");
  if (ofDrift == call.arguments.has("--change"))
    return fail(ErrorKind::invalid, "Give either --change or --drift, as the gate's refusal prints it.");
  const char* flag = ofDrift ? "--drift" : "--change";
  const std::string id = call.arguments.text(flag);
  if (id.size() != idLength || id.find_first_not_of("0123456789abcdef") != std::string::npos)
    return fail(ErrorKind::invalid, "{} must be the {} hex digits that the gate's refusal prints.", flag,
                idLength);
  SNP_LET(cluster, call.connect());
  SNP_TRY(addToGateLog(*cluster, ofDrift ? fleet::Entry::drift : fleet::Entry::change, id, "approved",
                       call.context.clock.wallNow()));
  call.console.print(
      fmt::format("Approved {} {} in this cluster. Apply again.", ofDrift ? "drift" : "change", id),
      Tone::good);
  return Exit::done;
}

}  // namespace

Command approveCommand() {
  return {"approve",
          "Let one change, or one drifted value, pass a FleetGate",
          "The gate's refusal prints the id. Use the kubeconfig of the cluster that it names.\n\n"
          "Example:\n"
          "  safenodepool approve --change 5d41402abc4b2a76 --context prod",
          {{"--change", "ID", "The change that waits for an approval"},
           {"--drift", "ID", "A drifted value that is to stay"}},
          approve};
}

}  // namespace snp::cli
