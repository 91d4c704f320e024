#include "model/detachment.h"

#include "base/text.h"

namespace snp {

std::optional<Detachment> Detachment::of(const Pod& pod) {
  const auto parts = split(valueOf(pod.annotations, keys::detached), ' ');
  if (parts.size() < 7 || parts[0] != "v1") return std::nullopt;
  return Detachment{parts[1],
                    parts[2],
                    parts[3],
                    parts[4],
                    parseInteger(parts[5]).value_or(0),
                    static_cast<int>(parseInteger(parts[6]).value_or(0)),
                    parts.size() > 7 ? parts[7] : keys::templateHash};
}

std::string Detachment::text() const {
  const std::string otherLabel = hashLabel == keys::templateHash ? "" : " " + hashLabel;
  return fmt::format("v1 {} {} {} {} {} {}{}", lineage, workloadUid, replicaSetUid, templateHash, generation,
                     replicas, otherLabel);
}

bool isDetachedBy(const Pod& pod, const std::string& lineage) {
  const auto note = Detachment::of(pod);
  return note && note->lineage == lineage;
}

}  // namespace snp
