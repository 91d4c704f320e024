#include "resource/plan_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <fstream>

#include "base/crypto.h"
#include "base/text.h"
#include "model/offers.h"
#include "net/descriptor.h"
#include "net/printable.h"
#include "net/user_file.h"

namespace snp {
namespace {

constexpr const char* variable = "SAFENODEPOOL_PLAN_FILE";

std::string sectionOf(const EngineCall& call, std::string_view kind, const std::string& plan,
                      const Findings& findings) {
  const std::string stack = call.stack();
  std::string text = fmt::format("### {} {}{}\n\n{}\n", kind, escapeMarkdown(call.logicalName),
                                 stack.empty() ? "" : " in " + escapeMarkdown(stack), plan);
  for (const auto& [severity, noun] :
       {std::pair{Severity::blocker, "blocker"}, {Severity::warning, "warning"}}) {
    const Findings chosen = withSeverity(findings, severity);
    if (!chosen.empty())
      text += fmt::format("\n**{}:**\n{}\n", counted(std::ssize(chosen), noun), markdownOf(chosen));
  }
  if (const std::string offers = describeOffers(findings, call.context.reporter.frontEnd()); !offers.empty())
    text += fmt::format("\n```\n{}\n```\n", offers);
  return printable(text);
}

// Comments mark each resource's section, so that a second preview replaces it.
std::string withSection(std::string file, const std::string& id, const std::string& section) {
  const std::string start = fmt::format("<!-- safenodepool {} -->\n", id);
  const std::string end = fmt::format("\n<!-- end of {} -->\n", id);
  const size_t from = std::min(file.find(start), file.size());
  const size_t to = file.find(end, from);
  return file.replace(from, to == std::string::npos ? 0 : to + end.size() - from, start + section + end);
}

}  // namespace

Result<> writePlanFile(const EngineCall& call, std::string_view kind, const std::string& plan,
                       const Findings& findings) {
  const std::string path = expandHome(environmentVariable(variable));
  if (path.empty()) return {};
  const auto cannotWrite = [&] {
    return fail(ErrorKind::invalid, "{}: cannot write {}: {}. Name a file in a folder that exists", variable,
                path, systemMessage(errno));
  };
  // An engine previews several resources at once, and may start several providers.
  constexpr mode_t everyoneReads = 0644;
  const Descriptor lock(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, everyoneReads));
  if (!lock.open() || flock(lock.get(), LOCK_EX) != 0) return cannotWrite();
  auto before = readUserFile(path);
  if (!before) return failWhile(variable, before.error());
  std::ofstream file(path, std::ios::binary);
  file << withSection(std::move(*before), shortHash(call.address), sectionOf(call, kind, plan, findings));
  file.close();
  if (!file) return cannotWrite();
  return {};
}

}  // namespace snp
