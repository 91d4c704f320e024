#pragma once

namespace snp {

// What the user is working with, which decides how settings and commands are spelt in advice.
enum class FrontEnd { pulumi, terraform, command };

}  // namespace snp
