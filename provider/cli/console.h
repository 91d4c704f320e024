#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "base/context.h"

namespace snp::cli {

struct Stream {
  std::function<void(const std::string&)> write;
  bool terminal = false;
  bool colour = false;
  std::function<int()> columns;  // asked only of a terminal

  // Honours NO_COLOR and TERM=dumb.
  static Stream ofDescriptor(int descriptor);
};

enum class Tone { plain, good, warning, bad };

// The only way out for text. Results go to `out`; progress, warnings and errors to `err`.
class Console final : public Reporter {
 public:
  Console(Stream out, Stream err, Clock& clock) : out_(std::move(out)), err_(std::move(err)), clock_(clock) {}
  ~Console() override;

  // The tone colours the first line.
  void print(const std::string& text, Tone tone = Tone::plain);
  // Does nothing unless the results go to a terminal.
  void clearScreen() const;
  void error(const std::string& text);
  // On a terminal it rewrites one line. Elsewhere it prints a line now and then, if more than a clock
  // changed.
  void status(const std::string& line) override;
  void info(const std::string& text) override;
  void warn(const std::string& text) override;
  FrontEnd frontEnd() const override { return FrontEnd::command; }

 private:
  void writeLines(const Stream& stream, const std::string& text, Tone tone);
  void eraseStatus();

  Stream out_;
  Stream err_;
  Clock& clock_;
  std::mutex mutex_;
  bool statusShown_ = false;
  std::string lastGist_;
  std::optional<Instant> lastStatusAt_;
};

}  // namespace snp::cli
