#pragma once

#include <string>

// A line on standard error for each request and each decision. Off unless SAFENODEPOOL_LOG is `debug`.
namespace snp {

// For --verbose, and the engines' own verbosity.
void enableDebugLog();
void debugLog(const std::string& text);

}  // namespace snp
