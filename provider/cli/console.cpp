#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "net/printable.h"

namespace snp::cli {
namespace {

constexpr Duration pipedStatusInterval = 2s;
// A log that is silent for longer looks hung, and some CI systems end it.
constexpr Duration pipedReminderInterval = 1min;
constexpr int usualColumns = 80;

bool continues(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

// A line that wraps cannot be rewritten. No character is wider than its bytes are many.
std::string fitted(std::string line, int columns) {
  size_t room = static_cast<size_t>(std::max(columns, 10)) - 1;
  if (line.size() <= room) return line;
  for (room -= 3; room > 0 && continues(line[room]);) --room;
  return line.substr(0, room) + "...";
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): never set
  return value != nullptr ? value : "";
}

void writeAll(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return;  // a reader that has gone is no reason to abandon a move
    text.remove_prefix(static_cast<size_t>(written));
  }
}

}  // namespace

Stream Stream::ofDescriptor(int descriptor) {
  const bool terminal = isatty(descriptor) == 1 && variable("TERM") != "dumb";
  return {[descriptor](const std::string& text) { writeAll(descriptor, text); }, terminal,
          terminal && variable("NO_COLOR").empty(),
          [descriptor] {
            winsize size{};
            return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usualColumns;
          }};
}

Console::~Console() {
  eraseStatus();
}

void Console::print(const std::string& text, Tone tone) {
  writeLines(out_, text, tone);
}

void Console::clearScreen() const {
  if (out_.terminal) out_.write("\x1b[H\x1b[J");
}

void Console::error(const std::string& text) {
  writeLines(err_, "error: " + text, Tone::bad);
}

void Console::info(const std::string& text) {
  writeLines(err_, text, Tone::plain);
}

void Console::warn(const std::string& text) {
  writeLines(err_, text, Tone::warning);
}

void Console::status(const std::string& line) {
  std::string clean = printable(line);
  std::ranges::replace(clean, '\n', ' ');
  const std::lock_guard lock(mutex_);
  if (err_.terminal) {
    err_.write("\r\x1b[K" + fitted(clean, err_.columns()));
    statusShown_ = true;
    return;
  }
  const Instant now = clock_.now();
  const bool same = withoutClock(clean) == lastGist_;
  if (lastStatusAt_ && now - *lastStatusAt_ < (same ? pipedReminderInterval : pipedStatusInterval)) return;
  lastGist_ = withoutClock(clean);
  lastStatusAt_ = now;
  err_.write(clean + "\n");
}

void Console::writeLines(const Stream& stream, const std::string& text, Tone tone) {
  std::string clean = printable(text);
  const std::lock_guard lock(mutex_);
  eraseStatus();
  // A phase is announced and then shown as the status.
  if (&stream == &err_) {
    lastGist_ = clean;
    lastStatusAt_ = clock_.now() - pipedStatusInterval;
  }
  if (stream.colour && tone != Tone::plain) {
    clean.insert(std::min(clean.find('\n'), clean.size()), "\x1b[0m");
    clean.insert(0, tone == Tone::good ? "\x1b[32m" : tone == Tone::warning ? "\x1b[33m" : "\x1b[31m");
  }
  stream.write(clean + "\n");
}

void Console::eraseStatus() {
  if (std::exchange(statusShown_, false)) err_.write("\r\x1b[K");
}

}  // namespace snp::cli
