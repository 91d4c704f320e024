#include "rollout/steering/read_check.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "net/command.h"
#include "net/json.h"
#include "net/retry.h"
#include "net/url.h"
#include "rollout/steering/call.h"

namespace snp {
namespace {

using Verdict = CheckReading::Verdict;

constexpr Duration requestTimeout = 10s;
constexpr Duration shortestCommandTimeout = 30s;

CheckReading noAnswer(const Error& error) {
  return {Verdict::none, "got no answer: " + error.message};
}

// A sample is its time and its value, which is text so that it can be NaN.
double valueOfSample(JsonView sample) {
  const auto parts = sample.items();
  double value = NAN;
  return parts.size() == 2 && absl::SimpleAtod(parts[1].text(), &value) ? value : NAN;
}

CheckReading judgeValues(const Check& check, std::vector<double> values) {
  if (values.empty()) return {Verdict::none, "got no data"};
  const bool hasNan = std::erase_if(values, [](double value) { return std::isnan(value); }) > 0;
  if (values.empty()) return {Verdict::none, "read NaN"};
  const auto [lowest, highest] = std::ranges::minmax(values);
  if (check.max && highest > *check.max)
    return {Verdict::bad, fmt::format("read {:.6g}, above its max of {}", highest, *check.max)};
  if (check.min && lowest < *check.min)
    return {Verdict::bad, fmt::format("read {:.6g}, below its min of {}", lowest, *check.min)};
  if (hasNan) return {Verdict::none, "read NaN"};
  return {Verdict::good, fmt::format("read {:.6g}", check.max ? highest : lowest)};
}

CheckReading readCommand(const Check& check, const std::string& poolName, const Cancellation& stop) {
  const auto ended = exitOf({.argv = check.command,
                             .environment = {{"SAFENODEPOOL_POOL", poolName}},
                             .timeout = std::max(check.interval, shortestCommandTimeout),
                             .stop = &stop});
  if (!ended) return noAnswer(ended.error());
  if (ended->status == 0) return {Verdict::good, "exited with status 0"};
  return {Verdict::bad, "found that " + ended->text};
}

CheckReading judgeStatus(const Endpoint& endpoint, int status) {
  if (endpoint.accepts(status)) return {Verdict::good, fmt::format("got HTTP {}", status)};
  return {Verdict::bad, fmt::format("got HTTP {}, not {}", status,
                                    endpoint.status ? std::to_string(*endpoint.status) : "2xx")};
}

}  // namespace

CheckReading judgeQueryReply(const Check& check, const HttpResponse& reply) {
  const Json body = parseJson(reply.body).value_or(Json());
  const JsonView answer(body);
  if (!reply.ok() || answer["status"].text() != "success") {
    const std::string& error = answer["error"].text();
    return {Verdict::none, fmt::format("got HTTP {} with no result{}", reply.status,
                                       error.empty() ? "" : ": " + oneLine(error))};
  }
  const std::string& type = answer["data"]["resultType"].text();
  const JsonView result = answer["data"]["result"];
  if (type == "scalar") return judgeValues(check, {valueOfSample(result)});
  if (type != "vector") return {Verdict::none, "got a range or a text, where the query must give numbers"};
  std::vector<double> values;
  for (const JsonView series : result.items()) values.push_back(valueOfSample(series["value"]));
  return judgeValues(check, std::move(values));
}

CheckReading readCheck(Cluster& cluster, const Check& check, const std::string& poolName,
                       const Cancellation& stop) {
  if (check.kind == Check::Kind::command) return readCommand(check, poolName, stop);
  const bool isQuery = check.kind == Check::Kind::prometheus;
  const std::string path = isQuery ? "/api/v1/query" + queryString({{"query", check.query}}) : "";
  const auto reply = callEndpoint(cluster, check.endpoint, {.url = path, .timeout = requestTimeout}, stop);
  if (!reply) return noAnswer(reply.error());
  return isQuery ? judgeQueryReply(check, *reply) : judgeStatus(check.endpoint, reply->status);
}

}  // namespace snp
