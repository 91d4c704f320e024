#pragma once

#include <doctest/doctest.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "fake_clock.h"
#include "kube/api_cluster.h"

namespace snp {

// A FakeClock that watch threads may read.
class SharedClock : public FakeClock {
 public:
  Instant now() override { return Instant(Duration(millis_.load())); }
  WallTime wallNow() override { return WallTime(1'800'000'000s) + now().time_since_epoch(); }
  void sleep(Duration duration) override { millis_ += duration.count(); }

 private:
  std::atomic<int64_t> millis_ = 0;
};

inline HttpResponse reply(std::string body, int code = 200) {
  return {code, {}, std::move(body)};
}

inline HttpResponse status(int code, const std::string& reason, const std::string& message = "",
                           const std::string& details = "{}") {
  return reply(fmt::format(R"({{"kind":"Status","code":{},"reason":"{}","message":"{}","details":{}}})", code,
                           reason, message, details),
               code);
}

inline HttpResponse list(int version, const std::string& items = "", const std::string& next = "") {
  return reply(
      fmt::format(R"({{"kind":"List","metadata":{{"resourceVersion":"{}","continue":"{}"}},"items":[{}]}})",
                  version, next, items));
}

inline HttpOutcome lostReply() {
  return tl::unexpected(HttpFailure{.message = "timed out"});
}

// Answers by route: "GET /api/v1/pods", or "WATCH /api/v1/pods". Unscripted lists are empty, and unscripted
// watches stay open until they get a script.
class ScriptedServer : public HttpTransport {
 public:
  static constexpr std::string_view origin = "https://127.0.0.1:1";

  void on(const std::string& route, HttpOutcome outcome) {
    const std::lock_guard lock(mutex_);
    script_[route].push_back(std::move(outcome));
    changed_.notify_all();
  }

  std::vector<HttpRequest> seen(const std::string& route) {
    const std::lock_guard lock(mutex_);
    return seen_[route];
  }

  // The start of a watch also shows that the one before it has been dealt with.
  void awaitRequests(const std::string& route, size_t count) {
    std::unique_lock lock(mutex_);
    REQUIRE(changed_.wait_for(lock, 60s, [&] { return seen_[route].size() >= count; }));
  }

  HttpOutcome send(const HttpRequest& request) override { return answer(request, Cancellation()); }

  HttpOutcome stream(const HttpRequest& request, const ChunkSink& sink, const Cancellation& stop) override {
    constexpr size_t chunk = 7;
    auto outcome = answer(request, stop);
    for (size_t at = 0; outcome && outcome->ok() && at < outcome->body.size(); at += chunk) {
      if (!sink(outcome->body.substr(at, chunk)))
        return tl::unexpected(HttpFailure{HttpFailure::Kind::stopped});
    }
    return outcome;
  }

  void setClientCertificate(std::string pem, Secret /*key*/) override { certificate = std::move(pem); }

  std::string certificate;

 private:
  HttpOutcome answer(const HttpRequest& request, const Cancellation& stop) {
    const bool watch = request.url.find("watch=1") != std::string::npos;
    const auto route = (watch ? "WATCH" : request.method) + " " +
                       request.url.substr(0, request.url.find('?')).substr(origin.size());
    std::unique_lock lock(mutex_);
    seen_[route].push_back(request);
    changed_.notify_all();
    auto& script = script_[route];
    while (watch && script.empty() && !stop.requested()) changed_.wait_for(lock, 5ms);
    if (script.empty()) {
      return request.url.find("limit=500") != std::string::npos ? list(1) : reply("unscripted", 418);
    }
    auto outcome = std::move(script.front());
    script.pop_front();
    return outcome;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::deque<HttpOutcome>> script_;
  std::map<std::string, std::vector<HttpRequest>> seen_;
};

inline std::string kubeconfigWith(const std::string& user, const std::string& cluster = "") {
  return fmt::format(
      "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n"
      "clusters: [{{name: k, cluster: {{server: '{}', {}}}}}]\nusers: [{{name: u, user: {{{}}}}}]\n",
      ScriptedServer::origin, cluster, user);
}

struct ScriptedWorld {
  std::unique_ptr<KubeApi> connect(const KubeconfigSource& source = {kubeconfigWith("token: plain-token")}) {
    return KubeApi::connect(source, context, [this](const HttpOptions&) { return server; }).value();
  }

  SharedClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  Context context{clock, cancellation, reporter};
  std::shared_ptr<ScriptedServer> server = std::make_shared<ScriptedServer>();
};

inline bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace snp
