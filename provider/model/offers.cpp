#include "model/offers.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace snp {
namespace {

void merge(Override& sum, const Override& more) {
  // A pod that is left needs no other way to move.
  if (sum.move != Move::leave)
    sum.move = more.move == Move::leave ? more.move : std::max(sum.move, more.move);
  if (more.evictAfter) sum.evictAfter = more.evictAfter;
  sum.allowGap |= more.allowGap;
  sum.allowDataLoss |= more.allowDataLoss;
}

std::string whatItGivesUp(const Override& offer) {
  std::vector<std::string> losses;
  if (offer.allowDataLoss) losses.emplace_back("its data on the old nodes is lost");
  if (offer.move == Move::leave) losses.emplace_back("its pods stop with the old machines");
  if (offer.move == Move::forceDelete) losses.emplace_back("its budget is ignored");
  if (offer.move == Move::surge) losses.emplace_back("its budget does not hold a pod that has been replaced");
  if (offer.move == Move::evict) losses.emplace_back("each pod stops before its replacement starts");
  if (offer.evictAfter) losses.emplace_back("its work in progress is cut short");
  if (offer.allowGap) {
    losses.emplace_back(offer.move ? "it may be down and not come back"
                                   : "it may be down for a while, and requests may fail");
  }
  return join(losses, "; ");
}

std::string inQuotes(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + "\"";
}

// YAML would read some names as a number, a boolean or null.
std::string yamlText(const std::string& name) {
  static const Names keywords{"y", "n", "yes", "no", "on", "off", "true", "false", "null"};
  const auto isPlain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '/'; };
  const bool startsWithLetter = !name.empty() && absl::ascii_isalpha(name.front());
  return startsWithLetter && std::ranges::all_of(name, isPlain) && !keywords.contains(name) ? name
                                                                                            : inQuotes(name);
}

std::string asYaml(const Override& offer) {
  std::vector<std::string> fields{"namespace: " + yamlText(offer.ns),
                                  "workload: " + yamlText(offer.workload)};
  if (offer.move) fields.push_back(fmt::format("move: {}", nameOf(*offer.move)));
  if (offer.evictAfter) fields.push_back("evictAfter: " + formatDuration(*offer.evictAfter));
  if (offer.allowGap) fields.emplace_back("allowGap: true");
  if (offer.allowDataLoss) fields.emplace_back("allowDataLoss: true");
  return fmt::format("{{{}}}", join(fields, ", "));
}

std::string asHcl(const Override& offer) {
  std::vector<std::string> fields{"namespace = " + inQuotes(offer.ns),
                                  "workload = " + inQuotes(offer.workload)};
  if (offer.move) fields.push_back("move = " + inQuotes(nameOf(*offer.move)));
  if (offer.evictAfter) fields.push_back("evict_after = " + inQuotes(formatDuration(*offer.evictAfter)));
  if (offer.allowGap) fields.emplace_back("allow_gap = true");
  if (offer.allowDataLoss) fields.emplace_back("allow_data_loss = true");
  return fmt::format("{{ {} }}", join(fields, ", "));
}

// Every line is indented, so that Terraform does not wrap it.
std::string blockOf(const std::vector<Override>& offers, FrontEnd frontEnd) {
  std::vector<std::string> lines;
  for (const Override& offer : offers) {
    const std::string loss = whatItGivesUp(offer);
    if (frontEnd == FrontEnd::pulumi) lines.push_back(fmt::format("    - {} # {}", asYaml(offer), loss));
    if (frontEnd == FrontEnd::terraform) lines.push_back(fmt::format("    {}, # {}", asHcl(offer), loss));
    // A shell allows no comment before a continued line, so this one is YAML's.
    if (frontEnd == FrontEnd::command)
      lines.push_back(fmt::format("  --override '{} # {}'", asYaml(offer), loss));
  }
  if (frontEnd == FrontEnd::command) return join(lines, " \\\n");
  if (frontEnd == FrontEnd::terraform) return fmt::format("  overrides = [\n{}\n  ]", join(lines, "\n"));
  return "  overrides:\n" + join(lines, "\n");
}

}  // namespace

std::vector<Override> offersOf(const Findings& findings) {
  std::map<std::pair<std::string, std::string>, Override> byWorkload;
  for (const Finding& finding : findings) {
    if (!finding.blocks() || !finding.offer) continue;
    std::vector<Override> all = finding.furtherOffers;
    all.push_back(*finding.offer);
    for (const Override& offer : all)
      merge(byWorkload.try_emplace({offer.ns, offer.workload}, offer).first->second, offer);
  }
  std::vector<Override> offers;
  offers.reserve(byWorkload.size());
  for (auto& [workload, offer] : byWorkload) offers.push_back(std::move(offer));
  return offers;
}

std::string describeBlockers(const Findings& findings, FrontEnd frontEnd) {
  const std::string offers = describeOffers(findings, frontEnd);
  return describe(withSeverity(findings, Severity::blocker)) + (offers.empty() ? "" : "\n" + offers);
}

std::string describeOffers(const Findings& findings, FrontEnd frontEnd) {
  const std::vector<Override> offers = offersOf(findings);
  if (offers.empty()) return {};
  return fmt::format("{}, {}, before any overrides that you have:\n{}", offersHeading,
                     frontEnd == FrontEnd::command ? "add these flags" : "put this under rollout",
                     blockOf(offers, frontEnd));
}

std::string adviceOf(const Finding& finding) {
  if (!finding.offer) return finding.wayOn;
  return fmt::format("{} To accept that {}, add {} to rollout.overrides.", finding.wayOn,
                     whatItGivesUp(*finding.offer), asYaml(*finding.offer));
}

}  // namespace snp
