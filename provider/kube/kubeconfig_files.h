#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/result.h"
#include "net/json.h"

namespace snp {

struct KubeconfigFile {
  std::string folder;  // relative paths start here; empty for contents that came from no file
  Json document;
};

// `origin` names the text in errors.
Result<KubeconfigFile> parseKubeconfigFile(const std::string& contents, const std::string& origin);
// The files that loadKubeconfig()'s `text` stands for, in order of precedence. At least one.
Result<std::vector<KubeconfigFile>> findKubeconfigFiles(const std::string& text);

}  // namespace snp
