#pragma once

#include <functional>
#include <string>

// A line on standard error for each request and each decision. Off unless SAFENODEPOOL_LOG is `debug`.
namespace snp {

// For --verbose, and the engines' own verbosity.
void enableDebugLog();
bool debugLogIsEnabled();
// In place of standard error. Call it before any thread logs.
void sendDebugLogTo(std::function<void(const std::string&)> receiver);
void debugLog(const std::string& text);

}  // namespace snp
