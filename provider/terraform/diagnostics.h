#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/context.h"
#include "model/finding.h"
#include "terraform/attributes.h"

namespace snp::terraform {

// An attribute's name, a map's key, or a list's index.
struct PathStep {
  enum class Kind { attribute, key, index };

  Kind kind = Kind::attribute;
  std::string text;
  int64_t index = 0;
};

using Path = std::vector<PathStep>;

// Follows one of our paths, such as `rollout.overrides[0].move`, as far as Terraform can.
Path pathOf(const Attribute& root, std::string_view path);

struct Diagnostic {
  bool error = false;
  std::string summary;
  std::string detail;
  Path path;
};

// What one call tells the user. Terraform shows it when the call ends; what passes goes to its log.
class Diagnostics final : public Reporter {
 public:
  explicit Diagnostics(const Attribute& root) : root_(root) {}

  void status(const std::string& line) override;
  void info(const std::string& text) override;
  void warn(const std::string& text) override;
  FrontEnd frontEnd() const override { return FrontEnd::terraform; }

  void add(const Error& error);
  void add(const InputProblems& problems);
  void add(const Findings& findings);
  // Terraform has no milder kind than the warning, so the lines of info() make one, if there are any.
  void showInfo(const std::string& summary, const std::string& footer);

  std::vector<Diagnostic> all() const;

 private:
  void add(bool error, const std::string& summary, const std::string& detail, std::string_view path = "");
  void addText(bool error, const std::string& text);

  const Attribute& root_;
  mutable std::mutex mutex_;
  std::vector<Diagnostic> all_;
  std::vector<std::string> infos_;
  std::string status_;
};

}  // namespace snp::terraform
