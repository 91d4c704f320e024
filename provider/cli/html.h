#pragma once

#include <string>

namespace snp::cli {

// Safe between tags and in a quoted attribute. Like the console, it shows no secret and no control character.
std::string escapeHtml(const std::string& text);

// A whole page that needs no other file. `title` is text, and `body` is HTML.
std::string htmlPage(const std::string& title, const std::string& body);

}  // namespace snp::cli
