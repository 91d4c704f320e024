#pragma once

#include <string>

namespace snp {

// All text passes through this on its way to a user. It hides secrets, makes valid UTF-8, and defuses what a
// terminal, Pulumi or a CI system would obey. Line breaks stay, since our own messages have them.
std::string printable(const std::string& text);

// For someone else's text inside a message of ours, where it must not start a line of its own.
std::string withoutLineBreaks(const std::string& text);

// A status line without the time waited, which stands in brackets at the end, or before the pods' counts.
std::string withoutClock(const std::string& statusLine);

}  // namespace snp
