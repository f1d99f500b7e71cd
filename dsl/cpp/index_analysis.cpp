#include "dsl/cpp/index_analysis.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>
#include <unordered_map>

namespace weft::ir {
namespace {

/// An instruction without operands: a coordinate of the thread, or a value that is the same in all threads.
using AffineTerm = std::pair<Op, Attributes>;

/// A constant plus a linear combination of terms, in wrapping 32-bit arithmetic.
struct AffineIndex {
    std::map<AffineTerm, std::uint32_t> coefficients;
    std::uint32_t offset = 0;

    AffineIndex add_multiple(const AffineIndex& other, std::uint32_t factor) const {
        AffineIndex sum = *this;
        for (const auto& [term, coefficient] : other.coefficients) {
            sum.coefficients[term] += factor * coefficient;
        }
        std::erase_if(sum.coefficients, [](const auto& entry) { return entry.second == 0; });
        sum.offset += factor * other.offset;
        return sum;
    }
};

class AffineAnalysis {
public:
    explicit AffineAnalysis(const Function& function) : function_(function) {
        for_each_instr(function.body, [&](const Instr& instr) {
            if (instr.results.size() == 1 && function.types[instr.result()] == Scalar::I32) {
                if (std::optional<AffineIndex> index = analyze_instr(instr)) {
                    indices_.emplace(instr.result(), std::move(*index));
                }
            }
        });
    }

    /// Returns whether all `values` have the form `stride * coordinate + base + k`, with the same `stride`
    /// and `base` in all threads and with constants `k` that differ by less than `stride`.
    bool separates_threads(const Values& values, const AffineTerm& coordinate) const {
        if (!are_affine(values)) {
            return false;
        }
        const auto& coefficients = indices_.at(values.front()).coefficients;
        const auto is_independent_term = [&](const AffineTerm& term) {
            return term == coordinate || term.first == Op::Argument || term.first == Op::Extent;
        };
        if (!coefficients.contains(coordinate) ||
            !std::ranges::all_of(coefficients | std::views::keys, is_independent_term) ||
            std::ranges::any_of(
                values, [&](ValueId value) { return indices_.at(value).coefficients != coefficients; })) {
            return false;
        }
        const auto [min_offset, max_offset] =
            std::ranges::minmax(values | std::views::transform([&](ValueId value) {
            return sign_extend(indices_.at(value).offset);
        }));
        return max_offset - min_offset < std::abs(sign_extend(coefficients.at(coordinate)));
    }

private:
    static std::int64_t sign_extend(std::uint32_t bits) { return static_cast<std::int32_t>(bits); }

    bool are_affine(const Values& values) const {
        return std::ranges::all_of(values, [&](ValueId value) { return indices_.contains(value); });
    }

    std::optional<AffineIndex> analyze_instr(const Instr& instr) const {
        if (!are_affine(instr.operands)) {
            return std::nullopt;
        }
        const auto get_operand = [&](int k) -> const AffineIndex& { return indices_.at(instr.operands[k]); };
        switch (instr.op) {
            case Op::Constant: return AffineIndex{.offset = static_cast<std::uint32_t>(instr.bits())};
            case Op::Extent:
                if (function_.symbols[instr.symbol()].kind == SymbolKind::Row) {
                    return std::nullopt; // The count differs between rows.
                }
                [[fallthrough]];
            case Op::Argument:
            case Op::Tid:
            case Op::Row:
            case Op::Element: return AffineIndex{.coefficients = {{{instr.op, instr.attributes}, 1}}};
            case Op::Add: return get_operand(0).add_multiple(get_operand(1), 1);
            case Op::Sub: return get_operand(0).add_multiple(get_operand(1), -1U);
            case Op::Mul:
                for (const int k : {0, 1}) {
                    if (get_operand(k).coefficients.empty()) {
                        return AffineIndex().add_multiple(get_operand(1 - k), get_operand(k).offset);
                    }
                }
                return std::nullopt;
            default: return std::nullopt;
        }
    }

    const Function& function_;
    std::unordered_map<ValueId, AffineIndex> indices_;
};

/// Returns the coordinates that distinguish the threads that can access the same `array`.
std::vector<AffineTerm> get_thread_coordinates(const Symbol& array, int tid_rank, LaunchKind launch_kind) {
    std::vector<AffineTerm> coordinates;
    if (launch_kind == LaunchKind::Grid) {
        // A kernel that does not call `tid` still has at least one dimension.
        for (int dimension = 0; dimension < std::max(tid_rank, 1); ++dimension) {
            coordinates.emplace_back(Op::Tid, Attributes::from_dimension(dimension));
        }
    } else if (array.kind == SymbolKind::Array) {
        coordinates.emplace_back(Op::Row, Attributes());
    }
    if (launch_kind == LaunchKind::EachElement) {
        coordinates.emplace_back(Op::Element, Attributes());
    }
    return coordinates;
}

} // namespace

std::vector<bool> find_partitioned_arrays(const Function& function, const std::vector<const Instr*>& accesses,
                                          LaunchKind launch_kind) {
    std::map<int, std::vector<Values>> indices_by_symbol; // One list of indices per dimension.
    for (const Instr* access : accesses) {
        std::vector<Values>& dimensions = indices_by_symbol[access->symbol()];
        dimensions.resize(function.symbols[access->symbol()].rank);
        for (auto [indices, index] : std::views::zip(dimensions, access->operands)) {
            indices.push_back(index);
        }
    }
    const AffineAnalysis analysis(function);
    std::vector<bool> is_partitioned(function.symbols.size(), true);
    for (const auto& [symbol, dimensions] : indices_by_symbol) {
        is_partitioned[symbol] = std::ranges::all_of(
            get_thread_coordinates(function.symbols[symbol], function.tid_rank, launch_kind),
            [&](const AffineTerm& coordinate) {
            return std::ranges::any_of(dimensions, [&](const Values& indices) {
                return analysis.separates_threads(indices, coordinate);
            });
        });
    }
    return is_partitioned;
}

} // namespace weft::ir
