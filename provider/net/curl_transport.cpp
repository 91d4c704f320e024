#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>
#include <optional>
#include <vector>

#include "base/release.h"
#include "base/text.h"
#include "net/debug_log.h"
#include "net/http.h"
#include "net/json.h"
#include "net/proxy.h"
#include "net/url.h"
#include "net/user_file.h"

namespace snp {
namespace {

using Kind = HttpFailure::Kind;

// Room for all the writes of one step, and for the lists, the Lease and the Events beside them.
constexpr size_t mostIdleConnections = 48;
constexpr size_t maxHeaderBytes = size_t{1} << 20U;
// A Cancellation cannot wake us. Some twenty watches each wake this often, also during a hold of days.
constexpr int stopCheckMilliseconds = 100;
constexpr long keepAliveSeconds = 15;

tl::unexpected<HttpFailure> unsendable(std::string message) {
  return tl::unexpected(HttpFailure{Kind::permanent, false, std::move(message)});
}

// A release is built on one distribution and run on others, and each has its own place for this file.
std::string systemCertificates() {
  if (std::string named = environmentVariable("SSL_CERT_FILE"); !named.empty()) return named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

class StringList {
 public:
  void add(const std::string& text) {
    if (curl_slist* longer = curl_slist_append(list_.get(), text.c_str()); !list_) list_.reset(longer);
  }
  curl_slist* get() const { return list_.get(); }

 private:
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> list_{nullptr, curl_slist_free_all};
};

// A multi handle keeps its connection open between requests. One thread uses it at a time.
struct Connection {
  std::shared_ptr<const HttpOptions> options;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(), curl_multi_cleanup};
};

// One request and its reply.
class Exchange {
 public:
  Exchange(const HttpRequest& request, const ChunkSink* sink, const Cancellation* stop)
      : request_(request), sink_(sink), stop_(stop) {}

  HttpOutcome run(const Connection& connection) {
    const auto url = Url::parse(request_.url);
    if (!url) return unsendable("the server's address is not an http or https URL");
    if (!easy_ || !connection.multi) return unsendable("libcurl could not start");
    for (const auto& [name, value] : request_.headers) {
      if ((name + value).find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
        return unsendable(fmt::format("the header {} holds a line break", name));
      }
      headers_.add(value.empty() ? name + ";" : fmt::format("{}: {}", name, value));
    }
    setRoute(*url, *connection.options);
    setTls(*connection.options);
    setMessage();
    const CURLcode code = perform(connection.multi.get());
    log(code, *url);
    if (code != CURLE_OK && !errorIsCut_) return tl::unexpected(failureOf(code, *url));
    response_.status = status();
    return std::move(response_);
  }

 private:
  template <class T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void setBlob(CURLoption option, const std::string& bytes) {
    if (bytes.empty()) return;
    curl_blob blob{const_cast<char*>(bytes.data()), bytes.size(), CURL_BLOB_COPY};
    set(option, &blob);
  }

  void setRoute(const Url& url, const HttpOptions& options) {
    Url named = url;
    if (!options.tlsServerName.empty() && url.scheme == "https") {
      const bool bareIpv6 = options.tlsServerName.find(':') != std::string::npos;
      named.host = bareIpv6 ? "[" + options.tlsServerName + "]" : options.tlsServerName;
      connectTo_.add("::" + url.host + ":");
      set(CURLOPT_CONNECT_TO, connectTo_.get());
      headers_.add("Host: " + url.host + (url.port.empty() ? "" : ":" + url.port));
    }
    set(CURLOPT_URL, (named.origin() + url.path + (url.query.empty() ? "" : "?" + url.query)).c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    // An Authorization header takes the place of these.
    if (!url.user.empty() || !url.password.empty()) {
      set(CURLOPT_USERNAME, url.user.c_str());
      set(CURLOPT_PASSWORD, url.password.c_str());
    }
    set(CURLOPT_PROXY, request_.skipsProxy ? "" : proxyFor(url, options.proxyUrl).c_str());
    set(CURLOPT_NOPROXY, "");
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options.connectTimeout.count()));
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::max<Duration>(request_.timeout, 1ms).count()));
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_TCP_KEEPIDLE, keepAliveSeconds);
    set(CURLOPT_TCP_KEEPINTVL, keepAliveSeconds);
  }

  void setTls(const HttpOptions& options) {
    set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
    set(CURLOPT_SSL_VERIFYPEER, options.insecure ? 0L : 1L);
    set(CURLOPT_SSL_VERIFYHOST, options.insecure ? 0L : 2L);
    setBlob(CURLOPT_SSLCERT_BLOB, options.clientCertificate);
    setBlob(CURLOPT_SSLKEY_BLOB, options.clientKey.reveal());
    set(CURLOPT_KEYPASSWD, "");  // or OpenSSL would ask at the terminal
    if (!options.caCertificates.empty()) {
      // A named authority replaces the system's; it does not add to them.
      set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
      setBlob(CURLOPT_CAINFO_BLOB, options.caCertificates);
    } else if (const std::string file = systemCertificates(); !file.empty()) {
      set(CURLOPT_CAINFO, file.c_str());
    }
  }

  void setMessage() {
    if (request_.method != "GET") {
      set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
      if (!request_.body.empty() || request_.method != "DELETE") {
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
        set(CURLOPT_POSTFIELDS, request_.body.data());
      }
    }
    headers_.add("Expect:");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, ("safenodepool/" + releaseVersion()).c_str());
    set(CURLOPT_ACCEPT_ENCODING, "gzip");
    set(CURLOPT_ERRORBUFFER, errorText_.data());
    set(CURLOPT_PREREQFUNCTION, &Exchange::onSending);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_HEADERFUNCTION, &Exchange::onHeader);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Exchange::onBody);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_BUFFERSIZE, 256L * 1024);  // a list's page is megabytes
  }

  CURLcode perform(CURLM* multi) {
    CURLcode code = CURLE_FAILED_INIT;
    int running = curl_multi_add_handle(multi, easy_.get()) == CURLM_OK ? 1 : 0;
    while (running > 0) {
      if (stop_ != nullptr && stop_->requested()) {
        abandon(Kind::stopped, "stopped");
        break;
      }
      if (curl_multi_perform(multi, &running) != CURLM_OK) break;
      if (running > 0)
        curl_multi_poll(multi, nullptr, 0, stop_ != nullptr ? stopCheckMilliseconds : 1000, nullptr);
    }
    int queued = 0;
    if (const CURLMsg* done = curl_multi_info_read(multi, &queued)) code = done->data.result;
    curl_multi_remove_handle(multi, easy_.get());
    return code;
  }

  int status() const {
    long status = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  // Without the query, which may hold a token.
  void log(CURLcode code, const Url& url) const {
    curl_off_t microseconds = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_TOTAL_TIME_T, &microseconds);
    const std::string failure = abandoned_ ? abandoned_->message : curl_easy_strerror(code);
    debugLog(fmt::format("{} {}{}: {} in {} ms", request_.method, url.origin(),
                         request_.hasSecretPath ? "/..." : url.path,
                         code == CURLE_OK ? std::to_string(status()) : failure, microseconds / 1000));
  }

  // Returns what tells libcurl that a callback took nothing.
  size_t abandon(Kind kind, std::string message) {
    abandoned_ = HttpFailure{kind, sent_, std::move(message)};
    return 0;
  }

  // When a reused connection closes with no reply, libcurl sends the request again by itself. That could
  // apply a write twice.
  static int onSending(void* data, char* /*server*/, char* /*local*/, int /*serverPort*/, int /*localPort*/) {
    auto& self = *static_cast<Exchange*>(data);
    if (self.sent_ && self.request_.method != "GET") {
      self.abandon(Kind::passing, "the connection closed with no reply");
      return CURL_PREREQFUNC_ABORT;
    }
    self.sent_ = true;
    return CURL_PREREQFUNC_OK;
  }

  static size_t onHeader(char* bytes, size_t /*one*/, size_t size, void* data) {
    auto& self = *static_cast<Exchange*>(data);
    self.headerBytes_ += size;
    if (self.headerBytes_ > maxHeaderBytes)
      return self.abandon(Kind::permanent, "the reply's headers pass 1 MiB");
    const std::string_view line(bytes, size);
    if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      self.response_.headers[lowerCase(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    return size;
  }

  static size_t onBody(char* bytes, size_t /*one*/, size_t size, void* data) {
    auto& self = *static_cast<Exchange*>(data);
    if (self.sink_ != nullptr && self.status() / 100 == 2) {
      return (*self.sink_)({bytes, size}) ? size : self.abandon(Kind::stopped, "stopped");
    }
    // The status and the start of an error say all, and its body may never end.
    if (self.status() / 100 != 2 && self.response_.body.size() + size > maxErrorBytes) {
      self.response_.body.append(bytes, maxErrorBytes - self.response_.body.size());
      self.errorIsCut_ = true;
      return 0;
    }
    if (self.response_.body.size() + size > maxReplyBytes) {
      return self.abandon(Kind::permanent, fmt::format("the reply passes {} MiB", maxReplyBytes >> 20U));
    }
    // A page of a list has megabytes. Growing it in a few long strides copies little of it.
    if (const size_t needed = self.response_.body.size() + size; needed > self.response_.body.capacity())
      self.response_.body.reserve(std::min(8 * needed, maxReplyBytes));
    // Some twenty lists are read at once, so a reply that could never be parsed is refused as it arrives.
    self.response_.body.append(bytes, size);
    if (self.hasTooManyValues())
      return self.abandon(Kind::permanent, fmt::format("the reply has more than {} values", maxJsonValues));
    return size;
  }

  // Counting is slow, so it waits until the bytes that are not counted yet could pass the limit.
  bool hasTooManyValues() {
    const std::string_view uncounted = std::string_view(response_.body).substr(countedBytes_);
    if (commas_ + std::ssize(uncounted) <= maxJsonValues) return false;
    commas_ += std::ranges::count(uncounted, ',');
    countedBytes_ = response_.body.size();
    return commas_ > maxJsonValues;
  }

  HttpFailure failureOf(CURLcode code, const Url& url) const {
    if (abandoned_) return *abandoned_;
    const std::string cause = errorText_[0] != '\0' ? errorText_.data() : curl_easy_strerror(code);
    const bool notTls = cause.find("wrong version number") != std::string::npos;
    const bool permanent = notTls || code == CURLE_PEER_FAILED_VERIFICATION ||
                           code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE ||
                           code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
                           code == CURLE_BAD_FUNCTION_ARGUMENT;
    // libcurl quotes a proxy URL that it cannot read, password included.
    const bool quotesProxy = cause.starts_with("Unsupported proxy");
    return {
        permanent || quotesProxy ? Kind::permanent : Kind::passing, sent_,
        fmt::format("{}: {}", url.origin(), quotesProxy ? "the proxy's URL cannot be used" : trim(cause))};
  }

  const HttpRequest& request_;
  const ChunkSink* sink_;
  const Cancellation* stop_;
  StringList headers_;
  StringList connectTo_;
  std::array<char, CURL_ERROR_SIZE> errorText_{};
  HttpResponse response_;
  size_t headerBytes_ = 0;
  size_t countedBytes_ = 0;
  int64_t commas_ = 0;  // in those
  bool sent_ = false;
  bool errorIsCut_ = false;
  std::optional<HttpFailure> abandoned_;
  // Last, so that it goes before all that it points to.
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

class CurlTransport final : public HttpTransport {
 public:
  explicit CurlTransport(HttpOptions options) : options_(std::make_shared<HttpOptions>(std::move(options))) {}

  HttpOutcome send(const HttpRequest& request) override { return run(Exchange(request, nullptr, nullptr)); }

  HttpOutcome stream(const HttpRequest& request, const ChunkSink& sink, const Cancellation& stop) override {
    return run(Exchange(request, &sink, &stop));
  }

  void setClientCertificate(std::string certificate, Secret key) override {
    const std::lock_guard lock(mutex_);
    auto options = std::make_shared<HttpOptions>(*options_);
    options->clientCertificate = std::move(certificate);
    options->clientKey = std::move(key);
    options_ = std::move(options);
    idle_.clear();
  }

 private:
  HttpOutcome run(Exchange&& exchange) {
    Connection connection = take();
    HttpOutcome outcome = exchange.run(connection);
    const std::lock_guard lock(mutex_);
    if (outcome && connection.options == options_ && idle_.size() < mostIdleConnections) {
      idle_.push_back(std::move(connection));
    } else if (!outcome && outcome.error().kind == Kind::passing) {
      idle_.clear();  // what broke one has often broken all, and each would cost a timeout to find out
    }
    return outcome;
  }

  Connection take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return {options_};
    Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  std::mutex mutex_;
  std::shared_ptr<const HttpOptions> options_;
  std::vector<Connection> idle_;
};

}  // namespace

std::unique_ptr<HttpTransport> makeCurlTransport(HttpOptions options) {
  static std::once_flag started;
  std::call_once(started, [] {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    // OpenSSL writes to sockets in a way that raises this when the server has gone.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  });
  return std::make_unique<CurlTransport>(std::move(options));
}

}  // namespace snp
