#include "net/user_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <utf8.h>

#include <cstdlib>
#include <string_view>

#include "net/descriptor.h"

namespace snp {
namespace {

constexpr int pipePatienceSeconds = 30;

Result<std::string> fromUtf16(std::string_view bytes, bool bigEndian) {
  std::u16string units(bytes.size() / 2, u'\0');
  for (size_t index = 0; index < units.size(); ++index) {
    const auto high = static_cast<unsigned char>(bytes[2 * index + (bigEndian ? 0 : 1)]);
    const auto low = static_cast<unsigned char>(bytes[2 * index + (bigEndian ? 1 : 0)]);
    units[index] = static_cast<char16_t>(high * 256 + low);
  }
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    return fail(ErrorKind::invalid, "it is broken UTF-16. Save it as UTF-8");
  }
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
  if (view.find('\0') != std::string_view::npos)
    return fail(ErrorKind::invalid,
                "it holds NUL bytes, as UTF-16 with no byte order mark does. Save it as UTF-8");
  return bytes;
}

Result<std::string> readUserBytes(const std::string& path) {
  auto bytes = readBytes(expandHome(path), maxUserFileBytes);
  return bytes ? bytes : failWhile("cannot read " + path, bytes.error());
}

Result<std::string> readUserFile(const std::string& path, size_t maxBytes) {
  auto text = readBytes(expandHome(path), maxBytes);
  if (text) text = decodeText(std::move(*text));
  if (!text) return failWhile("cannot read " + path, text.error());
  return text;
}

Result<std::string> textOrFile(const std::string& argument) {
  return argument.starts_with('@') ? readUserFile(argument.substr(1)) : argument;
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
