#include "rollout/steering/read_check.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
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

CheckReading silence(std::string text, std::string output = "") {
  return {.text = std::move(text), .isSilence = true, .output = std::move(output)};
}

// Thanos and VictoriaMetrics answer with what they have when a store is down. PromQL's own annotations are
// about the query.
bool isPartial(JsonView answer) {
  const auto isAboutData = [](const std::string& warning) { return !warning.starts_with("PromQL "); };
  return answer["isPartial"].flag() || std::ranges::any_of(answer["warnings"].texts(), isAboutData);
}

// A sample is its time and its value, which is text so that it can be NaN.
double valueOfSample(JsonView sample) {
  const auto parts = sample.items();
  double value = NAN;
  return parts.size() == 2 && absl::SimpleAtod(parts[1].text(), &value) ? value : NAN;
}

CheckReading judgeValues(const Check& check, std::vector<double> values) {
  if (values.empty()) return silence("got no data");
  const bool hasNan = std::erase_if(values, [](double value) { return std::isnan(value); }) > 0;
  if (values.empty()) return silence("read NaN");
  const auto [lowest, highest] = std::ranges::minmax(values);
  if (check.max && highest > *check.max)
    return {Verdict::bad, fmt::format("read {:.6g}, above its max of {}", highest, *check.max)};
  if (check.min && lowest < *check.min)
    return {Verdict::bad, fmt::format("read {:.6g}, below its min of {}", lowest, *check.min)};
  if (hasNan) return silence("read NaN");
  return {Verdict::good, fmt::format("read {:.6g}", check.max ? highest : lowest)};
}

CheckReading readCommand(const Check& check, const std::string& poolName, const Cancellation& stop) {
  const auto ended = exitOf({.argv = check.command,
                             .environment = {{"SAFENODEPOOL_POOL", poolName}},
                             .timeout = std::max(check.interval, shortestCommandTimeout),
                             .stop = &stop});
  if (!ended.status) return silence("got no answer: " + ended.text, ended.errors);
  if (ended.status == 0) return {Verdict::good, "exited with status 0"};
  return {.verdict = Verdict::bad, .text = "found that " + ended.text, .output = ended.errors};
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
    return {.text = fmt::format("got HTTP {} with no result", reply.status),
            .output = oneLine(withoutAddress(answer["error"].text(), check.endpoint))};
  }
  const std::string& type = answer["data"]["resultType"].text();
  const JsonView result = answer["data"]["result"];
  if (type != "scalar" && type != "vector")
    return {Verdict::none, "got a range or a text, where the query must give numbers"};
  std::vector<double> values;
  if (type == "scalar") {
    values.push_back(valueOfSample(result));
  } else {
    for (const JsonView series : result.items()) values.push_back(valueOfSample(series["value"]));
  }
  CheckReading reading = judgeValues(check, std::move(values));
  if (reading.verdict == Verdict::bad || !isPartial(answer)) return reading;
  return {.text = "got only a part of the data",
          .output = oneLine(withoutAddress(join(answer["warnings"].texts(), "; "), check.endpoint))};
}

CheckReading readCheck(Cluster& cluster, const Check& check, const std::string& poolName,
                       const Cancellation& stop) {
  if (check.kind == Check::Kind::command) return readCommand(check, poolName, stop);
  const bool isQuery = check.kind == Check::Kind::prometheus;
  const std::string path = isQuery ? "/api/v1/query" + queryString({{"query", check.query}}) : "";
  const auto reply = callEndpoint(cluster, check.endpoint, {.url = path, .timeout = requestTimeout}, stop);
  if (!reply) {
    // A URL's silence is the site's own. Nothing says that we have moved a Prometheus that a URL leads to.
    const bool isSilence = check.endpoint.service ? failedWith(reply, ErrorKind::notFound) : !isQuery;
    return {.text = "got no answer", .isSilence = isSilence, .output = reply.error().message};
  }
  return isQuery ? judgeQueryReply(check, *reply) : judgeStatus(check.endpoint, reply->status);
}

}  // namespace snp
