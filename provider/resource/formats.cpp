#include "resource/formats.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"
#include "model/pool.h"
#include "model/settings.h"
#include "net/url.h"

namespace snp {
namespace {

tl::unexpected<Error> refuse(std::string reason) {
  return fail(Error{ErrorKind::invalid, std::move(reason)});
}

tl::unexpected<Error> refuseNumericVersion(const Json& number) {
  std::string likely = number.dump();
  if (likely.size() > 2 && likely[likely.size() - 2] == '.') likely += '0';
  return fail(ErrorKind::invalid,
              "got the number {}, and as a number 1.30 cannot be told from 1.3. Write the version with a "
              "leading v, such as v{}, which stays text in YAML and in stack config",
              number.dump(), Version::parse(likely) ? likely : "1.34");
}

Result<> checkLabelKey(const std::string& key) {
  if (PoolMarks::ownsLabel(key))
    return refuse("keys under safenodepool/ are reserved. Choose another prefix");
  if (const auto problem = labelKeyProblem(key)) return refuse(*problem);
  return {};
}

Result<std::string> selectorFromMap(const Json& map) {
  Labels labels;
  for (const auto& [key, value] : map.items()) {
    SNP_LET(text, toText(nullptr, value));
    // Checked here, since a comma in either would read as a further term.
    if (const auto problem = labelKeyProblem(key)) return refuse(*problem);
    if (const auto problem = labelValueProblem(text)) return refuse(*problem);
    labels[key] = text;
  }
  return Selector::of(labels).text();
}

Result<std::string> kubeconfigFromObject(const Json& object) {
  if (!object.contains("clusters")) {
    return refuse("got an object with no `clusters`. Give a kubeconfig's contents, or its path");
  }
  return jsonText(object);
}

Result<> checkDuration(const std::string& text, bool mayBeZero) {
  const auto duration = parseDuration(text);
  if (!duration) return refuse("must be a duration with its unit, such as 90s or 1h30m");
  if (!mayBeZero && *duration == 0s) return refuse("must be longer than zero, such as 10m");
  return {};
}

bool isHeaderName(const std::string& text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; });
}

bool isStep(const std::string& text) {
  const auto amount = Amount::parse(text);
  return amount && amount->value > 0 && (!amount->percent || amount->value <= 100);
}

Result<> checkSteeringFormat(const Json& format, const std::string& given) {
  // A secret that was read from a file ends in a line break.
  const std::string text(trim(given));
  if (format == "step" && !isStep(text))
    return refuse("must be a count above 0 or a percentage up to 100, such as 1 or 25%");
  if (format == "url" && !Url::parse(text))
    return refuse("must be a URL that starts with http:// or https://");
  if (format == "service" && !ServiceAddress::parse(text))
    return refuse("must be <namespace>/<name>:<port>, such as monitoring/prometheus:9090");
  if (format == "headerName" && !isHeaderName(given))
    return refuse("a header's name may have letters, digits and dashes");
  if (format == "headerValue" && std::ranges::any_of(text, absl::ascii_iscntrl))
    return refuse("must be one line of text");
  if (format == "weekday" && !parseWeekday(text))
    return refuse("must be one day of the week, such as Mon or saturday");
  if (format == "timeOfDay" && !parseTimeOfDay(text))
    return refuse(R"(must be a time of day in quotes, such as "22:00")");
  if (format == "timeZone" && !isTimeZone(text))
    return refuse(
        "must be a time zone such as Europe/Zurich or UTC. If it is one, install tzdata on this machine");
  return {};
}

}  // namespace

std::string kindOf(const Json& value) {
  if (value.is_array()) return "a list";
  if (value.is_object()) return "an object";
  if (value.is_string()) return "text";
  if (value.is_boolean()) return "a boolean";
  if (value.is_number()) return value.is_number_float() ? "a fraction" : "a number";
  return "nothing";
}

Result<std::string> toText(const Json& format, const Json& value) {
  // `pulumi config set` keeps the line break that ends what is piped into it.
  if (format == "id" && value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  if (value.is_string()) return value.get<std::string>();
  if (format == "version" && value.is_number()) return refuseNumericVersion(value);
  if (format == "selector" && value.is_object()) return selectorFromMap(value);
  if (format == "kubeconfig" && value.is_object()) return kubeconfigFromObject(value);
  if (value.is_number_integer() || value.is_boolean()) return value.dump();
  if (value.is_number()) {
    SNP_TRY(format == "labelValue" ? Result<>() : checkFormat(format, value.dump()));
    return refuse(
        "got a number that may have lost digits, as 1.10 becomes 1.1. Put it in quotes; in stack config, "
        "start it with a letter");
  }
  return fail(ErrorKind::invalid, "must be text, not {}", kindOf(value));
}

Result<> checkFormat(const Json& format, const std::string& text) {
  if (format == "labelKey") return checkLabelKey(text);
  if (format == "duration" || format == "timeout") return checkDuration(text, format == "duration");
  if (format == "labelValue") {
    if (const auto problem = labelValueProblem(text)) return refuse(*problem);
  }
  if (format == "version" && !Version::parse(text)) {
    return refuse("must be a Kubernetes version, such as v1.34 or 1.34.3");
  }
  if (format == "amount" && !Amount::parse(text)) {
    return refuse("must be a count or a percentage, such as 2 or 25%");
  }
  if (format == "selector" && !Selector::parse(text)) {
    return refuse("must be a label selector as for kubectl, such as app=db or tier in (a,b)");
  }
  if (format == "nonEmpty" && text.empty()) return refuse("is empty. Give it a value, or leave it out");
  return checkSteeringFormat(format, text);
}

std::string canonicalText(const Json& format, const std::string& text) {
  if (format == "duration" || format == "timeout") {
    if (const auto duration = parseDuration(text)) return fmt::format("{}ms", duration->count());
  } else if (format == "version") {
    if (const auto version = Version::parse(text)) {
      return Version{version->majorNumber, version->minorNumber, version->patch.value_or(0)}.text();
    }
  } else if (format == "weekday") {
    if (const auto day = parseWeekday(text)) return std::to_string(*day);
  } else if (format == "amount" || format == "step") {
    if (const auto amount = Amount::parse(text)) return amount->text();
  } else if (format == "selector") {
    if (const auto selector = Selector::parse(text)) return selector->text();
  }
  return text;
}

}  // namespace snp
