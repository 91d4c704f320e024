#pragma once

#include "cloud/fields.h"
#include "net/json_view.h"

// The nodepool's settings that a block may leave to the pool: vpc, kubeletMaxPods and so on. They are open
// fields, since pools had them before a block could name them, and that must replace nothing.
namespace snp::exoscale {

Fields openFieldsOfBlock(JsonView block);
Fields openFieldsOfNodepool(JsonView nodepool);
// The keys that the block sets to their default, and so does not leave to the pool.
Names defaultsSpelledIn(JsonView block);

// Each of the API's fields, with the value that an update needs to unset it where the machines lack it.
Json openSettingsOf(const MachineTemplate& machines);

}  // namespace snp::exoscale
