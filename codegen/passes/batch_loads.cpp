#include "codegen/passes/passes.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

namespace weft::codegen {
namespace {

using ir::Effect;
using ir::Op;

/// Each loaded scalar occupies a register from its batch until its use.
constexpr std::size_t max_scalars_per_region = 32;

/// Reorders straight-line code in which no load follows a store that may alias it.
///
/// The depth of a value is the length of the longest chain of loads that it depends on. A load may depend on
/// an earlier check in two ways: the checked index is part of its address, which the load's depth accounts
/// for, or the check is an assertion about the extent. The depth of a load or check is therefore at least
/// that of every earlier check's extent.
class RegionScheduler {
public:
    RegionScheduler(std::span<ir::Instr> region, std::vector<ir::Instr>& output)
        : region_(region), output_(output), depths_(region.size()), emitted_(region.size()) {
        int extent_depth = 0;
        for (const auto [index, instr] : std::views::enumerate(region)) {
            if (instr.op == Op::LoweredCheck) {
                extent_depth = std::max(extent_depth, get_depth(instr.operands[1]));
            }
            depths_[index] = instr.op == Op::LoweredCheck || instr.op == Op::Load ? extent_depth : 0;
            for (const ir::ValueId operand : instr.operands) {
                depths_[index] = std::max(depths_[index], get_depth(operand));
            }
            for (const ir::ValueId result : instr.results) {
                definitions_[result] = index;
            }
            if (instr.op == Op::Load) {
                batches_[depths_[index]].push_back(index);
            }
        }
    }

    void schedule() && {
        for (const auto& [depth, loads] : batches_) {
            for (std::size_t index = 0; index < loads.back(); ++index) {
                if (region_[index].op == Op::LoweredCheck && depths_[index] <= depth) {
                    emit_slice(index);
                }
            }
            std::ranges::for_each(loads, [&](std::size_t index) { emit_slice(index); });
        }
        for (std::size_t index = 0; index < region_.size(); ++index) {
            emit_slice(index);
        }
    }

private:
    int get_depth(ir::ValueId value) const {
        const auto found = definitions_.find(value);
        return found == definitions_.end()
                   ? 0
                   : depths_[found->second] + (region_[found->second].op == Op::Load ? 1 : 0);
    }

    /// Emits the instruction at index `root` after its transitive dependencies, in their original order.
    void emit_slice(std::size_t root) {
        std::set<std::size_t> slice;
        for (std::vector<std::size_t> pending{root}; !pending.empty();) {
            const std::size_t index = pending.back();
            pending.pop_back();
            if (!emitted_[index] && slice.insert(index).second) {
                for (const ir::ValueId operand : region_[index].operands) {
                    if (const auto found = definitions_.find(operand); found != definitions_.end()) {
                        pending.push_back(found->second);
                    }
                }
            }
        }
        for (const std::size_t index : slice) {
            emitted_[index] = true;
            output_.push_back(region_[index]);
        }
    }

    std::span<ir::Instr> region_;
    std::vector<ir::Instr>& output_;
    std::vector<int> depths_;
    std::vector<bool> emitted_;
    std::unordered_map<ir::ValueId, std::size_t> definitions_;
    std::map<int, std::vector<std::size_t>> batches_; ///< The indices of the loads, grouped by depth.
};

/// Returns the number of leading instructions of `instrs` that form a schedulable region.
std::size_t get_region_size(std::span<const ir::Instr> instrs, bool arrays_overlap) {
    std::set<int> stored_arrays;
    std::size_t scalar_count = 0;
    const auto ends_region = [&](const ir::Instr& instr) {
        switch (instr.op) {
            case Op::Store: stored_arrays.insert(instr.symbol()); return false;
            case Op::LoweredCheck: return false;
            case Op::Load:
                return (arrays_overlap ? !stored_arrays.empty() : stored_arrays.contains(instr.symbol())) ||
                       (scalar_count += instr.results.size()) > max_scalars_per_region;
            default: return ir::get_op_info(instr.op).effect != Effect::Pure;
        }
    };
    return std::ranges::find_if(instrs, ends_region) - instrs.begin();
}

void schedule_block(ir::Block& block, bool arrays_overlap) {
    std::vector<ir::Instr> scheduled;
    for (std::span<ir::Instr> remaining = block.instrs; !remaining.empty();) {
        const std::size_t size = get_region_size(remaining, arrays_overlap);
        if (size > 0) {
            RegionScheduler(remaining.first(size), scheduled).schedule();
        } else {
            for (ir::Block& nested : remaining.front().blocks) {
                schedule_block(nested, arrays_overlap);
            }
            scheduled.push_back(std::move(remaining.front()));
        }
        remaining = remaining.subspan(std::max<std::size_t>(size, 1));
    }
    block.instrs = std::move(scheduled);
}

} // namespace

ir::Function batch_loads(ir::Function function) {
    schedule_block(function.body, function.arrays_overlap);
    return function;
}

} // namespace weft::codegen
