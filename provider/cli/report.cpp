#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/text.h"
#include "cli/command.h"
#include "cli/report_page.h"

namespace snp::cli {
namespace {

Result<Record> chooseRecord(Cluster& cluster, const std::string& wanted) {
  SNP_LET(documents, cluster.listDocuments());
  std::vector<Record> matches;
  std::vector<std::string> known;
  std::optional<Error> unreadable;
  for (const auto& document : documents) {
    auto record = decodeRecord(document);
    if (!record) {
      unreadable = record.error();
      continue;
    }
    known.push_back(fmt::format("{} ({})", record->name, record->lineage));
    if (wanted.empty() || wanted == record->name || wanted == record->lineage)
      matches.push_back(std::move(*record));
  }
  if (matches.size() == 1) return std::move(matches.front());
  if (matches.empty() && unreadable) return fail(*unreadable);
  if (known.empty())
    return fail(ErrorKind::notFound, "this cluster has no pool, guard or move of safenodepool's.");
  return fail(ErrorKind::invalid, "{}. Give --pool one name or lineage of these: {}.",
              matches.empty() ? fmt::format(R"(there is no pool "{}")", wanted) : "there are several pools",
              listSome(known, 20));
}

Result<Exit> report(const Invocation& call) {
  for (const char* name : {"--pool", "--output"}) {
    if (call.arguments.has(name) && call.arguments.text(name).empty())
      return fail(ErrorKind::invalid, "{} is empty. Give it a value, or leave it out.", name);
  }
  SNP_LET(cluster, call.connect());
  SNP_LET(record, chooseRecord(*cluster, call.arguments.text("--pool")));
  SNP_LET(page, reportPage(record));
  const std::string path = call.arguments.has("--output") ? call.arguments.text("--output") : "report.html";
  std::ofstream file(path, std::ios::binary);
  file << page;
  file.close();
  if (!file) {
    return fail(ErrorKind::failed, "cannot write {}: {}. Choose another --output.", path,
                std::generic_category().message(errno));
  }
  call.console.print(fmt::format("Wrote the report on {} to {}.", record.name, path));
  return Exit::done;
}

}  // namespace

Command reportCommand() {
  return {"report",
          "Write an HTML page about a pool's last rollout",
          "It changes nothing in the cluster. The page needs no other file, and has no script.\n\n"
          "Example:\n"
          "  safenodepool report --pool workers --output workers.html",
          {{"--pool", "NAME|LINEAGE", "Which one, if there are several"},
           {"--output", "FILE", "Where to write it (default: report.html)"}},
          report};
}

}  // namespace snp::cli
