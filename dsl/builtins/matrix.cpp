#include <weft/dsl/builtins.hpp>

#include <format>

namespace weft::dynamic {
namespace {

template <class Entry>
Value tabulate_matrix(Scalar scalar, int row_count, int column_count, const Entry& entry) {
    if (row_count * column_count > max_components) {
        throw_trace_error(std::format("a value has at most {} components, not {} x {}", max_components,
                                      row_count, column_count));
    }
    return tabulate(Type::matrix(scalar, row_count, column_count),
                    [&](int k) { return entry(k / column_count, k % column_count); });
}

int get_square_size(const char* operation, const Value& m, int max_rows = max_components) {
    const Type type = m.type();
    if (type.kind != TypeKind::Matrix || type.rows != type.columns() || type.rows > max_rows) {
        throw_trace_error(std::format(
            "{} requires a square matrix{}, got {}", operation,
            max_rows < max_components ? std::format(" of up to {} rows", max_rows) : "", to_string(type)));
    }
    return type.rows;
}

Value compute_cofactor(const Value& m, int row, int column) {
    const int size = m.type().rows - 1;
    if (size == 0) {
        return Value(1).as(m.scalar());
    }
    const Value minor = determinant(tabulate_matrix(m.scalar(), size, size, [&](int r, int c) {
        return m(r < row ? r : r + 1, c < column ? c : c + 1);
    }));
    return (row + column) % 2 == 0 ? minor : -minor;
}

} // namespace

Value multiply(const Value& a, const Value& b) {
    const Type left = a.type();
    const Type right = b.type();
    if (left.kind == TypeKind::Quaternion && left == right) {
        return quat_multiply(a, b);
    }
    if (left.kind == TypeKind::Transform && left == right) {
        return transform_multiply(a, b);
    }
    if (left.kind == TypeKind::Matrix && right.kind == TypeKind::Matrix) {
        if (left.columns() != right.rows) {
            throw_trace_error(std::format("cannot multiply {} by {}", to_string(left), to_string(right)));
        }
        return tabulate_matrix(a.scalar(), left.rows, right.columns(), [&](int r, int c) {
            return dot(get_matrix_row(a, r), get_matrix_column(b, c));
        });
    }
    if (left.kind == TypeKind::Matrix && right == Type::vector(left.scalar, left.columns())) {
        return tabulate(Type::vector(left.scalar, left.rows),
                        [&](int r) { return dot(get_matrix_row(a, r), b); });
    }
    if (right.kind == TypeKind::Matrix && left == Type::vector(right.scalar, right.rows)) {
        return multiply(transpose(b), a);
    }
    return a * b;
}

Value identity(int size, Scalar scalar) {
    return tabulate_matrix(scalar, size, size, [](int r, int c) { return r == c ? 1 : 0; });
}

Value get_matrix_row(const Value& m, int row) {
    return m.extract_components(row * m.type().columns(), Type::vector(m.scalar(), m.type().columns()));
}

Value get_matrix_column(const Value& m, int column) {
    return tabulate(Type::vector(m.scalar(), m.type().rows), [&](int row) { return m(row, column); });
}

Value matrix_from_rows(const std::vector<Value>& rows) {
    const Type row = rows.front().type();
    return tabulate_matrix(row.scalar, static_cast<int>(rows.size()), row.component_count,
                           [&](int r, int c) { return rows[r].as(row)[c]; });
}

Value matrix_from_cols(const std::vector<Value>& columns) {
    return transpose(matrix_from_rows(columns));
}

Value transpose(const Value& m) {
    return tabulate_matrix(m.scalar(), m.type().columns(), m.type().rows,
                           [&](int r, int c) { return m(c, r); });
}

Value outer(const Value& a, const Value& b) {
    return tabulate_matrix(a.scalar(), a.size(), b.size(), [&](int r, int c) { return a[r] * b[c]; });
}

Value skew(const Value& v) {
    return assemble(Type::matrix(v.scalar(), 3, 3), {0, -v[2], v[1], v[2], 0, -v[0], -v[1], v[0], 0});
}

Value diag(const Value& v) {
    return tabulate_matrix(v.scalar(), v.size(), v.size(), [&](int r, int c) { return r == c ? v[r] : 0; });
}

Value get_diag(const Value& m) {
    return tabulate(Type::vector(m.scalar(), get_square_size("get_diag", m)), [&](int k) { return m(k, k); });
}

Value trace(const Value& m) {
    return fold_components(ir::Op::Add, get_diag(m));
}

Value determinant(const Value& m) {
    const int size = get_square_size("determinant", m, 4);
    if (size == 2) {
        return cross(get_matrix_row(m, 0), get_matrix_row(m, 1));
    }
    // Rounded products cancel exactly if two rows are equal; FMA contraction would leave a residual.
    const Value terms = get_matrix_row(m, 0) * tabulate(Type::vector(m.scalar(), size),
                                                        [&](int c) { return compute_cofactor(m, 0, c); });
    return fold_components(ir::Op::Add, is_float(m.scalar()) ? rounded(terms) : terms);
}

Value inverse(const Value& m) {
    const int size = get_square_size("inverse", m, 4);
    // Products of four entries overflow or underflow f32 even at moderate scales.
    const Value wide = convert(m, size == 4 && is_float(m.scalar()) ? Scalar::F64 : m.scalar());
    const Value det = determinant(wide);
    const Value adjugate = tabulate_matrix(wide.scalar(), size, size,
                                           [&](int r, int c) { return compute_cofactor(wide, c, r); });
    return convert(select(det != 0, adjugate * (1.0 / det), 0), m.scalar());
}

} // namespace weft::dynamic
