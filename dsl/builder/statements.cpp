// Branches and loops over dynamic values.

#include <weft/dsl/builder.hpp>
#include <weft/dsl/builtins.hpp>

#include <limits>

namespace weft::dynamic {

using ir::Builder;

void begin_if(const Value& condition, Location location) {
    Builder::current(location).begin_if(condition.as(Scalar::Bool).id(), location);
}

void begin_else() {
    Builder::current().begin_else();
}

void end_if() {
    Builder::current().end_if();
}

void begin_loop(Location location) {
    Builder::current(location).begin_loop(location);
}

void end_loop() {
    Builder::current().end_loop();
}

void continue_while(const Value& condition) {
    begin_if(condition);
    begin_else();
    Builder::current().break_loop({});
    end_if();
}

Value begin_range(const Value& start, const Value& stop, int step, Location location) {
    if (step == 0) {
        throw TraceError(location, "a range cannot have a step of 0");
    }
    const Variable next_counter(start.as(Scalar::I32));
    begin_loop(location);
    const Value counter = next_counter.get();
    continue_while(step > 0 ? counter < stop : counter > stop);

    // Incrementing before the body gives every `continue` the same next value, so a uniform counter remains
    // uniform. For |step| > 1 the increment saturates, because overflow could skip past `stop`.
    using Limits = std::numeric_limits<int>;
    const Value clamped_counter = step > 1    ? min(counter, Limits::max() - step)
                                  : step < -1 ? max(counter, Limits::min() - step)
                                              : counter;
    next_counter.set(clamped_counter + step);
    return counter;
}

Value begin_range(const Value& start, const Value& stop, const Value& step, Location location) {
    // A 64-bit counter cannot overflow and skip past `stop` for any 32-bit `step`.
    const Value stride = convert(step.as(Scalar::I32), Scalar::I64);
    const Value end = convert(stop.as(Scalar::I32), Scalar::I64);
    const Variable next_counter(convert(start.as(Scalar::I32), Scalar::I64));
    begin_loop(location);
    const Value counter = next_counter.get();
    continue_while(select(stride > 0, counter < end, (stride < 0) & (counter > end)));
    next_counter.set(counter + stride);
    return convert(counter, Scalar::I32);
}

} // namespace weft::dynamic
