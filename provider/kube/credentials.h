#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "kube/connect.h"
#include "kube/kubeconfig.h"

namespace snp {

using TransportFactory = std::function<std::shared_ptr<HttpTransport>(const HttpOptions&)>;

// All that it takes to send one request.
struct Access {
  std::string server;
  std::shared_ptr<HttpTransport> transport;
  HttpHeaders headers;
  int generation = 0;
};

// Keeps a kubeconfig's credentials fresh. Safe to use from any thread.
class Credentials {
 public:
  static Result<std::unique_ptr<Credentials>> open(const KubeconfigSource& source, const Context& context,
                                                   TransportFactory makeTransport);

  // Renews what is due. The error is never `notFound`.
  Result<Access> access();
  // After a 401. Returns whether access() will have other credentials to try.
  bool reject(const Access& refused);
  std::string clusterName() {
    const std::lock_guard lock(mutex_);
    return config_.clusterName;
  }

 private:
  Credentials(Clock& clock, TransportFactory makeTransport);

  Result<> renew();
  Result<> mintAgain();
  Result<> readTokenFile();
  Result<> runPlugin(const ExecPlugin& plugin);
  void adopt(Kubeconfig config);
  void expireAt(std::optional<WallTime> expiry);

  Clock& clock_;
  TransportFactory makeTransport_;
  std::function<Result<Kubeconfig>()> mint_;

  std::mutex mutex_;
  Kubeconfig config_;
  std::shared_ptr<HttpTransport> transport_;
  int generation_ = 0;
  bool usable_ = true;
  std::optional<WallTime> renewAt_;
  std::optional<WallTime> expiresAt_;
  std::optional<Error> failure_;  // of the last renewal
  std::optional<Instant> lastRejection_;
};

}  // namespace snp
