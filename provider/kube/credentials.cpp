#include "kube/credentials.h"

#include <absl/strings/escaping.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "net/json.h"
#include "net/json_view.h"
#include "net/user_file.h"

namespace snp {
namespace {

// Twenty watches must not run a plugin or call the cloud twenty times.
constexpr Duration leastBetweenRenewals = 5s;
constexpr Duration eksTokenLife = 15min;

bool isEksToken(const Secret& token) {
  return token.reveal().starts_with("k8s-aws-v1.");
}

std::optional<WallTime> expiryOfCertificate(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  if (pem.empty() || !input) return std::nullopt;
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr), X509_free);
  std::tm end{};
  if (!certificate || ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &end) != 1) return std::nullopt;
  return WallTime(std::chrono::seconds(timegm(&end)));
}

// Where it is a JSON Web Token.
std::optional<WallTime> expiryOfToken(const Secret& token) {
  const auto parts = split(token.reveal(), '.');
  std::string payload;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[1], &payload)) return std::nullopt;
  const auto claims = parseJson(payload).value_or(Json());
  const int seconds = JsonView(claims)["exp"].count();
  return seconds > 0 ? std::optional(WallTime(std::chrono::seconds(seconds))) : std::nullopt;
}

std::optional<WallTime> expiryOf(const Kubeconfig& config) {
  return config.token.empty() ? expiryOfCertificate(config.http.clientCertificate)
                              : expiryOfToken(config.token);
}

void warnIfShortLived(const Kubeconfig& config, const Context& context) {
  const auto expiry = expiryOf(config);
  const bool soon = expiry && *expiry < context.clock.wallNow() + 2h;
  if (!config.tokenFile.empty() || (!soon && !isEksToken(config.token))) return;
  context.reporter.warn(fmt::format(
      "The kubeconfig's fixed credential expires {}. A rollout that outlasts it can neither finish nor clean "
      "up. Use an exec plugin or a tokenFile.",
      soon ? "at " + formatTime(*expiry) : "within 15 minutes"));
}

}  // namespace

Credentials::Credentials(Clock& clock, TransportFactory makeTransport)
    : clock_(clock), makeTransport_(std::move(makeTransport)) {}

Result<std::unique_ptr<Credentials>> Credentials::open(const KubeconfigSource& source, const Context& context,
                                                       TransportFactory makeTransport) {
  std::unique_ptr<Credentials> credentials(new Credentials(context.clock, std::move(makeTransport)));
  if (source.text.empty() && source.mint) {
    credentials->mint_ = [source]() -> Result<Kubeconfig> {
      SNP_LET(contents, source.mint());
      return parseMintedKubeconfig(contents, source.context);
    };
    SNP_TRY(credentials->mintAgain());
    return credentials;
  }
  SNP_LET(config, loadKubeconfig(source.text, source.context));
  warnIfShortLived(config, context);
  if (config.exec || !config.tokenFile.empty()) {
    credentials->renewAt_ = context.clock.wallNow();
    credentials->usable_ = !config.token.empty();
  }
  credentials->adopt(std::move(config));
  return credentials;
}

Result<Access> Credentials::access() {
  const std::lock_guard lock(mutex_);
  if (renewAt_ && clock_.wallNow() >= *renewAt_) {
    const auto renewed = renew();
    failure_ = renewed ? std::nullopt : std::optional(renewed.error());
    if (renewed) {
      ++generation_;
      usable_ = true;
    } else {
      renewAt_ = clock_.wallNow() + leastBetweenRenewals;
    }
  }
  // While a renewal fails, the old credentials serve for as long as they last.
  if (failure_ && (!usable_ || (expiresAt_ && clock_.wallNow() >= *expiresAt_))) {
    return fail(failure_->kind == ErrorKind::notFound ? ErrorKind::denied : failure_->kind,
                "cannot get credentials for the cluster: {}", failure_->message);
  }
  Access access{config_.server, transport_, config_.impersonation, generation_};
  if (!config_.token.empty()) access.headers["Authorization"] = "Bearer " + config_.token.reveal();
  if (!config_.basicAuth.empty()) access.headers["Authorization"] = "Basic " + config_.basicAuth.reveal();
  return access;
}

bool Credentials::reject(const Access& refused) {
  const std::lock_guard lock(mutex_);
  if (refused.generation != generation_ || !usable_) return true;
  if (!mint_ && !config_.exec && config_.tokenFile.empty()) return false;
  if (lastRejection_ && clock_.now() - *lastRejection_ < leastBetweenRenewals) return false;
  lastRejection_ = clock_.now();
  renewAt_ = clock_.wallNow();
  usable_ = false;
  return true;
}

Result<> Credentials::renew() {
  if (mint_) return mintAgain();
  return config_.exec ? runPlugin(*config_.exec) : readTokenFile();
}

Result<> Credentials::mintAgain() {
  SNP_LET(config, mint_());
  expireAt(isEksToken(config.token) ? clock_.wallNow() + eksTokenLife : expiryOf(config));
  adopt(std::move(config));
  return {};
}

Result<> Credentials::readTokenFile() {
  SNP_LET(contents, readUserFile(config_.tokenFile));
  if (trim(contents).empty()) return fail(ErrorKind::denied, "the tokenFile {} is empty", config_.tokenFile);
  config_.token = Secret(std::string(trim(contents)));
  renewAt_ = clock_.wallNow() + 1min;
  return {};
}

Result<> Credentials::runPlugin(const ExecPlugin& plugin) {
  const auto output = runCommand(plugin.command);
  if (failedWith(output, ErrorKind::notFound) && !plugin.installHint.empty()) {
    return fail(ErrorKind::denied, "{}\n{}", output.error().message, plugin.installHint);
  }
  if (!output) return fail(output.error());

  const auto reply = parseJson(*output).value_or(Json());
  const auto status = JsonView(reply)["status"];
  const Secret token(status["token"].text());
  const Secret key(status["clientKeyData"].text());
  const auto& certificate = status["clientCertificateData"].text();
  if (JsonView(reply)["apiVersion"].text() != plugin.apiVersion || certificate.empty() != key.empty() ||
      (token.empty() && key.empty())) {
    return fail(ErrorKind::denied, "{} printed no {} ExecCredential with a token, or a certificate and key",
                plugin.command.argv.front(), plugin.apiVersion);
  }
  config_.token = token;
  if (certificate != config_.http.clientCertificate) {
    config_.http.clientCertificate = certificate;
    transport_->setClientCertificate(certificate, key);
  }
  expireAt(status["expirationTimestamp"].time());
  return {};
}

void Credentials::adopt(Kubeconfig config) {
  config_ = std::move(config);
  transport_ = makeTransport_(config_.http);
}

void Credentials::expireAt(std::optional<WallTime> expiry) {
  expiresAt_ = expiry;
  renewAt_.reset();
  if (!expiry) return;
  const WallTime now = clock_.wallNow();
  const Duration margin = std::clamp<Duration>((*expiry - now) / 4, 0s, 5min);
  renewAt_ = std::max(*expiry - margin, now + leastBetweenRenewals);
}

}  // namespace snp
