#pragma once

namespace snp {

// The ConfigMap that holds approvals and skipped gates. No lineage's record can have this name, and
// Cluster::listDocuments() leaves it out.
inline constexpr const char* gateDocumentName = "safenodepool.gates";

}  // namespace snp
