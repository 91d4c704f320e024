#include "net/user_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <cstdlib>
#include <string_view>

#include "net/descriptor.h"

namespace snp {
namespace {

constexpr int pipePatienceSeconds = 30;

void appendUtf8(std::string& text, char32_t point) {
  constexpr std::array<unsigned, 4> leads = {0x00, 0xC0, 0xE0, 0xF0};
  unsigned more = 0;
  for (const char32_t bound : {U'\x80', U'\x800', U'\x10000'}) more += point >= bound ? 1 : 0;
  text += static_cast<char>(leads.at(more) | (point >> (6 * more)));
  while (more-- > 0) text += static_cast<char>(0x80U | ((point >> (6 * more)) & 0x3FU));
}

// By hand, since iconv needs modules that small images lack, and <codecvt> is deprecated.
Result<std::string> fromUtf16(std::string_view bytes, bool bigEndian) {
  const auto broken = [] { return fail(ErrorKind::invalid, "it is broken UTF-16. Save it as UTF-8"); };
  if (bytes.size() % 2 != 0) return broken();
  const auto unitAt = [&](size_t at) -> char32_t {
    if (at >= bytes.size()) return 0;
    const char32_t first = static_cast<unsigned char>(bytes[at]);
    const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return bigEndian ? first << 8U | second : second << 8U | first;
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t point = unitAt(at);
    if ((point & 0xF800U) == 0xD800U) {
      at += 2;
      if (point >= 0xDC00U || (unitAt(at) & 0xFC00U) != 0xDC00U) return broken();
      point = 0x10000U + ((point & 0x3FFU) << 10U) + (unitAt(at) & 0x3FFU);
    }
    appendUtf8(text, point);
  }
  return text;
}

Result<std::string> readBytes(const std::string& path, size_t maxBytes) {
  if (path.find('\0') != std::string::npos) return fail(ErrorKind::invalid, "the path holds a NUL byte");
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file.open()) {
    const int error = errno;
    return fail(error == ENOENT || error == ENOTDIR ? ErrorKind::notFound : ErrorKind::invalid, "{}",
                systemMessage(error));
  }
  if (path == "/dev/null") return "";  // the usual way to say "no such config"
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))) {
    return fail(ErrorKind::invalid, "it is {}",
                S_ISDIR(status.st_mode) ? "a folder" : "not a file or a pipe");
  }
  std::string bytes;
  while (file.open()) {
    pollfd waiting{file.get(), POLLIN, 0};
    const int ready = poll(&waiting, 1, pipePatienceSeconds * 1000);
    if (ready == 0)
      return fail(ErrorKind::invalid, "nothing was written to the pipe for {}s", pipePatienceSeconds);
    if (ready < 0 ? errno != EINTR : !file.readInto(bytes))
      return fail(ErrorKind::invalid, "{}", systemMessage(errno));
    if (bytes.size() > maxBytes) {
      constexpr size_t mebibyte = size_t{1} << 20U;
      const bool whole = maxBytes % mebibyte == 0;
      return fail(ErrorKind::invalid, "it is larger than the limit of {} {}",
                  whole ? maxBytes / mebibyte : maxBytes, whole ? "MiB" : "bytes");
    }
  }
  return bytes;
}

}  // namespace

std::string environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string expandHome(const std::string& path) {
  const std::string home = environmentVariable("HOME");
  return !home.empty() && (path == "~" || path.starts_with("~/")) ? home + path.substr(1) : path;
}

Result<std::string> decodeText(std::string bytes) {
  const std::string_view view = bytes;
  if (view.starts_with("\xEF\xBB\xBF")) return bytes.substr(3);
  if (view.starts_with("\xFF\xFE")) return fromUtf16(view.substr(2), false);
  if (view.starts_with("\xFE\xFF")) return fromUtf16(view.substr(2), true);
  // With no mark, UTF-16 shows by the zero half of its first character.
  if (view.size() >= 2 && (view[0] == '\0') != (view[1] == '\0')) return fromUtf16(view, view[0] == '\0');
  return bytes;
}

Result<std::string> readUserFile(const std::string& path, size_t maxBytes) {
  auto text = readBytes(expandHome(path), maxBytes);
  if (text) text = decodeText(std::move(*text));
  if (!text) return failWhile("cannot read " + path, text.error());
  return text;
}

std::string syntaxHint(std::string_view text) {
  const auto holds = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (text.starts_with("```") || holds("\n```")) return ". Remove the ``` lines around it";
  if (holds("\r") && !holds("\n")) return ". Its lines end in a bare CR: save it with LF or CRLF";
  if (holds("\xC2\xA0")) return ". It holds a no-break space: type a plain space there";
  if (holds("\xE2\x80\x9C") || holds("\xE2\x80\x9D")) return ". It holds curly quotes: type straight ones";
  return "";
}

}  // namespace snp
