#pragma once

#include <string>
#include <string_view>

namespace snp {

// Text that must not be printed. It has no formatter, so using it takes a visible reveal().
class Secret {
 public:
  Secret() = default;
  // Also teaches redact() the text, in case a server or a command echoes it.
  explicit Secret(std::string text);

  const std::string& reveal() const { return text_; }
  bool empty() const { return text_.empty(); }
  bool operator==(const Secret&) const = default;

 private:
  std::string text_;
};

// Hides every Secret that this process has seen. All text passes through it on its way out.
std::string redact(std::string text);

}  // namespace snp
