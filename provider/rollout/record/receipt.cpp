#include "rollout/record/receipt.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/secret.h"
#include "base/text.h"

namespace snp {
namespace {

// A run looks at the cluster at least this often, unless a slow call keeps it.
constexpr Duration usualPause = 2s;

double secondsOf(Duration time) {
  return std::chrono::duration<double>(time).count();
}

double hoursOf(Duration time) {
  return secondsOf(time) / secondsOf(1h);
}

WallTime timeOf(JsonView json) {
  return json.time().value_or(WallTime());
}

Json jsonOf(const std::vector<TimeSpan>& spans) {
  Json list = Json::array();
  for (const TimeSpan& span : spans)
    list.push_back({{"from", formatTime(span.from)}, {"to", formatTime(span.to)}});
  return list;
}

}  // namespace

void Receipt::takeOver(WallTime decidedAt, int machines) {
  *this = startingAt(decidedAt);
  runs = 1;
  extraMachines = machines;
}

ServiceHarm* Receipt::harmOf(const std::string& service) {
  if (services.size() < mostServices || services.contains(service)) return &services[service];
  servicesLeftOut = true;
  return nullptr;
}

void Receipt::countUntil(WallTime now) {
  // Another run's clock may have been ahead of ours.
  if (now > until) extraMachineTime += extraMachines * (now - std::exchange(until, now));
}

void Receipt::observeAt(WallTime now) {
  countUntil(now);
  const TimeSpan pause{std::exchange(observedUntil, until), until};
  if (pause.to - pause.from <= usualPause) return;
  unobserved += pause.to - pause.from;
  unobservedSpans.push_back(pause);
  if (unobservedSpans.size() > mostSpans) {
    unobservedSpans.erase(std::ranges::min_element(unobservedSpans, {},
                                                   [](const TimeSpan& span) { return span.to - span.from; }));
  }
}

Duration Receipt::withoutEndpoint(const ServiceHarm& harm) const {
  return harm.withoutEndpoint +
         std::max<Duration>(observedUntil - harm.downSince.value_or(observedUntil), 0s);
}

Receipt Receipt::closedAt(WallTime now) const {
  Receipt closed = *this;
  for (auto& [key, harm] : closed.services)
    harm = {withoutEndpoint(harm), std::nullopt, harm.stoppedWhileListed};
  closed.observeAt(now);
  return closed;
}

std::string Receipt::text() const {
  std::vector<std::string> gaps;
  std::vector<std::string> stops;
  for (const auto& [key, harm] : services) {
    if (const Duration gap = withoutEndpoint(harm); gap > 0s)
      gaps.push_back(fmt::format("{} for {}", key, formatDuration(gap)));
    if (harm.stoppedWhileListed > 0) stops.push_back(fmt::format("{} of {}", harm.stoppedWhileListed, key));
  }
  constexpr size_t mostNamed = 5;
  return fmt::format(
      "Services with no ready endpoint: {}. Pods that stopped while listed: {}. Not observed: {} of {}. "
      "Extra "
      "machine-hours: {:.2f}.",
      gaps.empty() ? "none" : listSome(gaps, mostNamed), stops.empty() ? "none" : listSome(stops, mostNamed),
      formatDuration(unobserved), formatDuration(until - from), hoursOf(extraMachineTime));
}

Json Receipt::summary() const {
  Json harmed = Json::array();
  for (const auto& [key, harm] : services) {
    harmed.push_back({{"service", redact(key)},
                      {"secondsWithoutEndpoint", secondsOf(withoutEndpoint(harm))},
                      {"podsStoppedWhileListed", harm.stoppedWhileListed}});
  }
  return {{"from", formatTime(from)},
          {"to", formatTime(until)},
          {"runs", runs},
          {"services", harmed},
          {"servicesLeftOut", servicesLeftOut},
          {"secondsNotObserved", secondsOf(unobserved)},
          {"notObserved", jsonOf(unobservedSpans)},
          {"extraMachineHours", hoursOf(extraMachineTime)}};
}

Json Receipt::toJson() const {
  Json json{{"from", formatMicroTime(from)},
            {"until", formatMicroTime(until)},
            {"observedUntil", formatMicroTime(observedUntil)},
            {"runs", runs},
            {"servicesLeftOut", servicesLeftOut},
            {"unobservedMs", unobserved.count()},
            {"unobserved", jsonOf(unobservedSpans)},
            {"extraMachines", extraMachines},
            {"extraMachineMs", extraMachineTime.count()}};
  for (const auto& [key, harm] : services) {
    Json& entry = json["services"][redact(key)];
    entry = {{"withoutEndpointMs", harm.withoutEndpoint.count()},
             {"stoppedWhileListed", harm.stoppedWhileListed}};
    if (harm.downSince) entry["downSince"] = formatMicroTime(*harm.downSince);
  }
  return json;
}

Receipt Receipt::of(JsonView json) {
  Receipt receipt{.from = timeOf(json["from"]),
                  .until = timeOf(json["until"]),
                  .observedUntil = timeOf(json["observedUntil"]),
                  .runs = json["runs"].count(),
                  .servicesLeftOut = json["servicesLeftOut"].flag(),
                  .unobserved = Duration(json["unobservedMs"].integer()),
                  .extraMachines = json["extraMachines"].count(),
                  .extraMachineTime = Duration(json["extraMachineMs"].integer())};
  for (const JsonView span : json["unobserved"].items())
    receipt.unobservedSpans.push_back({timeOf(span["from"]), timeOf(span["to"])});
  for (const std::string& key : json["services"].keys()) {
    const JsonView entry = json["services"][key];
    receipt.services[key] = {Duration(entry["withoutEndpointMs"].integer()), entry["downSince"].time(),
                             entry["stoppedWhileListed"].count()};
  }
  return receipt;
}

}  // namespace snp
