#include "runtime/graph/faults.hpp"

#include <weft/dsl/join_text.hpp>

#include <format>

namespace weft::runtime {
namespace {

using codegen::CheckSite;
using codegen::FaultRecord;

std::string describe_thread(const Launch& launch, const codegen::Variant& variant, const FaultRecord& fault,
                            std::int64_t line_length) {
    std::int64_t lane = fault.coordinates[codegen::lane_coordinate];
    if (variant.kind == ir::LaunchKind::EachRow) {
        return std::format("row {}", lane);
    }
    if (variant.kind == ir::LaunchKind::EachElement) {
        return std::format("element {} of row {}", lane, fault.coordinates[codegen::row_coordinate]);
    }
    if (line_length > 0) {
        return std::format("thread {}", (fault.coordinates[codegen::row_coordinate] * line_length) + lane);
    }
    Shape thread(launch.dimensions.size());
    for (std::size_t d = thread.size(), coordinate = 0; d-- > 0; lane /= launch.dimensions[d]) {
        thread[d] = variant.is_flat ? lane % launch.dimensions[d] : fault.coordinates.at(coordinate++);
    }
    return thread.size() == 1 ? std::format("thread {}", thread[0])
                              : std::format("thread ({})", join_text(thread, ", "));
}

std::string describe_access(const ir::Symbol& array, const CheckSite& site, const FaultRecord& fault,
                            const std::string& thread) {
    const char* verb = site.kind == CheckSite::Kind::Read    ? "read"
                       : site.kind == CheckSite::Kind::Write ? "wrote"
                                                             : "updated";
    std::vector<std::string> subscripts(array.rank, "_");
    subscripts[site.dimension] = std::to_string(fault.index);
    const std::string dimension_prefix = array.kind == ir::SymbolKind::Row && site.dimension == array.rank - 1
                                             ? "that row of "
                                         : array.rank > 1 ? std::format("dimension {} of ", site.dimension)
                                                          : "";
    return std::format("{} {}[{}] in {}, but {}{} has {} element{}", verb, array.name,
                       join_text(subscripts, ", "), thread, dimension_prefix, array.name, fault.extent,
                       fault.extent == 1 ? "" : "s");
}

} // namespace

std::string describe_fault(const Launch& launch, const codegen::LoweredKernel& kernel,
                           const FaultRecord& fault, std::int64_t line_length) {
    const CheckSite& site = kernel.sites.at(fault.site);
    const std::string thread = describe_thread(launch, kernel.variant, fault, line_length);
    std::string description;
    switch (site.kind) {
        case CheckSite::Kind::Division: description = "divided an integer by zero in " + thread; break;
        case CheckSite::Kind::Assertion:
            description = launch.kernel->texts[site.symbol] + " in " + thread;
            break;
        case CheckSite::Kind::Index:
            description =
                std::format("used index {} in {}, but {} has {} element{}", fault.index, thread,
                            launch.kernel->texts[site.symbol], fault.extent, fault.extent == 1 ? "" : "s");
            break;
        case CheckSite::Kind::Resize:
            description =
                std::format("resized {} to {} elements in {}, but its capacity is {}",
                            launch.kernel->symbols[site.symbol].name, fault.index, thread, fault.extent - 1);
            break;
        default: description = describe_access(launch.kernel->symbols[site.symbol], site, fault, thread);
    }
    const ir::SourceLine& source = launch.kernel->lines[site.line];
    return std::format("{}:{}: kernel \"{}\" {}", source.file, source.line,
                       source.kernel.empty() ? launch.kernel->name : source.kernel, description);
}

} // namespace weft::runtime
