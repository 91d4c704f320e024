#include "pulumi/service.h"
#include "pulumi/status_line.h"

#include <future>
#include <thread>

#include "pulumi/replies.h"
#include "resource/pool_fixture.h"
#include "resource/provider.h"

namespace snp::pulumi {
namespace {

namespace rpc = pulumirpc;
using namespace fixture;

constexpr const char* urn = "urn:pulumi:dev::shop::my:app:Group$safenodepool:index:SafeNodePool::a::b";
constexpr const char* sentinel = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

Json secret(const Json& value) {
  return {{"4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270"}, {"value", value}};
}

struct RecordingEngine final : RpcClient {
  explicit RecordingEngine(std::vector<rpc::LogRequest>& lines) : logs(lines) {}
  RpcReply call(const std::string&, const std::string& request, Duration) override {
    CHECK(logs.emplace_back().ParseFromString(request));
    return {};
  }
  std::vector<rpc::LogRequest>& logs;
};

struct ServiceTest : ScriptedLifecycle {
  std::unique_ptr<Provider> provider() {
    auto made = std::make_unique<Provider>();
    made->add(resource());
    return made;
  }

  RpcReply send(const std::string& method, const google::protobuf::Message& message) {
    return service.handle("/pulumirpc.ResourceProvider/" + method, message.SerializeAsString(), cancellation);
  }

  template <class Response>
  static Response responseIn(const RpcReply& reply) {
    REQUIRE_MESSAGE(reply.code == RpcCode::ok, reply.message);
    Response response;
    REQUIRE(response.ParseFromString(reply.bytes));
    return response;
  }

  static rpc::ErrorResourceInitFailed partialIn(const RpcReply& reply) {
    rpc::RpcStatus status;
    rpc::ErrorResourceInitFailed detail;
    REQUIRE(status.ParseFromString(reply.bytes));
    REQUIRE(status.details_size() == 1);
    CHECK(status.code() == static_cast<int>(reply.code));
    REQUIRE(status.details(0).UnpackTo(&detail));
    REQUIRE(detail.reasons_size() == 1);
    return detail;
  }

  RpcReply create(const Json& given, bool dryRun = false, double timeout = 0) {
    rpc::CreateRequest message;
    message.set_urn(urn);
    message.set_preview(dryRun);
    message.set_timeout(timeout);
    *message.mutable_properties() = encode({given});
    return send("Create", message);
  }

  Struct created(const Json& given) { return responseIn<rpc::CreateResponse>(create(given)).properties(); }

  rpc::DiffResponse diff(const Struct& state, const Json& given, const char* method = "Diff") {
    rpc::DiffRequest message;
    message.set_urn(urn);
    *message.mutable_olds() = state;
    *message.mutable_news() = encode({given});
    return responseIn<rpc::DiffResponse>(send(method, message));
  }

  RpcReply read(const Struct& state) {
    rpc::ReadRequest message;
    message.set_id("lineage");
    message.set_urn(urn);
    *message.mutable_properties() = state;
    return send("Read", message);
  }

  RpcReply configure(const Json& config) {
    rpc::ConfigureRequest message;
    message.set_sends_old_inputs_to_delete(true);
    *message.mutable_args() = encode({config});
    return send("Configure", message);
  }

  FakeClock clock;
  Cancellation cancellation;
  std::vector<rpc::LogRequest> logs;
  Service service{provider(),
                  clock,
                  {[this](const std::string&) { return std::make_unique<RecordingEngine>(logs); },
                   [this] { cancellation.request(); }},
                  "engine"};
};

TEST_CASE_FIXTURE(ServiceTest, "check returns secrets and unknowns where they were, before any config") {
  rpc::CheckRequest message;
  message.set_urn(urn);
  *message.mutable_news() = encode(
      {inputs({{"labels", {{"a.b/c", secret(7)}, {"d", "3eeb2bf0-c639-47a8-9e75-3b44932eb421"}}},
               {"triggers", secret({{"x", sentinel}})},
               {"kubeconfig", "plain-kubeconfig"},
               {"rollout", {{"overrides", Json::array({{{"selector", {{"app", secret("db")}}}}})}}}})});
  const auto response = responseIn<rpc::CheckResponse>(send("Check", message));
  CHECK(response.failures().empty());
  const Properties checked = decode(response.inputs());
  CHECK(checked.secrets ==
        Names{"/kubeconfig", "/labels/a.b~1c", "/rollout/overrides/0/selector", "/triggers"});
  CHECK(checked.value["labels"]["a.b/c"] == "7");
  CHECK(isUnknown(checked.value["labels"]["d"]));
  CHECK(isUnknown(checked.value["triggers"]["x"]));
  CHECK(checked.value["name"] == "a-b");
}

TEST_CASE_FIXTURE(ServiceTest, "what derives from a secret is secret, also after drift") {
  const Struct state = created(inputs({{"name", secret("hidden-name")},
                                       {"exoscale", {{"securityGroupIds", Json::array({secret(groupB)})}}}}));
  CHECK(decode(state).secrets == Names{"/exoscale/securityGroupIds/0", "/lastRollout", "/name", "/poolName"});

  report->drift = {{Difference::Part::field, "/securityGroupIds", "", Json{groupA, groupB}.dump()}};
  const auto response = responseIn<rpc::ReadResponse>(read(state));
  CHECK(decode(response.properties()).secrets.contains("/__applied"));
  CHECK(decode(response.properties()).secrets.contains("/exoscale/securityGroupIds"));
  CHECK(decode(response.inputs()).secrets.contains("/exoscale/securityGroupIds"));
}

TEST_CASE_FIXTURE(ServiceTest, "logs and errors hide secrets and are valid UTF-8") {
  REQUIRE(configure({{"exoscaleSecret", "api-secret"}, {"version", "0.1.0"}}).code == RpcCode::ok);
  during = [](const Clients& clients) {
    clients.context.reporter.warn("echo api-secret trigger-secret \xff");
  };
  report.reset();
  error = Error{ErrorKind::failed, "echo own-kubeconfig \xff"};
  const RpcReply reply =
      create(inputs({{"kubeconfig", "own-kubeconfig"}, {"triggers", secret({{"a", "trigger-secret"}})}}));
  CHECK(reply.message == "echo [secret] \uFFFD");
  CHECK(reply.bytes == "");
  CHECK(logs.at(0).message() == "echo [secret] [secret] \uFFFD");
  CHECK(logs.at(0).urn() == urn);
  CHECK(backend.lastConfig == Json{{"exoscaleSecret", "api-secret"}});
}

TEST_CASE_FIXTURE(ServiceTest, "a diff is detailed, and config never replaces") {
  const Struct state = created(inputs({{"triggers", {{"a", "b"}}}}));
  auto response = diff(state, inputs({{"maxSize", 5}, {"exoscale", {{"clusterId", otherClusterId}}}}));
  CHECK(response.detaileddiff().at("maxSize").kind() == rpc::PropertyDiff::ADD);
  CHECK(response.detaileddiff().at("triggers.a").kind() == rpc::PropertyDiff::DELETE);
  CHECK(response.detaileddiff().at("exoscale.clusterId").kind() == rpc::PropertyDiff::UPDATE_REPLACE);
  CHECK(response.replaces_size() == 1);
  CHECK(diff(state, inputs({{"triggers", {{"a", "b"}}}})).changes() == rpc::DiffResponse::DIFF_NONE);
  CHECK(diff(state, inputs({{"triggers", {{"a", secret("b")}}}})).changes() == rpc::DiffResponse::DIFF_SOME);

  response = diff(encode({{{"exoscaleKey", "old-key"}}}), {{"exoscaleKey", "new-key"}}, "DiffConfig");
  CHECK(response.changes() == rpc::DiffResponse::DIFF_SOME);
  CHECK(response.replaces().empty());
  CHECK(mentions(configure({{"exoscaleKy", "x"}}).message, "Did you mean exoscaleKey?"));
}

TEST_CASE_FIXTURE(ServiceTest, "a preview creates nothing, and a timeout becomes the deadline") {
  const auto response = responseIn<rpc::CreateResponse>(create(inputs({{"version", sentinel}}), true));
  CHECK(calls == 0);
  CHECK(response.properties().fields().at("poolId").string_value() == sentinel);
  create(inputs(), false, 90);
  CHECK(backend.lastDeadline == clock.now() + 90s);
  create(inputs());
  CHECK(!backend.lastDeadline);
}

TEST_CASE_FIXTURE(ServiceTest, "a large partial state fits the trailer, and later calls get it whole") {
  configure(Json::object());
  const Json given = inputs({{"kubeconfig", std::string(100'000, 'k')}});
  report->nodes.assign(2000, "pool-b7a18-myftv");
  error = Error{ErrorKind::blocked, "blocked\n" + std::string(50'000, 'x')};
  const RpcReply reply = create(given);
  CHECK(reply.bytes.size() * 4 / 3 + reply.message.size() < 7800);
  const auto partial = partialIn(reply);
  CHECK(partial.id() == request.lineage);
  CHECK(partial.reasons(0).starts_with("blocked"));
  CHECK(logs.at(0).message() == error->message);

  rpc::DeleteRequest message;
  message.set_urn(urn);
  *message.mutable_properties() = partial.properties();
  CHECK(mentions(send("Delete", message).message, "lacks kubeconfig"));
  *message.mutable_old_inputs() = encode({given});
  kubeconfig.clear();
  CHECK(send("Delete", message).code == RpcCode::ok);
  CHECK(kubeconfig.size() == 100'000);
}

TEST_CASE_FIXTURE(ServiceTest,
                  "a refresh keeps the errors of unfinished work, and drops a pool that is gone") {
  const Struct state = created(inputs());
  report->unfinished = true;
  CHECK(partialIn(read(state)).id() == "lineage");
  report.reset();
  CHECK(responseIn<rpc::ReadResponse>(read(state)).id() == "");
}

TEST_CASE_FIXTURE(ServiceTest, "the status line changes at most once a second") {
  during = [this](const Clients& clients) {
    for (int step = 0; step < 25; ++step) {
      clients.context.reporter.status(std::to_string(step));
      clock.sleep(100ms);
    }
  };
  created(inputs());
  REQUIRE(logs.size() == 3);
  CHECK(logs[2].message() == "20");
  CHECK(logs[2].ephemeral());
}

TEST_CASE("a log gets the status when more than its clock changes, and once a minute") {
  for (const bool onTerminal : {false, true}) {
    FakeClock clock;
    int shown = 0;
    StatusLine line(clock, onTerminal, [&](const std::string&) { ++shown; });
    for (int second = 0; second < 150; ++second) {
      line.set(fmt::format("Waiting for {} ({}s).", second < 140 ? "a" : "b", second));
      clock.sleep(1s);
    }
    CHECK(shown == (onTerminal ? 150 : 4));
  }
}

TEST_CASE_FIXTURE(ServiceTest, "exceptions, garbage and unknown names become errors") {
  during = [](const Clients&) { throw std::runtime_error("oops"); };
  CHECK(create(inputs()).code == RpcCode::internal);
  CHECK(service.handle("/pulumirpc.ResourceProvider/Check", "\xff\xff", cancellation).code ==
        RpcCode::invalidArgument);
  CHECK(send("Construct", rpc::PluginInfo()).code == RpcCode::unimplemented);
  CHECK(mentions(send("Check", rpc::CheckRequest()).message, "has no"));
  CHECK(mentions(send("Invoke", rpc::InvokeRequest()).message, "has no"));
}

// Its method "/t/Wait" runs until it is cancelled.
struct ServerTest {
  RpcReply call(const std::string& method, const std::string& request = "", Duration patience = 60s) const {
    return client->call(method, request, patience);
  }

  std::promise<void> waiting;
  std::atomic<bool> cleanedUp = false;
  std::unique_ptr<RpcServer> server =
      RpcServer::start([this](const std::string& method, const std::string& request,
                              const Cancellation& stop) {
        if (method != "/t/Wait") return RpcReply{RpcCode::ok, stop.requested() ? "cancelled" : request};
        waiting.set_value();
        while (!stop.requested()) std::this_thread::yield();
        cleanedUp = true;
        return RpcReply{RpcCode::unknown, "details", "stopped"};
      }).value();
  std::unique_ptr<RpcClient> client = RpcClient::to(fmt::format("127.0.0.1:{}", server->port()));
};

TEST_CASE_FIXTURE(ServerTest, "calls run side by side, and a cancelled one still answers") {
  auto slow = std::async(std::launch::async, [this] { return call("/t/Wait"); });
  waiting.get_future().wait();
  CHECK(call("/t/Echo", "hello").bytes == "hello");
  server->cancelCalls();
  CHECK(slow.get().bytes == "details");
  CHECK(!server->abandoned());
  CHECK(call("/t/Echo").bytes == "cancelled");
  server->resume();
  CHECK(call("/t/Echo").bytes == "");
}

TEST_CASE_FIXTURE(ServerTest, "the server's end waits for the clean-up of running calls") {
  auto slow = std::async(std::launch::async, [this] { return call("/t/Wait"); });
  waiting.get_future().wait();
  server.reset();
  CHECK(cleanedUp);
  slow.wait();
}

}  // namespace
}  // namespace snp::pulumi
