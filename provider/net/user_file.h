#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.h"

namespace snp {

inline constexpr size_t maxUserFileBytes = size_t{16} << 20U;

// Empty when it is not set.
std::string environmentVariable(const char* name);
// Replaces a leading "~" or "~/" with the home folder.
std::string expandHome(const std::string& path);

// UTF-8 without a byte order mark, from that or from UTF-16 as Windows editors save it.
Result<std::string> decodeText(std::string bytes);
// Reads a regular file or a pipe, through expandHome() and decodeText(). The error is `notFound` if there is
// no such file, and otherwise `invalid`. It names the path.
Result<std::string> readUserFile(const std::string& path, size_t maxBytes = maxUserFileBytes);

// The same for a file that is not text.
Result<std::string> readUserBytes(const std::string& path);

// The text, or with a leading @ that of the file which it names. Other users can see a command's arguments.
Result<std::string> textOrFile(const std::string& argument);

// For a syntax error: a sentence on what pasting or an editor did to the text, with ". " before it, or empty.
// It quotes nothing.
std::string syntaxHint(std::string_view text);

}  // namespace snp
