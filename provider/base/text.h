#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace snp {

// Empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// "a, b, c and 4 more".
std::string listSome(const std::vector<std::string>& names, size_t most = 3);
// "1 pod", "2 pods".
std::string counted(int64_t count, std::string_view noun);

std::string_view trim(std::string_view text);
std::string lowerCase(std::string_view text);
// For one line or table cell, in which nothing is to become markup.
std::string escapeMarkdown(std::string_view text);
// How many letters must be added, dropped or changed.
size_t editDistance(const std::string& from, const std::string& to);
// The whole text must be a decimal integer.
std::optional<int64_t> parseInteger(std::string_view text);

}  // namespace snp
