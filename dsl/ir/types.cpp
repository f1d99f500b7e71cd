#include <weft/dsl/error.hpp>
#include <weft/dsl/float_mode.hpp>
#include <weft/dsl/host_types.hpp>
#include <weft/dsl/integers.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <format>
#include <mutex>
#include <set>

namespace weft {
namespace {

__extension__ using NativeHalf = _Float16;

int align_offset(int offset, int alignment) {
    return static_cast<int>(round_up(offset, alignment));
}

/// Interns the struct layouts that are created at run time.
class RecordInterner {
public:
    const Record& intern(Record record, std::vector<Field> fields) {
        const std::scoped_lock lock(mutex_);
        const auto is_same_field = [](const Field& a, const Field& b) {
            return a.name == b.name && a.type == b.type;
        };
        for (const Record& existing : records_) {
            if (existing.name == record.name && std::ranges::equal(existing.fields, fields, is_same_field)) {
                return existing;
            }
        }
        for (Field& field : fields) {
            field.name = *names_.emplace(field.name).first;
        }
        record.name = *names_.emplace(record.name).first;
        record.fields = fields_.emplace_back(std::move(fields));
        return records_.emplace_back(record);
    }

private:
    std::mutex mutex_;
    std::set<std::string> names_;
    std::deque<std::vector<Field>> fields_;
    std::deque<Record> records_;
};

} // namespace

half::half(double value) {
    const DefaultFloatMode mode;
    bits = std::bit_cast<std::uint16_t>(static_cast<NativeHalf>(value));
}

half::operator float() const {
    return std::bit_cast<NativeHalf>(bits);
}

Type make_struct(std::string_view name, std::vector<Field> fields) {
    // Never destroyed: arrays of these types may be freed at exit.
    static auto* const interner = new RecordInterner;
    Record record{.name = name};
    int total_components = 0;
    for (Field& field : fields) {
        field.offset = align_offset(record.size, field.type.alignment());
        record.size = field.offset + field.type.size();
        record.alignment = std::max(record.alignment, field.type.alignment());
        total_components += field.type.component_count;
        if (total_components > max_components) {
            throw TraceError({}, std::format("struct {} has more than {} components", name, max_components));
        }
    }
    if (fields.empty()) {
        throw TraceError({}, std::format("struct {} has no fields", name));
    }
    record.size = align_offset(record.size, record.alignment);
    return Type(interner->intern(record, std::move(fields)));
}

bool are_layout_compatible(Type a, Type b) {
    if (a == b) {
        return true;
    }
    bool is_compatible = a.kind == TypeKind::Struct && b.kind == TypeKind::Struct &&
                         a.component_count == b.component_count && a.size() == b.size();
    for (int k = 0; is_compatible && k < a.component_count; ++k) {
        is_compatible = a.get_component_layout(k) == b.get_component_layout(k);
    }
    return is_compatible;
}

std::vector<std::int64_t> get_component_shape(Type type) {
    if (type.kind == TypeKind::Matrix) {
        return {type.rows, type.columns()};
    }
    return std::vector<std::int64_t>(type.is_scalar() || type.kind == TypeKind::Struct ? 0 : 1,
                                     type.component_count);
}

std::string to_string(Scalar scalar) {
    constexpr std::array names{"bool", "i8",  "u8",  "i16", "u16", "i32",
                               "u32",  "i64", "u64", "f16", "f32", "f64"};
    return names.at(static_cast<std::size_t>(scalar));
}

std::string to_string(Type type) {
    const std::string scalar = to_string(type.scalar);
    switch (type.kind) {
        case TypeKind::Scalar: return to_string(type.scalar);
        case TypeKind::Vector: return std::format("{}x{}", scalar, type.component_count);
        case TypeKind::Matrix: return std::format("{}x{}x{}", scalar, type.rows, type.columns());
        case TypeKind::Quaternion: return std::format("quaternion<{}>", scalar);
        case TypeKind::Transform: return std::format("transformation<{}>", scalar);
        default: return std::string(type.record->name);
    }
}

} // namespace weft
