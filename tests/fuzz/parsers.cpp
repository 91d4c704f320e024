// One libFuzzer target for each parser of ours. FUZZ_TARGET names it; without that, the names are listed.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cloud/eks/profiles.h"
#include "kube/decode.h"
#include "kube/kubeconfig.h"
#include "kube/quantity.h"
#include "kube/spec_pool.h"
#include "kube/workloads/workload_kind.h"
#include "kube/yaml.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "net/json.h"
#include "net/url.h"
#include "net/user_file.h"
#include "plan/node_marks.h"
#include "resource/pool_inputs.h"
#include "resource/pool_state.h"
#include "resource/schema.h"
#include "rollout/record/record.h"
#include "terraform/values.h"

namespace snp {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// What was read must read the same from its own text.
template <class Value>
void roundTrip(const std::string& text) {
  if (const auto value = Value::parse(text)) require(Value::parse(value->text()) == *value);
}

void duration(const std::string& text) {
  if (const auto value = parseDuration(text)) require(parseDuration(formatDuration(*value)).has_value());
  if (const auto time = parseTime(text)) std::ignore = formatMicroTime(*time);
}

void quantity(const std::string& text) {
  require(parseQuantity(text, Unit::whole).has_value() == parseQuantity(text, Unit::thousandths).has_value());
}

void userText(const std::string& text) {
  std::ignore = decodeText(text);
  std::ignore = errorMessageIn(text);
}

void url(const std::string& text) {
  if (const auto parsed = Url::parse(text)) std::ignore = parsed->loopback();
  require(urlEscape(text).find_first_of("/?#& \r\n") == std::string::npos);
}

// A minted one, since it may name no file and no command.
void kubeconfig(const std::string& text) {
  std::ignore = parseYamlOrJson(text);
  if (text.size() < 600) std::ignore = parseMintedKubeconfig(Secret(text), "");
}

void kubernetesObject(const std::string& text) {
  const auto json = parseJson(text);
  if (!json) return;
  const JsonView view(*json);
  SpecPool specs;
  require(decode::pod(view, specs).spec != nullptr);
  for (const WorkloadKind& kind : workloadKinds()) kind.decode(view, specs);
  std::ignore = std::tuple(decode::node(view), decode::budget(view), decode::service(view),
                           decode::networkPolicy(view), decode::claim(view), decode::volume(view),
                           decode::attachment(view), decode::attachLimits(view), decode::quota(view),
                           decode::webhooks(view), decode::lease(view));
}

void marks(const std::string& text) {
  const Node node{.annotations = {{keys::run, "a"}, {keys::changes, text}, {keys::baselines, text}}};
  require(patchToward(node, "b", NodeMarks::of(node)).has_value());
  std::ignore = Detachment::of(Pod{.annotations = {{keys::detached, text}}});
  std::ignore = PoolMarks::fromLabels(
      {{"safenodepool/lineage", text}, {"safenodepool/stage", text}, {"safenodepool/size", text}});
}

void record(const std::string& text) {
  if (const auto read = decodeRecord({"record", "", {{"record.json", text}}}))
    std::ignore = encodeRecord(*read);
}

void inputs(const std::string& text) {
  for (const Backend* backend : backends()) std::ignore = backend->parseImportId(text);
  const auto json = parseJson(text);
  if (!json || !json->is_object()) return;
  std::ignore = checkPoolInputs(backends(), *json, "workers");
  std::ignore = PoolRecord::open(backends(), *json);
}

// Read, but never acted on: a profile can name a command.
void awsProfiles(const std::string& text) {
  static const std::string path = environmentVariable("FUZZ_SCRATCH_FILE");
  require(!path.empty());
  setenv("AWS_CONFIG_FILE", path.c_str(), 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", path.c_str(), 1);
  std::ofstream(path) << text;
  std::ignore = eks::readProfiles();
  std::ignore = eks::splitCommand(text);
}

void terraformValue(const std::string& text) {
  static const auto types = terraform::Types::of(schemaDocument());
  const terraform::Attribute& root = types.resources.back().root;
  for (const auto& value : {terraform::decode(root, text, ""), terraform::decode(root, "", text)}) {
    if (value) require(terraform::decode(root, terraform::encode(root, *value), "").has_value());
  }
}

using Parser = void (*)(const std::string& text);

Parser chosenTarget() {
  const Table<Parser> targets{{"amount", roundTrip<Amount>},
                              {"aws", awsProfiles},
                              {"duration", duration},
                              {"inputs", inputs},
                              {"kubeconfig", kubeconfig},
                              {"marks", marks},
                              {"object", kubernetesObject},
                              {"quantity", quantity},
                              {"record", record},
                              {"selector", roundTrip<Selector>},
                              {"terraform", terraformValue},
                              {"text", userText},
                              {"url", url},
                              {"version", roundTrip<Version>}};
  if (const Parser* target = lookUp(targets, environmentVariable("FUZZ_TARGET"))) return *target;
  for (const auto& [name, target] : targets) std::puts(name.c_str());
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace
}  // namespace snp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const snp::Parser target = snp::chosenTarget();
  target(std::string(reinterpret_cast<const char*>(data), size));
  return 0;
}
