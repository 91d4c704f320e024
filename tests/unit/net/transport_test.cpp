#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <sys/socket.h>

#include <thread>

#include "net/descriptor.h"
#include "net/http.h"

namespace snp {
namespace {

constexpr const char* hello = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nX-Name: v\r\n\r\nhi";

// Answers bodiless requests in turn. An empty reply closes the connection instead.
class Server {
 public:
  explicit Server(std::vector<std::string> replies) : replies_(std::move(replies)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    REQUIRE(bind(listener_.get(), generic, size) == 0);
    REQUIRE(listen(listener_.get(), 4) == 0);
    getsockname(listener_.get(), generic, &size);
    url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::thread([this] { serve(); });
  }

  ~Server() {
    shutdown(listener_.get(), SHUT_RDWR);
    thread_.join();
  }

  std::string url;
  std::atomic<size_t> requests = 0;
  std::atomic<int> connections = 0;

 private:
  void serve() {
    for (Descriptor peer; peer.reset(accept(listener_.get(), nullptr, nullptr)), peer.open();) {
      ++connections;
      for (std::string text; peer.open() && peer.readInto(text);) {
        if (!text.ends_with("\r\n\r\n")) continue;
        text.clear();
        const std::string& reply = replies_[std::min(requests++, replies_.size() - 1)];
        if (reply.empty() || write(peer.get(), reply.data(), reply.size()) < 0) peer.reset();
      }
    }
  }

  std::vector<std::string> replies_;
  Descriptor listener_{socket(AF_INET, SOCK_STREAM, 0)};
  std::thread thread_;
};

TEST_CASE("a connection is reused until the client certificate changes") {
  Server server({hello});
  const auto http = makeCurlTransport({});
  CHECK(http->send({"GET", server.url}).value().body == "hi");
  CHECK(http->send({"GET", server.url}).value().headers.at("x-name") == "v");
  CHECK(server.connections.load() == 1);
  http->setClientCertificate("", {});
  CHECK(http->send({"GET", server.url}).has_value());
  CHECK(server.connections.load() == 2);
}

TEST_CASE("a write whose reused connection closes with no reply is not sent again") {
  Server server({hello, "", hello});
  const auto http = makeCurlTransport({});
  REQUIRE(http->send({"GET", server.url}).has_value());
  const auto outcome = http->send({"POST", server.url});
  REQUIRE(!outcome);
  CHECK(outcome.error().maybeReceived);
  CHECK(server.requests.load() == 2);
}

TEST_CASE("a redirect is not followed, and a header with a line break is not sent") {
  Server server({"HTTP/1.1 302 Found\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n"});
  const auto http = makeCurlTransport({});
  CHECK(http->send({"GET", server.url}).value().status == 302);
  const auto outcome = http->send({"GET", server.url, {{"Authorization", "token\n"}}});
  REQUIRE(!outcome);
  CHECK(!outcome.error().maybeReceived);
  CHECK(server.requests.load() == 1);
}

TEST_CASE("another thread stops a silent stream") {
  Server server({"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n"});
  Cancellation stop;
  std::string received;
  std::thread stopper;
  const auto sink = [&](std::string_view chunk) {
    received += chunk;
    if (received == "hi") stopper = std::thread([&] { stop.request(); });
    return true;
  };
  const auto outcome = makeCurlTransport({})->stream({"GET", server.url}, sink, stop);
  REQUIRE(received == "hi");
  stopper.join();
  REQUIRE(!outcome);
  CHECK(outcome.error().kind == HttpFailure::Kind::stopped);
}

}  // namespace
}  // namespace snp
