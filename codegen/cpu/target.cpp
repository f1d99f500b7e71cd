#include "codegen/cpu/target.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/join_text.hpp>

#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <format>

namespace weft::codegen::cpu {

std::string Target::get_fingerprint() const {
    return std::format("LLVM {} {} {} {} {} {}", LLVM_VERSION_STRING, llvm::sys::getProcessTriple(),
                       processor, features, lane_count, has_mask_registers);
}

std::vector<Target> get_host_targets() {
    const std::string processor = llvm::sys::getHostCPUName().str();
    const llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
    std::vector<std::string> feature_flags;
    for (const auto& feature : host) {
        feature_flags.push_back((feature.second ? "+" : "-") + feature.first().str());
    }
    std::ranges::sort(feature_flags);
    const std::string features = join_text(feature_flags, ",");

    if (!llvm::Triple(llvm::sys::getProcessTriple()).isX86()) {
        return {{"neon", processor, features, 4}};
    }
    // Disabling a feature also disables the features that imply it.
    std::vector<Target> targets;
    if (host.lookup("avx512f") && host.lookup("avx512vl") && host.lookup("avx512dq") &&
        host.lookup("avx512bw")) {
        targets.push_back({"avx512", processor, features, 16, true, true});
    }
    if (host.lookup("avx2") && host.lookup("fma")) {
        targets.push_back({"avx2", processor, features + ",-avx512f", 8});
    }
    targets.push_back({"sse", processor, features + ",-avx512f,-avx2", 4});
    return targets;
}

Target find_host_target(std::string_view name) {
    std::vector<std::string> names;
    for (const Target& target : get_host_targets()) {
        if (name.empty() || target.name == name) {
            return target;
        }
        names.push_back(target.name);
    }
    throw UserError(
        std::format("instruction_set \"{}\" is not supported by this processor; expected one of {}", name,
                    join_text(names, ", ")));
}

} // namespace weft::codegen::cpu
