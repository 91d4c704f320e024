#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace snp {

enum class ErrorKind {
  invalid,      // bad input, or a request that the server rejects as malformed
  notFound,     // the server said so; never inferred from a failure
  conflict,     // someone else wrote first
  denied,       // credentials or permissions
  stale,        // a write was not sent, or not sent again, since the view behind it is too old
  unavailable,  // no usable answer, after retries; a write may have been applied
  failed,       // an operation ran and failed
  cancelled,    // the user or the engine stopped the run
  blocked,      // the next step is not safe; all machines are kept
  unhealthy,    // new nodes or moved pods do not work
  held,         // the rollout is to end here for now, with every machine
  aborted,      // someone has asked for the rollout to go back
};

struct Error {
  ErrorKind kind;
  std::string message;
};

template <class T = void>
using Result = tl::expected<T, Error>;

template <class... Args>
tl::unexpected<Error> fail(ErrorKind kind, fmt::format_string<Args...> text, Args&&... args) {
  return tl::unexpected(Error{kind, fmt::format(text, std::forward<Args>(args)...)});
}

inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected(std::move(error));
}

// Passes an error up, saying what was being done.
inline tl::unexpected<Error> failWhile(std::string_view doing, const Error& cause) {
  return fail(cause.kind, "{}: {}", doing, cause.message);
}

template <class T>
bool failedWith(const Result<T>& result, ErrorKind kind) {
  return !result && result.error().kind == kind;
}

// Turns an exception into an error, so that the caller's clean-up runs. `call` returns a Result.
template <class Call>
auto catching(const Call& call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::exception& problem) {
    return fail(ErrorKind::blocked, "safenodepool failed unexpectedly ({}).", problem.what());
  }
}

}  // namespace snp

// Returns from the calling function if the Result holds an error.
#define SNP_TRY(expression)                             \
  do {                                                  \
    if (auto snpResult = (expression); !snpResult) {    \
      return ::snp::fail(std::move(snpResult).error()); \
    }                                                   \
  } while (false)

// Declares `name` as the value of a Result, or returns its error from the calling function.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SNP_LET(name, expression)                         \
  auto name##OrError = (expression);                      \
  if (!name##OrError) {                                   \
    return ::snp::fail(std::move(name##OrError).error()); \
  }                                                       \
  auto& name = *name##OrError
// NOLINTEND(bugprone-macro-parentheses)
