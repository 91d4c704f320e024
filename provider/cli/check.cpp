#include <nlohmann/json.hpp>

#include "base/secret.h"
#include "base/text.h"
#include "base/threads.h"
#include "cli/rollout_flags.h"
#include "model/keys.h"
#include "model/offers.h"
#include "rollout/node_route.h"
#include "rollout/preflight.h"
#include "rollout/record/record.h"

namespace snp::cli {
namespace {

using OrderedJson = nlohmann::ordered_json;

// Raise it only if a reader of the last format would misread the new one.
constexpr int jsonFormat = 1;

struct Verdict {
  Selector selector;
  Names nodes;
  Preflight preflight;
  std::unique_ptr<Task> cleanUp;  // frees the cluster's objects while the verdict is printed

  int64_t count(Severity severity) const { return std::ssize(withSeverity(preflight.findings, severity)); }
};

const char* nameOf(Severity severity) {
  return severity == Severity::blocker ? "blocker" : severity == Severity::warning ? "warning" : "note";
}

// By the record of the node's pool, if it has one that we may read.
std::optional<Duration> lastBootTime(Cluster& cluster, const Node& node) {
  const std::string pool = valueOf(node.labels, keys::pool);
  if (pool.empty()) return std::nullopt;
  for (const Document& document : cluster.listDocuments().value_or(std::vector<Document>{})) {
    const auto record = decodeRecord(document);
    if (record && record->applied && record->applied->logicalName == pool) return record->bootTime;
  }
  return std::nullopt;
}

PlanFormat formatFrom(const Arguments& arguments) {
  if (arguments.has("--markdown")) return PlanFormat::markdown;
  return arguments.has("--plan") ? PlanFormat::table : planFormatOfEnvironment();
}

Result<Verdict> judge(const Invocation& call) {
  if (call.arguments.has("--json") && call.arguments.has("--markdown"))
    return fail(ErrorKind::invalid, "--json and --markdown are two formats. Give one of them.");
  const bool hasSelector = call.arguments.has("--selector");
  SNP_LET(selector, hasSelector ? call.arguments.selector("--selector") : Selector());
  SNP_LET(settings, settingsFrom(call.arguments));
  Invocation brief = call;
  brief.context.impatient = true;
  SNP_LET(cluster, brief.connect());
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  if (!hasSelector) {
    return fail(ErrorKind::invalid, "Choose the nodes with --selector. {}",
                suggestSelectors(cluster->snapshot()));
  }
  const Names nodes = selectNodes(cluster->snapshot(), selector);
  if (nodes.empty()) {
    return fail(ErrorKind::invalid, "No node matches {}. {}", selector.text(),
                suggestSelectors(cluster->snapshot()));
  }
  const PreflightInput input{
      .leaving = nodes,
      .expected = {.count = static_cast<int>(nodes.size()),
                   .bootTime = lastBootTime(*cluster, cluster->snapshot().nodes.at(*nodes.begin()))},
      .occasion = Occasion::check};
  SNP_LET(preflight, checkMoves(call.context, *cluster, settings, input));
  auto cleanUp = startOnThread([done = std::shared_ptr(std::move(cluster))]() mutable { done.reset(); });
  return Verdict{selector, nodes, std::move(preflight), std::move(cleanUp)};
}

void printText(Console& console, const Verdict& verdict, PlanFormat format) {
  const Preflight& preflight = verdict.preflight;
  const bool markdown = format == PlanFormat::markdown;
  console.print(fmt::format("Replacing the {} of {} with new ones like them:\n{}",
                            counted(std::ssize(verdict.nodes), "node"), verdict.selector.text(),
                            preflight.text(format)));
  for (const auto& [severity, tone] :
       {std::pair{Severity::warning, Tone::warning}, {Severity::blocker, Tone::bad}}) {
    if (verdict.count(severity) == 0) continue;
    console.print("");
    const Findings findings = withSeverity(preflight.findings, severity);
    console.print(fmt::format("{}:\n{}", counted(std::ssize(findings), nameOf(severity)),
                              markdown ? markdownOf(findings) : describe(findings, format)),
                  tone);
  }
  if (const std::string offers = describeOffers(preflight.findings, console.frontEnd()); !offers.empty()) {
    const size_t blockAt = offers.find('\n');
    console.print(markdown
                      ? fmt::format("\n{}\n```sh{}\n```", offers.substr(0, blockAt), offers.substr(blockAt))
                      : offers);
  }
  console.print("");
  if (blocks(preflight.findings)) {
    console.print("Blocked: a rollout would be refused. Nothing was changed.", Tone::bad);
  } else {
    console.print("Nothing blocks a rollout. Nothing was changed.", Tone::good);
  }
}

OrderedJson secondsOf(std::optional<Duration> time) {
  return time ? OrderedJson(std::chrono::round<std::chrono::seconds>(*time).count()) : OrderedJson();
}

OrderedJson jsonOf(const ChangePlan& plan) {
  OrderedJson workloads = OrderedJson::array();
  for (const WorkloadPlan& workload : plan.workloads) {
    workloads.push_back({{"namespace", workload.ns},
                         {"name", workload.name},
                         {"kind", workload.kind},
                         {"pods", workload.pods},
                         {"method", nameOf(workload.method)},
                         {"reason", redact(workload.reason)},
                         {"ready", workload.ready},
                         {"fewestReady", workload.fewestReady},
                         {"seconds", secondsOf(workload.time)},
                         {"localFiles", workload.localFiles}});
  }
  const Estimate& estimate = plan.estimate;
  return {{"estimate",
           {{"seconds", secondsOf(estimate.total())},
            {"bootSeconds", secondsOf(estimate.boot)},
            {"moveSeconds", secondsOf(estimate.moves)},
            {"soakSeconds", secondsOf(estimate.soak)},
            {"removalSeconds", secondsOf(estimate.removal)},
            {"longestPart", estimate.longestPart()},
            {"slowestWorkload", estimate.slowest}}},
          {"workloads", workloads}};
}

OrderedJson jsonOf(const Override& offer) {
  OrderedJson json{{"namespace", offer.ns}, {"workload", offer.workload}};
  if (offer.move) json["move"] = nameOf(*offer.move);
  if (offer.evictAfter) json["evictAfter"] = formatDuration(*offer.evictAfter);
  if (offer.allowGap) json["allowGap"] = true;
  if (offer.allowDataLoss) json["allowDataLoss"] = true;
  return json;
}

OrderedJson jsonOf(const Verdict& verdict) {
  const Preflight& preflight = verdict.preflight;
  OrderedJson findings = OrderedJson::array();
  OrderedJson plan = jsonOf(preflight.plan);
  plan["notes"] = OrderedJson::array();
  for (const auto& finding : preflight.findings) {
    OrderedJson entry{{"severity", nameOf(finding.severity())},
                      {"code", finding.code.name},
                      {"subject", redact(finding.subject)},
                      {"cause", redact(finding.cause)},
                      {"wayOn", redact(finding.blocks() ? adviceOf(finding) : finding.wayOn)},
                      {"accepted", finding.isAccepted()}};
    (finding.severity() == Severity::note ? plan["notes"] : findings).push_back(std::move(entry));
  }
  OrderedJson overrides = OrderedJson::array();
  for (const Override& offer : offersOf(preflight.findings)) overrides.push_back(jsonOf(offer));
  return {{"format", jsonFormat},
          {"result", blocks(preflight.findings) ? "blocked" : "clean"},
          {"selector", verdict.selector.text()},
          {"nodes", verdict.nodes},
          {"counts",
           {{"nodes", verdict.nodes.size()},
            {"workloads", preflight.workloads},
            {"pods", preflight.pods},
            {"surged", preflight.surged},
            {"evicted", preflight.evicted},
            {"awaited", preflight.awaited},
            {"left", preflight.left},
            {"blockers", verdict.count(Severity::blocker)},
            {"warnings", verdict.count(Severity::warning)},
            {"notes", verdict.count(Severity::note)}}},
          {"findings", findings},
          {"overrides", overrides},
          {"plan", plan}};
}

OrderedJson jsonOf(const Error& error) {
  return {{"format", jsonFormat}, {"result", "failed"}, {"error", redact(error.message)}};
}

Result<Exit> check(const Invocation& call) {
  const auto verdict = judge(call);
  if (call.arguments.has("--json")) {
    const OrderedJson json = verdict ? jsonOf(*verdict) : jsonOf(verdict.error());
    call.console.print(json.dump(2, ' ', true, OrderedJson::error_handler_t::replace));
  } else if (verdict) {
    printText(call.console, *verdict, formatFrom(call.arguments));
  }
  // Only findings may exit as blocked.
  if (!verdict) return fail(Error{ErrorKind::failed, verdict.error().message});
  return blocks(verdict->preflight.findings) ? Exit::blocked : Exit::done;
}

}  // namespace

Command checkCommand() {
  return {"check", "Say whether these nodes could be replaced safely. Changes nothing",
          "It assumes new nodes like the old ones, and needs only read access.\n"
          "Exit codes: 0 nothing blocks, 1 the check failed, 2 blocked.\n\n"
          "Examples:\n"
          "  safenodepool check --selector cloud.google.com/gke-nodepool=workers\n"
          "  safenodepool check --selector pool=a --plan --soak 5m\n"
          "  safenodepool check --selector pool=a --override '{workload: db, allowGap: true}'",
          withRolloutFlags({{"--selector", "SELECTOR",
                             "The nodes, by label, as for kubectl. Without it, the pools are listed"},
                            {"--plan", "", "List every workload with its method and time, and every finding"},
                            {"--markdown", "", "The same as Markdown, for a change ticket"},
                            {"--json", "", "Print the result as JSON"}}),
          check};
}

}  // namespace snp::cli
