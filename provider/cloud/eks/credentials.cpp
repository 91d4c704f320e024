#include "cloud/eks/credentials.h"

#include "base/text.h"
#include "cloud/eks/profiles.h"
#include "cloud/eks/sources.h"
#include "net/user_file.h"

namespace snp::eks {
namespace {

constexpr const char* keyVariable = "AWS_ACCESS_KEY_ID";

Result<Credentials> fromKeys(const std::string& keyId, const std::string& secret, const std::string& token,
                             const std::string& source) {
  if (trim(keyId).empty() || trim(secret).empty()) {
    return fail(ErrorKind::denied, "{} must give both an AWS access key id and its secret access key",
                source);
  }
  return Credentials{std::string(trim(keyId)), Secret(std::string(trim(secret))),
                     Secret(std::string(trim(token))), std::nullopt, source};
}

Result<Credentials> fromEnvironment() {
  return fromKeys(environmentVariable(keyVariable), environmentVariable("AWS_SECRET_ACCESS_KEY"),
                  environmentVariable("AWS_SESSION_TOKEN"), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

bool hasKeys(const Labels& profile) {
  return profile.contains("aws_access_key_id");
}

bool usesSso(const Labels& profile) {
  return profile.contains("sso_session") || profile.contains("sso_start_url") ||
         profile.contains("login_session");
}

class ProfileReader {
 public:
  ProfileReader(const Wire& wire, const Profiles& profiles) : wire_(wire), profiles_(profiles) {}

  // As the source of another profile's role, a profile's own keys come before its own role.
  Result<Credentials> read(const std::string& name) {  // NOLINT(misc-no-recursion): `visited_` bounds it
    const auto found = profiles_.find(name);
    if (found == profiles_.end()) return fail(missing(name));
    const Labels& profile = found->second;
    const std::string source = fmt::format("profile \"{}\"", name);
    if (profile.contains("role_arn") && (visited_.empty() || !hasKeys(profile))) {
      if (!visited_.insert(name).second) {
        return fail(ErrorKind::denied, "the source_profile of AWS {} leads back to it", source);
      }
      return assume(profile, source);
    }
    if (usesSso(profile)) {
      auto exported = fromProcess(
          {"aws", "configure", "export-credentials", "--profile=" + name, "--format=process"}, source);
      if (exported) return exported;
      return fail(ErrorKind::denied, "{}\nSSO needs version 2 of the AWS CLI on PATH, and `aws sso login`",
                  exported.error().message);
    }
    if (hasKeys(profile) || !profile.contains("credential_process")) {
      return fromKeys(valueOf(profile, "aws_access_key_id"), valueOf(profile, "aws_secret_access_key"),
                      valueOf(profile, "aws_session_token"), source);
    }
    const auto argv = splitCommand(valueOf(profile, "credential_process"));
    if (!argv) return failWhile("the credential_process of " + source, argv.error());
    return fromProcess(*argv, "the credential_process of " + source);
  }

  Error missing(const std::string& name) const {
    std::vector<std::string> names;
    for (const auto& profile : profiles_) names.push_back(profile.first);
    return {ErrorKind::denied, fmt::format("the AWS config and credentials files have no profile \"{}\"{}",
                                           name, names.empty() ? "" : ". They have: " + listSome(names, 10))};
  }

 private:
  Result<Credentials> assume(const Labels& profile, const std::string& source) {  // NOLINT(misc-no-recursion)
    const Role role{valueOf(profile, "role_arn"), valueOf(profile, "role_session_name"),
                    valueOf(profile, "external_id"), valueOf(profile, "duration_seconds")};
    if (profile.contains("mfa_serial")) {
      return fail(ErrorKind::denied,
                  "AWS {} asks for an MFA code, which a provider cannot read. Use a credential_process",
                  source);
    }
    if (profile.contains("web_identity_token_file")) {
      return assumeWithWebIdentity(wire_, role, valueOf(profile, "web_identity_token_file"));
    }
    SNP_LET(base, profile.contains("source_profile") ? read(valueOf(profile, "source_profile"))
                                                     : named(valueOf(profile, "credential_source"), source));
    return assumeRole(wire_, role, base);
  }

  Result<Credentials> named(const std::string& credentialSource, const std::string& source) const {
    const std::string kind = lowerCase(credentialSource);
    if (kind == "environment") return fromEnvironment();
    if (kind == "ecscontainer") return fromContainer(wire_);
    if (kind == "ec2instancemetadata") return fromInstanceMetadata(wire_);
    return fail(ErrorKind::denied,
                "AWS {} has a role_arn, so it needs a source_profile, or a credential_source of Environment, "
                "EcsContainer or Ec2InstanceMetadata",
                source);
  }

  const Wire& wire_;
  const Profiles& profiles_;
  Names visited_;
};

// Empty if nothing names one.
std::string chosenProfile(const std::string& configured) {
  if (!configured.empty()) return configured;
  const std::string named = environmentVariable("AWS_PROFILE");
  return named.empty() ? environmentVariable("AWS_DEFAULT_PROFILE") : named;
}

Result<Credentials> findBase(const Wire& wire, const std::string& configuredProfile) {
  if (configuredProfile.empty() && !environmentVariable(keyVariable).empty()) return fromEnvironment();
  SNP_LET(profiles, readProfiles());
  ProfileReader reader(wire, profiles);
  const std::string chosen = chosenProfile(configuredProfile);
  // Going on without it could act in the wrong account.
  if (!chosen.empty() && !profiles.contains(chosen)) return fail(reader.missing(chosen));
  const std::string name = chosen.empty() ? "default" : chosen;
  const Labels profile = profiles.contains(name) ? profiles.at(name) : Labels{};

  if (profile.contains("role_arn")) return reader.read(name);
  const std::string tokenFile = environmentVariable("AWS_WEB_IDENTITY_TOKEN_FILE");
  if (configuredProfile.empty() && !tokenFile.empty()) {
    const Role role{environmentVariable("AWS_ROLE_ARN"), environmentVariable("AWS_ROLE_SESSION_NAME")};
    if (role.arn.empty())
      return fail(ErrorKind::denied, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN too");
    return assumeWithWebIdentity(wire, role, tokenFile);
  }
  if (usesSso(profile) || hasKeys(profile) || profile.contains("credential_process"))
    return reader.read(name);
  if (inContainer()) return fromContainer(wire);
  auto last = fromInstanceMetadata(wire);
  if (last || failedWith(last, ErrorKind::cancelled)) return last;
  return fail(
      ErrorKind::denied,
      "found no AWS credentials in the environment or in profile \"{}\", and {}. Set awsProfile in the "
      "provider config, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run `aws configure`",
      name, last.error().message);
}

}  // namespace

Result<std::string> findCaBundle(const Settings& settings) {
  std::string path = environmentVariable("AWS_CA_BUNDLE");
  if (path.empty()) {
    // If a file is damaged and the credentials need it, their error says so.
    Profiles profiles = readProfiles().value_or(Profiles{});
    const std::string chosen = chosenProfile(settings.profile);
    path = valueOf(profiles[chosen.empty() ? "default" : chosen], "ca_bundle");
  }
  if (path.empty()) return "";
  auto bundle = readUserFile(path);
  if (!bundle)
    return fail(ErrorKind::invalid, "cannot read AWS_CA_BUNDLE or the profile's ca_bundle: {}",
                bundle.error().message);
  return bundle;
}

Result<Credentials> findCredentials(const Wire& wire, const Settings& settings) {
  SNP_LET(base, findBase(wire, settings.profile));
  return settings.roleArn.empty() ? base : assumeRole(wire, {settings.roleArn}, base);
}

}  // namespace snp::eks
