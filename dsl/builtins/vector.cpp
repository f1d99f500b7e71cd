#include <weft/dsl/builtins.hpp>

#include <format>

namespace weft::dynamic {

namespace {

Value find_component(const Value& v, const Value& target) {
    Value index = Value(0).as(Scalar::U32);
    for (int k = v.size(); k-- > 0;) {
        index = select(v[k] == target, k, index);
    }
    return index;
}

} // namespace

Value fold_components(ir::Op op, const Value& vector) {
    Value total = vector[0];
    for (int k = 1; k < vector.size(); ++k) {
        total = apply(op, {total, vector[k]});
    }
    return total;
}

Value dot(const Value& a, const Value& b) {
    return fold_components(ir::Op::Add, a * b);
}

Value cross(const Value& a, const Value& b) {
    // Both products are rounded, so that cross(a, a) is zero and cross(b, a) is exactly -cross(a, b).
    const auto product = [](const Value& x, const Value& y) {
        return is_float(x.scalar()) ? rounded(x * y) : x * y;
    };
    const auto minor = [&](int i, int j) { return product(a[i], b[j]) - product(a[j], b[i]); };
    if (a.size() != b.size() || (a.size() != 2 && a.size() != 3)) {
        throw_trace_error(std::format("cross requires two vectors of length 2 or 3, got {} and {}",
                                      to_string(a.type()), to_string(b.type())));
    }
    return a.size() == 2 ? minor(0, 1) : join({minor(1, 2), minor(2, 0), minor(0, 1)});
}

Value length_sq(const Value& v) {
    return dot(v, v);
}

// The squares of float16 components overflow from 256 on, so `length` and `normalize` compute in float32.

Value length(const Value& v) {
    if (v.scalar() == Scalar::F16) {
        return convert(length(convert(v, Scalar::F32)), Scalar::F16);
    }
    return sqrt(length_sq(v));
}

Value normalize(const Value& v) {
    if (v.scalar() == Scalar::F16) {
        return convert(normalize(convert(v, Scalar::F32)), Scalar::F16);
    }
    const Value norm = length(v);
    return select(norm > 0, v / norm, v.type().kind == TypeKind::Quaternion ? quat_identity(v.scalar()) : 0);
}

Value min(const Value& v) {
    return fold_components(ir::Op::Min, v);
}

Value max(const Value& v) {
    return fold_components(ir::Op::Max, v);
}

Value argmin(const Value& v) {
    return find_component(v, min(v));
}

Value argmax(const Value& v) {
    return find_component(v, max(v));
}

Value cw_mul(const Value& a, const Value& b) {
    return a * b;
}

Value norm_l1(const Value& v) {
    return fold_components(ir::Op::Add, abs(v));
}

Value norm_huber(const Value& v, const Value& delta) {
    const Value squared = length_sq(v);
    return select(squared <= delta * delta, squared * 0.5, delta * (sqrt(squared) - delta * 0.5));
}

Value norm_pseudo_huber(const Value& v, const Value& delta) {
    return delta * sqrt(length_sq(v) / (delta * delta) + 1);
}

Value smooth_normalize(const Value& v, const Value& delta) {
    return v / norm_pseudo_huber(v, delta);
}

Value select_component(const Value& v, const Value& index) {
    Value selected = v[0];
    for (int k = 1; k < v.size(); ++k) {
        selected = select(index == k, v[k], selected);
    }
    return selected;
}

Value lower_bound(const std::function<Value(const Value&)>& load_element, const Value& begin,
                  const Value& end, const Value& value) {
    const Variable low(begin.as(Scalar::I32));
    const Variable high(end.as(Scalar::I32) - 1);
    begin_loop();
    continue_while(low.get() < high.get());
    const Value middle = low.get() + ((high.get() - low.get()) >> 1);
    const Value is_less = load_element(middle) < value;
    low.set(select(is_less, middle + 1, low.get()));
    high.set(select(is_less, high.get(), middle));
    end_loop();
    return low.get();
}

} // namespace weft::dynamic
