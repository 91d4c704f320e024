#include "fleet/gate_log.h"

#include <algorithm>

#include "base/secret.h"
#include "kube/gate_document.h"

namespace snp::fleet {
namespace {

// A ConfigMap holds 1 MiB.
constexpr size_t mostEntries = 300;
constexpr size_t longestText = 2000;
constexpr int mostTries = 5;

std::string prefixOf(Entry kind) {
  return kind == Entry::change ? "change." : kind == Entry::drift ? "drift." : "skip.";
}

}  // namespace

Result<Labels> readGateLog(Cluster& cluster) {
  SNP_LET(document, cluster.readDocument(gateDocumentName));
  return document ? document->data : Labels{};
}

Names idsIn(const Labels& log, Entry kind) {
  const std::string prefix = prefixOf(kind);
  Names ids;
  for (const auto& [key, value] : log) {
    if (key.starts_with(prefix)) ids.insert(key.substr(prefix.size()));
  }
  return ids;
}

Result<> addToGateLog(Cluster& cluster, Entry kind, const std::string& id, const std::string& text,
                      WallTime now) {
  for (int tries = 1;; ++tries) {
    SNP_LET(stored, cluster.readDocument(gateDocumentName));
    Document document = stored.value_or(Document{gateDocumentName});
    Labels& log = document.data;
    while (log.size() >= mostEntries)
      log.erase(std::ranges::min_element(log, {}, &Labels::value_type::second));
    log[prefixOf(kind) + id] = formatTime(now) + " " + redact(text).substr(0, longestText);
    const auto written = cluster.writeDocument(document);
    if (written) return {};
    if (!failedWith(written, ErrorKind::conflict) || tries == mostTries) return fail(written.error());
  }
}

}  // namespace snp::fleet
