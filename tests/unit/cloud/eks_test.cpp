#include "cloud/eks/eks.h"

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "cloud/eks/backend.h"
#include "cloud/eks/credentials.h"
#include "cloud/eks/profiles.h"
#include "fake_clock.h"
#include "forced.h"
#include "net/user_file.h"

namespace snp::eks {
namespace {

Json json(std::string_view text) {
  return parseJson(text).value();
}

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

HttpResponse refusal(int status, const char* code) {
  return {status, {{"x-amzn-errortype", code}}, R"({"message":"refused"})"};
}

HttpResponse xml(const std::string& action, const std::string& result) {
  return {200, {}, fmt::format("<{0}Response><{0}Result>{1}</{0}Result></{0}Response>", action, result)};
}

bool asksScalingGroup(const HttpRequest& request) {
  return has(request.body, "DescribeAutoScalingGroups");
}

// Answers in memory, with every endpoint on loopback, instance metadata off and none of the user's settings.
struct Region : HttpTransport {
  Region() {
    std::filesystem::create_directory(folder);
    for (const char* name :
         {"ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "PROFILE", "DEFAULT_PROFILE", "CA_BUNDLE",
          "ROLE_ARN", "WEB_IDENTITY_TOKEN_FILE", "REGION", "DEFAULT_REGION",
          "CONTAINER_CREDENTIALS_RELATIVE_URI", "CONTAINER_CREDENTIALS_FULL_URI",
          "CONTAINER_AUTHORIZATION_TOKEN", "CONTAINER_AUTHORIZATION_TOKEN_FILE", "ENDPOINT_URL_EKS",
          "ENDPOINT_URL_STS", "ENDPOINT_URL_EC2", "ENDPOINT_URL_AUTO_SCALING"}) {
      set(std::string("AWS_") + name, "");
    }
    set("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
    set("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1");
    set("AWS_EC2_METADATA_DISABLED", "true");
    set("AWS_CONFIG_FILE", folder / "config");
    set("AWS_SHARED_CREDENTIALS_FILE", folder / "credentials");
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() override {
    for (const auto& [name, value] : saved) setenv(name.c_str(), value.c_str(), 1);
    std::filesystem::remove_all(folder);
  }

  void set(const std::string& name, const std::string& value) {
    saved.emplace(name, environmentVariable(name.c_str()));
    setenv(name.c_str(), value.c_str(), 1);
  }
  std::string write(const char* name, const std::string& text) const {
    std::ofstream(folder / name) << text;
    return folder / name;
  }

  HttpOutcome send(const HttpRequest& request) override {
    sent.push_back(request);
    if (has(request.body, "GetCallerIdentity")) return xml("GetCallerIdentity", "<Account>111</Account>");
    if (has(request.body, "AssumeRole")) {
      return xml(has(request.body, "WebIdentity") ? "AssumeRoleWithWebIdentity" : "AssumeRole",
                 "<Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>role-secret</"
                 "SecretAccessKey></Credentials>");
    }
    if (auto answer = special && !asksScalingGroup(request) ? special(request) : std::nullopt) return *answer;
    if (asksScalingGroup(request)) {
      if (scalingGroupIsGone) return xml("DescribeAutoScalingGroups", "<AutoScalingGroups/>");
      const int size = scaledTo.value_or(group["scalingConfig"]["desiredSize"].get<int>());
      return xml("DescribeAutoScalingGroups",
                 fmt::format("<AutoScalingGroups><member><AutoScalingGroupName>g</AutoScalingGroupName>"
                             "<DesiredCapacity>{}</DesiredCapacity></member></AutoScalingGroups>",
                             size));
    }

    if (request.method != "GET") writes.push_back(request.method + " " + request.body);
    if (request.url.ends_with("/node-groups")) return HttpResponse{200, {}, R"({"nodegroups":["web"]})"};
    return HttpResponse{
        200, {}, jsonText({{"nodegroup", group}, {"update", {{"id", "u"}, {"status", "Successful"}}}})};
  }
  HttpOutcome stream(const HttpRequest&, const ChunkSink&, const Cancellation&) override {
    return HttpResponse{};
  }
  void setClientCertificate(std::string, Secret) override {}

  Wire wire() {
    return {std::shared_ptr<HttpTransport>(this, [](auto*) {}), "eu-west-1", context};
  }
  Eks connect(const std::string& recorded = "account:111") {
    const auto source = [this](const Wire&) {
      return Credentials{
          "KEY" + std::to_string(++renewals), Secret("key-secret"), {}, clock.wallNow() + 1h, "the test"};
    };
    return {std::make_unique<Api>(wire(), source), {"prod", recorded}};
  }
  Pool pool() const { return poolOf("prod", group, {}).value(); }
  std::string keyFound(const Settings& settings = {}) {
    const auto found = findCredentials(wire(), settings);
    return found ? found->keyId : found.error().message;
  }

  FakeClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  Context context{clock, cancellation, reporter};
  std::filesystem::path folder = std::filesystem::temp_directory_path() / ("snp-" + randomId());
  Labels saved;
  int renewals = 0;
  bool scalingGroupIsGone = false;
  std::optional<int> scaledTo;  // by Cluster Autoscaler, behind EKS's back
  std::vector<HttpRequest> sent;
  std::vector<std::string> writes;
  std::function<std::optional<HttpOutcome>(const HttpRequest&)> special;
  Json group = json(R"({"nodegroupName":"web","nodegroupArn":"arn:web/1","status":"ACTIVE","nodeRole":"r",
    "subnets":["b","a"],"instanceTypes":["t3.medium"],"amiType":"AL2_x86_64","releaseVersion":"1.33.3-1",
    "capacityType":"ON_DEMAND","diskSize":20,"updateConfig":{"maxUnavailable":1},
    "scalingConfig":{"minSize":3,"maxSize":5,"desiredSize":4},"resources":{"autoScalingGroups":[{"name":"g"}]}})");
};

TEST_CASE("an AWS signature is the one that botocore computes") {
  const Credentials credentials{"KEY", Secret("secret")};
  const Signer signer{credentials, "eks", "eu-west-1", parseTime("2026-01-01T00:00:00Z").value()};
  const Url url{"https", "eks.eu-west-1.amazonaws.com", "", "/tags/arn%3Aa%2Fb"};
  CHECK(signer.sign("GET", url, {}, {}, "").at("authorization") ==
        "AWS4-HMAC-SHA256 Credential=KEY/20260101/eu-west-1/eks/aws4_request, SignedHeaders=host;x-amz-date, "
        "Signature=78ffab4517c52fbabe3fee376bded83985530fc359af7f3c268441107ab0f27f");
}

TEST_CASE_FIXTURE(Region, "with instance metadata off, the search for AWS credentials sends nothing") {
  CHECK(has(keyFound(), "found no AWS credentials"));
  write("config", "[default]\nrole_arn = r\ncredential_source = Ec2InstanceMetadata\n");
  CHECK(has(keyFound(), "AWS_EC2_METADATA_DISABLED"));
  CHECK(sent.empty());
}

TEST_CASE_FIXTURE(Region, "awsProfile beats the AWS variables, which beat the default profile") {
  write("config",
        "[profile ops]\ns3 =\n  aws_access_key_id = NESTED\n[default]\naws_access_key_id = LOSES\n");
  write("credentials",
        "# keys\n[default]\naws_access_key_id=FILE\naws_secret_access_key=file-secret\n"
        "[ops]\n aws_access_key_id = OPS\r\n aws_secret_access_key = ops-secret\r\n");
  CHECK(keyFound() == "FILE");
  set("AWS_ACCESS_KEY_ID", "ENV");
  CHECK(has(keyFound(), "must give both"));
  set("AWS_SECRET_ACCESS_KEY", "env-secret");
  CHECK(keyFound() == "ENV");
  CHECK(keyFound({"ops"}) == "OPS");
  CHECK(has(keyFound({"opz"}), R"(no profile "opz". They have: default, ops)"));
}

TEST_CASE_FIXTURE(Region, "AWS's files read the same with quotes, comments and bare CR line ends") {
  for (const char* text :
       {"[default]\naws_access_key_id = \"FILE\"\naws_secret_access_key = 'file-secret'\n",
        "[default] # ours\naws_access_key_id = FILE # new\naws_secret_access_key = file-secret\n",
        "[default]\raws_access_key_id = FILE\raws_secret_access_key = file-secret\r"}) {
    write("credentials", text);
    CHECK(keyFound() == "FILE");
  }
}

TEST_CASE_FIXTURE(Region, "AWS_DEFAULT_PROFILE and a CA bundle count as they do for the AWS CLI") {
  write("credentials", "[ops]\naws_access_key_id = OPS\naws_secret_access_key = ops-secret\n");
  write("config", "[profile ops]\nca_bundle = " + write("profile.pem", "of the profile"));
  set("AWS_DEFAULT_PROFILE", "ops");
  CHECK(keyFound() == "OPS");
  CHECK(findCaBundle({}).value() == "of the profile");
  set("AWS_CA_BUNDLE", write("variable.pem", "of the variable"));
  CHECK(findCaBundle({}).value() == "of the variable");
  set("AWS_CA_BUNDLE", folder / "absent.pem");
  CHECK(has(findCaBundle({}).error().message, "AWS_CA_BUNDLE"));
}

TEST_CASE_FIXTURE(Region, "an AWS role is assumed with its source profile, and a loop of them is refused") {
  write("config",
        "[profile a]\nrole_arn=arn:a\nsource_profile=b\nexternal_id=x y\n"
        "[profile b]\naws_access_key_id=BASE\naws_secret_access_key=base-secret\n"
        "[profile c]\nrole_arn=arn:c\nsource_profile=c\n");
  CHECK(keyFound({"a"}) == "ROLE");
  CHECK(has(sent.at(0).headers.at("authorization"), "Credential=BASE/"));
  CHECK(has(sent.at(0).body, "ExternalId=x%20y"));
  CHECK(has(keyFound({"c"}), "leads back to it"));
}

TEST_CASE_FIXTURE(Region, "a web identity is exchanged with no signature") {
  set("AWS_WEB_IDENTITY_TOKEN_FILE", write("token", "the-web-identity\n"));
  set("AWS_ROLE_ARN", "arn:a");
  CHECK(keyFound() == "ROLE");
  CHECK(sent.at(0).body.ends_with("WebIdentityToken=the-web-identity"));
  CHECK_FALSE(sent.at(0).headers.contains("authorization"));
}

TEST_CASE_FIXTURE(Region, "a credential_process runs with no shell, and SSO goes through the AWS CLI") {
  const std::string script = write(
      "aws", "#!/bin/sh\nprintf '{\"AccessKeyId\":\"%s\",\"SecretAccessKey\":\"process-secret\"}' \"$*\"\n");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  set("PATH", folder);
  write("config", "[default]\ncredential_process = aws 'a  b' $HOME\n[profile s]\nsso_session = x\n");
  CHECK(keyFound() == "a  b $HOME");
  CHECK(keyFound({"s"}) == "configure export-credentials --profile=s --format=process");
  CHECK_FALSE(splitCommand("aws \"open"));
}

TEST_CASE_FIXTURE(Region, "a container's agent gets its token, and no proxy does") {
  set("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:1/credentials");
  set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", write("token", "the-agent-token\n"));
  special = [](const auto&) {
    return HttpResponse{200, {}, R"({"AccessKeyId":"POD","SecretAccessKey":"pod-secret"})"};
  };
  CHECK(keyFound() == "POD");
  CHECK(sent.at(0).headers.at("Authorization") == "the-agent-token");
  CHECK(sent.at(0).skipsProxy);
}

TEST_CASE_FIXTURE(Region, "AWS credentials are renewed before they expire, and when they are rejected") {
  Eks eks = connect();
  REQUIRE(eks.pools());
  CHECK(renewals == 1);
  clock.sleep(46min);
  REQUIRE(eks.pools());
  CHECK(renewals == 2);
  special = [](const HttpRequest& request) -> std::optional<HttpOutcome> {
    if (!has(request.headers.at("authorization"), "KEY2")) return std::nullopt;
    return refusal(403, "ExpiredTokenException");
  };
  CHECK(eks.pools());
  CHECK(renewals == 3);
}

TEST_CASE_FIXTURE(Region, "only EKS's own word, in the recorded account, means that a cluster is gone") {
  CHECK(failedWith(connect("account:222").pools(), ErrorKind::denied));
  special = [](const auto&) { return refusal(404, "ResourceNotFoundException:http://internal"); };
  CHECK(failedWith(connect().pools(), ErrorKind::notFound));
  CHECK(failedWith(connect("").pools(), ErrorKind::denied));
  special = [](const auto&) { return HttpResponse{404, {}, "<html>no</html>"}; };
  CHECK(failedWith(connect().pools(), ErrorKind::invalid));
  for (const char* body : {"{}", "[]", R"({"nodegroups":[],"nextToken":"again"})"}) {
    special = [body](const auto&) { return HttpResponse{200, {}, body}; };
    CHECK(failedWith(connect().pools(), ErrorKind::unavailable));
  }
}

TEST_CASE_FIXTURE(Region, "an active node group with no Auto Scaling group is not taken for empty") {
  scalingGroupIsGone = true;
  CHECK(failedWith(connect().machines(pool()), ErrorKind::unavailable));
}

TEST_CASE_FIXTURE(Region, "what EKS fills in, and a spelled-out default, is no difference") {
  const auto gaps = [&](const char* extra) {
    Json block = json(R"({"nodeRoleArn":"r","subnetIds":["a","b"]})");
    block.update(json(extra));
    const BlockFields declared = fieldsOfBlock(block);
    const Pool found = poolOf("prod", group, Declared::by(block)).value();
    return compare({{}, {}, declared.fields, declared.openFields}, found.machines, pool().machines).size();
  };
  CHECK(gaps("{}") == 0);
  CHECK(
      gaps(
          R"({"diskSize":20,"capacityType":"ON_DEMAND","instanceTypes":["t3.medium"],"amiType":"AL2_x86_64"})") ==
      0);
  CHECK(gaps(R"({"amiType":"AL2023_x86_64_STANDARD"})") == 1);
  CHECK(gaps(R"({"releaseVersion":"1.33.3-2"})") == 1);
  group["amiType"] = "BOTTLEROCKET_x86_64";
  CHECK(gaps("{}") == 1);
}

TEST_CASE_FIXTURE(Region,
                  "a Windows group's usual disk is no difference, whether or not its image is named") {
  group.update(json(R"({"amiType":"WINDOWS_CORE_2022_x86_64","diskSize":50})"));
  const auto differs = [&](const char* extra) {
    Json block = json(R"({"nodeRoleArn":"r","subnetIds":["a","b"]})");
    block.update(json(extra));
    return fieldsOfBlock(block).fields != poolOf("prod", group, Declared::by(block)).value().machines.fields;
  };
  CHECK_FALSE(differs("{}"));
  CHECK_FALSE(differs(R"({"diskSize":50})"));
  CHECK_FALSE(differs(R"({"diskSize":50,"amiType":"WINDOWS_CORE_2022_x86_64"})"));
  CHECK(differs(R"({"diskSize":80})"));
}

TEST_CASE_FIXTURE(Region, "no write to a node group can make EKS remove a machine") {
  Eks eks = connect();
  CHECK(eks.growPool(pool(), 2));
  CHECK(failedWith(eks.removeMachines(forced(pool(), Names{"i-1"})), ErrorKind::blocked));
  Pool wanted = pool();
  wanted.machines.taints = {{"a", "b", "NoExecute"}};
  CHECK_FALSE(eks.updatePool(pool(), wanted));
  CHECK(writes.empty());

  wanted = pool();
  wanted.liveFields = fieldsOfBounds(1, 2);
  CHECK(eks.updatePool(pool(), wanted));
  REQUIRE(writes.size() == 1);
  CHECK(has(writes[0], R"("scalingConfig":{"maxSize":4,"minSize":1})"));
}

TEST_CASE_FIXTURE(Region, "a node group has the size of its Auto Scaling group, whatever EKS says") {
  scaledTo = 10;
  Eks eks = connect();
  CHECK(eks.pools().value().at(0).size == 10);
  CHECK(eks.growPool(pool(), 5));
  CHECK(eks.deletePool(clearedAsEmpty(pool())).value().reason == "the pool has grown");
  CHECK(writes.empty());
}

TEST_CASE_FIXTURE(Region, "a node group that has taken the name of ours is not deleted") {
  const Pool ours = pool();
  group["nodegroupArn"] = "arn:web/2";
  CHECK(connect().deletePool(forced(ours)));
  CHECK(writes.empty());
}

TEST_CASE_FIXTURE(Region, "a delete is tried once, and not at all for a group that has grown") {
  int deletes = 0;
  special = [&](const HttpRequest& request) -> std::optional<HttpOutcome> {
    if (request.method != "DELETE") return std::nullopt;
    return ++deletes == 1 ? refusal(409, "ResourceInUseException")
                          : refusal(503, "ServiceUnavailableException");
  };
  const Clearance clearance = clearedAsEmpty(pool());
  CHECK(connect().deletePool(clearance).value().kind == RemovalAnswer::Kind::busy);
  CHECK(connect().deletePool(clearance).value().kind == RemovalAnswer::Kind::unclear);
  group["scalingConfig"]["desiredSize"] = 9;
  CHECK(connect().deletePool(clearance).value().reason == "the pool has grown");
  CHECK(deletes == 2);
}

TEST_CASE_FIXTURE(Region, "no retry of a write to EKS follows a lost Lease") {
  int tries = 0;
  special = [&](const HttpRequest& request) -> std::optional<HttpOutcome> {
    if (request.method == "GET") return std::nullopt;
    ++tries;
    context.writeGuard->refuseFromNowOn({ErrorKind::blocked, "the Lease was taken."});
    return refusal(503, "ServiceUnavailableException");
  };
  CHECK(failedWith(connect().growPool(pool(), 9), ErrorKind::blocked));
  CHECK(tries == 1);
}

TEST_CASE_FIXTURE(Region, "a failed delete of a node group gives its health issues") {
  group["status"] = "DELETE_FAILED";
  group["health"] = json(R"({"issues":[{"code":"AccessDenied","message":"no","resourceIds":["sg-1"]}]})");
  CHECK(has(connect().deletePool(forced(pool())).error().message, "AccessDenied: no [sg-1]"));
  CHECK(writes.size() == 1);
}

TEST_CASE_FIXTURE(Region, "a name that is taken counts as created only if the group has our marks") {
  special = [](const HttpRequest& request) -> std::optional<HttpOutcome> {
    if (request.method != "POST") return std::nullopt;
    return refusal(409, "ResourceInUseException");
  };
  const PoolMarks marks{"lineage", "owner"};
  CHECK(failedWith(connect().createPool({.name = "web"}, marks), ErrorKind::conflict));
  group["tags"] = marks.toLabels();
  CHECK(connect().createPool({.name = "web"}, marks).value().id == "prod:web");
}

TEST_CASE_FIXTURE(Region, "bad EKS input is named by its field") {
  const Json block = json(R"({"region":"eu/1","clusterName":"prod","nodeRoleArn":"nodes","subnetIds":[],
    "diskSize":30,"launchTemplate":{"id":"lt-1","version":"$Latest"},"tags":{"safenodepool/stage":"x"}})");
  std::string paths;
  for (const auto& problem : backend().validate(block, {.name = "a.b"})) paths += problem.path + " ";
  CHECK(paths ==
        "eks.region eks.nodeRoleArn eks.subnetIds eks.launchTemplate.version eks.diskSize "
        "eks.tags.safenodepool/stage name ");
  CHECK_FALSE(backend().parseImportId("c1/n1@ch-gva-2"));
  set("AWS_REGION", "us-east-1");
  CHECK(backend().parseImportId("prod:web").value().location.at("region") == "us-east-1");
  CHECK(backend().parseImportId("prod:web@eu-west-1").value().location.at("region") == "eu-west-1");
}

}  // namespace
}  // namespace snp::eks
