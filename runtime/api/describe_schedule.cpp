#include "runtime/api/show.hpp"

#include <weft/dsl/join_text.hpp>
#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <format>
#include <set>

namespace weft::runtime {
namespace {

class ScheduleWriter {
public:
    std::string write(const Schedule& schedule) && {
        text_ = std::format("{} launches in {} dispatch{}\n", schedule.launch_count, schedule.dispatch_count,
                            schedule.dispatch_count == 1 ? "" : "es");
        write(schedule.operations, 0);
        text_ += "\narrays\n";
        for (const Storage* array : arrays_) {
            constexpr std::array scope_labels{"", ", local to the graph", ", private to its fusion group"};
            text_ += std::format("  {} {}{}\n", get_array_label(array), describe(*array),
                                 scope_labels.at(static_cast<std::size_t>(array->scope.load())));
        }
        return std::move(text_);
    }

private:
    std::string get_array_label(const Storage* array) {
        const std::size_t index = std::ranges::find(arrays_, array) - arrays_.begin();
        if (index == arrays_.size()) {
            arrays_.push_back(array);
        }
        return std::format("#{}", index);
    }

    std::string describe_launch(const Launch& launch) {
        std::vector<std::string> arrays;
        for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
            if (const StoragePtr& array = launch.arguments[k].array) {
                arrays.push_back(
                    std::format("{}={}", launch.kernel->symbols[k].name, get_array_label(array.get())));
            }
        }
        const std::string domain = launch.kind == Domain::Kind::Grid
                                       ? std::format("{} threads", join_text(launch.dimensions, " x "))
                                   : launch.kind == Domain::Kind::EachRow ? "each row"
                                                                          : "each element";
        return std::format("{}{}({}) over {}{}", launch.is_fused_with_previous ? "  fused with " : "",
                           launch.kernel->name, join_text(arrays, ", "), domain,
                           launch.mask ? " where " + get_array_label(launch.mask.get()) : "");
    }

    void write(const Operations& operations, std::size_t depth) {
        const auto write_line = [&](const std::string& text) {
            text_ += std::string(2 * depth, ' ') + text + '\n';
        };
        for (const Operation& operation : operations) {
            std::visit(Overloaded{[&](const Launch& launch) { write_line(describe_launch(launch)); },
                                  [&](const Copy& copy) {
                const std::string from = get_array_label(copy.from.get());
                write_line(std::format("copy {} to {}", from, get_array_label(copy.to.get())));
            },
                                  [&](const Fill& fill) {
                write_line((fill.implicit ? "reset " : "fill ") + get_array_label(fill.to.get()));
            },
                                  [&](const Repeat& repeat) {
                const std::string condition = repeat.condition ? get_array_label(repeat.condition.get()) : "";
                write_line(condition.empty() ? std::format("repeat {} times", repeat.iteration_count)
                           : repeat.iteration_count == 1 ? "if " + condition
                                                         : std::format("while {}, at most {} times",
                                                                       condition, repeat.iteration_count));
                write(repeat.body, depth + 1);
            },
                                  [&](const FusionGroup& group) {
                write_line(group.is_persistent
                               ? "persistent fusion group"
                               : std::format("fusion group of {} rows, {} of private arrays per row",
                                             group.row_count,
                                             format_bytes(static_cast<double>(group.private_row_bytes()))));
                write(group.stages, depth + 1);
            }},
                       operation);
        }
    }

    std::string text_;
    std::vector<const Storage*> arrays_;
};

} // namespace

std::string describe_remarks(const ir::Function& traced, const codegen::LoweredKernel& kernel,
                             const std::vector<codegen::cpu::Remark>& remarks) {
    using codegen::CheckSite;
    const auto describe_operand = [&](const codegen::cpu::Remark& remark) -> std::string {
        if (remark.kind != codegen::cpu::Remark::Kind::Check) {
            return kernel.function.symbols[remark.target].name;
        }
        const CheckSite& site = kernel.sites[remark.target];
        return site.kind == CheckSite::Kind::Division    ? "a divisor"
               : site.kind == CheckSite::Kind::Assertion ? "an assertion"
               : site.kind == CheckSite::Kind::Index     ? traced.texts[site.symbol]
                                                         : traced.symbols[site.symbol].name;
    };
    std::map<std::pair<std::string, int>, std::set<std::string>> remarks_by_line;
    for (const codegen::cpu::Remark& remark : remarks) {
        constexpr std::array verbs{"gathers ", "scatters to ", "updates ", "checks "};
        const ir::SourceLine& source = traced.lines[remark.line];
        remarks_by_line[{source.file, source.line}].insert(verbs.at(static_cast<std::size_t>(remark.kind)) +
                                                           describe_operand(remark));
    }
    std::string text = std::format("\nkernel {}{}\n", traced.name,
                                   remarks.empty() ? " has no gather or check on its fast path" : "");
    for (const auto& [source, descriptions] : remarks_by_line) {
        text += std::format("  {}:{}: {}\n", source.first, source.second, join_text(descriptions, ", "));
    }
    return text;
}

std::string describe(const Schedule& schedule) {
    return ScheduleWriter().write(schedule);
}

} // namespace weft::runtime
