#pragma once

#include "terraform/attributes.h"

// What every configuration gets before the resource layer sees it.
namespace snp::terraform {

// Makes redact() hide the value's sensitive attributes.
void teachSecrets(const Attribute& attribute, const Json& value);
// Terraform turns the number 1.30 into the text "1.3" before we could refuse it. Takes our own form.
InputProblems truncatedVersions(const Attribute& attribute, const Json& ours, const std::string& path = "");

}  // namespace snp::terraform
