#pragma once

#include "terraform.pb.h"
#include "terraform/diagnostics.h"

// Our plain values as the protocol's messages.
namespace snp::terraform {

tfwire::SchemaResponse schemaMessage(const Types& types);
tfwire::Path pathMessage(const Path& path);
tfwire::Diagnostic diagnosticMessage(const Diagnostic& diagnostic);

}  // namespace snp::terraform
