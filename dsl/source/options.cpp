#include "dsl/source/options.hpp"

#include <algorithm>

namespace weft::source {
namespace {

/// Returns whether `value` is True, "debug", or a mode with a guarantee, depending on the option `name`.
bool parse_option_value(std::string_view name, const EvaluatedValue& value, const Position& position) {
    const auto* text = value.as<std::string>();
    const auto* external = value.as<ExternalName>();
    if (name == "mode" && text != nullptr && (*text == "debug" || *text == "release")) {
        return *text == "debug";
    }
    if (name == "deterministic" && external != nullptr && external->path.contains(".DeterministicMode.")) {
        return external->name() != "NOT_GUARANTEED";
    }
    if (name != "mode" && name != "deterministic" && value.as<Number>() != nullptr) {
        return value.as<Number>()->to_bool();
    }
    throw_source_error_at(position, "the option \"{}\" must be {}, got {}", name,
                          name == "mode"            ? R"("debug" or "release")"
                          : name == "deterministic" ? "a member of wp.DeterministicMode"
                                                    : "True or False",
                          describe(value));
}

/// Passes each floating-point value that `block` writes through a custom gradient with `rule`.
void attach_rule_to_writes(ir::Function& function, ir::Block& block, ir::RuleId rule) {
    for (ir::Instr& instr : std::exchange(block.instrs, {})) {
        std::ranges::for_each(instr.blocks,
                              [&](ir::Block& nested) { attach_rule_to_writes(function, nested, rule); });
        for (ir::ValueId& operand : instr.operands) {
            if ((instr.op == ir::Op::Store || ir::is_atomic(instr.op)) && is_float(function.types[operand])) {
                block.instrs.push_back({.op = ir::Op::Custom,
                                        .operands = {operand, operand},
                                        .results = {function.add_value(function.types[operand])},
                                        .attributes = {rule, 1},
                                        .line = instr.line});
                operand = block.instrs.back().result();
            }
        }
        block.instrs.push_back(std::move(instr));
    }
}

} // namespace

bool Options::affects_results(std::string_view name) {
    return name == "fuse_fp" || name == "mode" || name == "deterministic" || name == "enable_backward";
}

void Options::check_name(std::string_view name, const Position& position) {
    static const std::vector<std::string> names{"block_dim",
                                                "cluster_dim",
                                                "compile_time_trace",
                                                "cpu_compiler_flags",
                                                "cuda_output",
                                                "default_grid_stride",
                                                "deterministic",
                                                "deterministic_max_records",
                                                "enable_backward",
                                                "enable_mathdx_fft",
                                                "enable_mathdx_gemm",
                                                "enable_mathdx_solver",
                                                "extra_build_options",
                                                "fast_math",
                                                "fuse_fp",
                                                "lineinfo",
                                                "max_unroll",
                                                "mode",
                                                "optimization_level",
                                                "strip_hash"};
    if (!std::ranges::contains(names, name)) {
        throw_source_error_at(position, "Warp has no module option \"{}\"{}", name,
                              format_spelling_hint(name, names));
    }
}

void Options::set(std::string_view name, const std::optional<EvaluatedValue>& value,
                  const Position& position) {
    if (value && value->is_none()) {
        settings_.erase(std::string(name));
    } else {
        settings_[std::string(name)] = {value.transform([&](const EvaluatedValue& known) {
            return parse_option_value(name, known, position);
        }),
                                        position};
    }
}

void Options::inherit(const Options& defaults) {
    settings_.insert_range(defaults.settings_);
}

bool Options::is_enabled(std::string_view name) const {
    const auto found = settings_.find(name);
    if (found != settings_.end() && !found->second.is_enabled) {
        throw_source_error_at(
            found->second.position,
            "the option \"{}\" depends on Python code that is not executed; set it to a constant "
            "with an unconditional wp.set_module_options at module level",
            name);
    }
    return found != settings_.end() && *found->second.is_enabled;
}

bool Options::has_deterministic_atomics() const {
    const auto found = settings_.find("deterministic");
    return found != settings_.end() && found->second.is_enabled.value_or(true);
}

std::optional<Position> Options::find_disabled_backward() const {
    const auto found = settings_.find("enable_backward");
    return found != settings_.end() && !found->second.is_enabled.value_or(true)
               ? std::optional(found->second.position)
               : std::nullopt;
}

ir::Function forbid_gradients(ir::Function function, const Position& position) {
    // The error is formatted now, because the kernel may outlive the text of its source file.
    const auto error = std::make_shared<const SourceError>(
        position,
        std::format(R"(kernel "{}" cannot be differentiated, because its option "enable_backward" is False)",
                    function.name));
    function.rules.emplace_back(
        [error](const ir::Values& /*operands*/, const ir::Values& /*adjoints*/) -> ir::Values {
        throw SourceError(*error);
    });
    attach_rule_to_writes(function, function.body, ir::RuleId(static_cast<int>(function.rules.size()) - 1));
    return function;
}

} // namespace weft::source
