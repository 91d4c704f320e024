#pragma once

#include <memory>
#include <pugixml.hpp>
#include <string>

#include "cloud/eks/signature.h"
#include "net/retry.h"

// How requests reach AWS, and how its replies read.
namespace snp::eks {

struct Service {
  const char* name;      // in host names and signatures
  const char* variable;  // of its endpoint
  const char* version;   // of a query API
};

inline constexpr Service eksService{"eks", "AWS_ENDPOINT_URL_EKS", ""};
inline constexpr Service stsService{"sts", "AWS_ENDPOINT_URL_STS", "2011-06-15"};
inline constexpr Service autoScalingService{"autoscaling", "AWS_ENDPOINT_URL_AUTO_SCALING", "2011-01-01"};
inline constexpr Service ec2Service{"ec2", "AWS_ENDPOINT_URL_EC2", "2016-11-15"};

struct Request {
  std::string name;  // for messages: "read the cluster"
  std::string path;  // escaped
  std::string method = "GET";
  std::string body;
  Query query;
  Service service = eksService;
  bool singleTry = false;
};

// A call of one of the APIs that take a form and answer in XML.
Request formRequest(std::string name, const Service& service, const std::string& action, Query parameters);

// What an error reply says.
struct Refusal {
  std::string code;  // empty: not in the form of AWS
  std::string text;  // "HTTP 400 InvalidParameterException: ..."
};

Refusal refusalIn(const HttpResponse& response);

// Sends to one region. Safe to call from several threads.
class Wire {
 public:
  Wire(std::shared_ptr<HttpTransport> transport, std::string region, const Context& context)
      : transport_(std::move(transport)), region_(std::move(region)), context_(context) {}

  Result<Url> endpointOf(const Service& service) const;
  // Retries what is passing, so the request must be safe to repeat. Unsigned without credentials.
  Result<HttpResponse> send(const Request& request, const Credentials* credentials) const;
  // The error for a 200 that does not hold what it must.
  Error unexpectedReply(const Request& request) const;
  // The reply's document, if its root is the action's.
  Result<pugi::xml_document> parseXml(const Request& request, const HttpResponse& response) const;

  HttpTransport& transport() const { return *transport_; }
  const std::string& region() const { return region_; }
  const Context& context() const { return context_; }

 private:
  std::shared_ptr<HttpTransport> transport_;
  std::string region_;
  Context context_;
};

}  // namespace snp::eks
