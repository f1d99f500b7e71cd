// The back ends are tested against an interpreter of the builder's output, so the builder needs an
// independent oracle: random programs that are both executed as C++ and traced.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/interpreter.hpp"

#include <weft/dsl/builder.hpp>

namespace weft::test {
namespace {

constexpr int variable_count = 6;

struct Statement {
    enum class Kind : std::uint8_t { Assign, If, Loop, Call, Break, Continue, Return };

    Kind kind = Kind::Assign;
    int a = 0;
    int b = 0;
    std::vector<Statement> body;
    std::vector<Statement> else_body;
};

using Kind = Statement::Kind;
using Program = std::vector<Statement>;

Program generate_program(Random& random, int depth, bool in_loop) {
    Program program(1 + random.draw_int(3));
    for (Statement& statement : program) {
        statement.kind = random.choose(std::array{Kind::Assign, Kind::Assign, Kind::Assign, Kind::If,
                                                  Kind::If, Kind::If, Kind::Loop, Kind::Loop, Kind::Call,
                                                  Kind::Break, Kind::Continue, Kind::Return});
        const bool has_body =
            statement.kind == Kind::If || statement.kind == Kind::Loop || statement.kind == Kind::Call;
        if (has_body ? depth == 0 : statement.kind != Kind::Return && !in_loop) {
            statement.kind = Kind::Assign;
        }
        statement.a = random.draw_int(variable_count);
        statement.b = random.draw_int(variable_count);
        if (has_body && depth > 0) {
            const bool is_body_in_loop =
                statement.kind == Kind::Loop || (in_loop && statement.kind == Kind::If);
            statement.body = generate_program(random, depth - 1, is_body_in_loop);
            statement.else_body =
                random.draw_bool(50) ? generate_program(random, depth - 1, is_body_in_loop) : Program();
        }
    }
    return program;
}

/// Executes `program` on the host. Returns the jump that terminated it, or `Assign` if it ran to completion.
Kind execute_program(const Program& program, std::vector<std::uint32_t>& v) {
    for (const Statement& s : program) {
        Kind jump = Kind::Assign;
        if (s.kind == Kind::Assign) {
            v[s.a] = (v[s.a] * 3) + v[s.b] + 1;
        } else if (s.kind == Kind::If) {
            jump = execute_program((v[s.a] & 2) == 0 ? s.body : s.else_body, v);
        } else if (s.kind == Kind::Loop) {
            for (std::uint32_t iterations_left = v[s.a] & 3;
                 iterations_left > 0 && jump != Kind::Break && jump != Kind::Return; --iterations_left) {
                jump = execute_program(s.body, v);
            }
            jump = jump == Kind::Return ? jump : Kind::Assign;
        } else if (s.kind == Kind::Call) {
            execute_program(s.body, v);
        } else {
            jump = s.kind;
        }
        if (jump != Kind::Assign) {
            return jump;
        }
    }
    return Kind::Assign;
}

void trace_program(const Program& program, std::vector<UInt>& v) {
    for (const Statement& s : program) {
        switch (s.kind) {
            case Kind::Assign: v[s.a] = v[s.a] * 3 + v[s.b] + 1; break;
            case Kind::If: {
                WEFT_IF ((v[s.a] & 2) == 0) {
                    trace_program(s.body, v);
                } else {
                    trace_program(s.else_body, v);
                }
                break;
            }
            case Kind::Loop:
                for ([[maybe_unused]] const Int iteration : range(Int(v[s.a] & 3))) {
                    trace_program(s.body, v);
                }
                break;
            case Kind::Call: Function([&] { trace_program(s.body, v); })(); break;
            case Kind::Break: WEFT_BREAK; break;
            case Kind::Continue: WEFT_CONTINUE; break;
            case Kind::Return: WEFT_RETURN(); break;
        }
    }
}

TEST_CASE("traced control flow matches native C++ on random programs") {
    for (int seed = 0; seed < 1500; ++seed) {
        Random random(seed);
        const Program program = generate_program(random, 4, false);
        std::vector<std::uint32_t> expected(variable_count);
        std::ranges::generate(expected, [&] { return random.draw_int(1000); });
        const auto initial = std::as_bytes(std::span(expected));
        std::vector<HostArgument> arguments{
            HostArray{{Scalar::U32}, {variable_count}, {initial.begin(), initial.end()}}};

        const Kernel kernel{"program", [&](Array<std::uint32_t> memory) {
            std::vector<UInt> v;
            v.reserve(variable_count);
            for (int k = 0; k < variable_count; ++k) {
                v.push_back(memory[k]);
            }
            Function([&] { trace_program(program, v); })();
            for (int k = 0; k < variable_count; ++k) {
                memory[k] = v[k];
            }
        }};
        interpret(*kernel.ir(), arguments, {});
        execute_program(program, expected);
        CAPTURE(seed);
        REQUIRE(have_same_bits(Scalar::U32, std::get<HostArray>(arguments[0]).bytes,
                               std::as_bytes(std::span(expected))));
    }
}

TEST_CASE("to_string prints structured SSA") {
    const Kernel kernel{"total(x, out)", [](Array<const float> x, Array<float> out) {
        Float sum = 0;
        for (const Int i : range(x.size())) {
            sum += x[i];
        }
        out[0] = sum;
    }};
    const std::string text = to_string(*kernel.ir());
    CHECK_THAT(text, has_substring("kernel total\n  x@0: array<const f32, 1>\n  out@1: array<f32, 1>\n"));
    CHECK_THAT(text, has_substring("%3: i32, %4: f32 = loop %5: i32, %6: f32 = %2, %0 {"));
    CHECK_THAT(text, has_substring("} else {\n      break %5, %6\n    }"));
    CHECK_THAT(text, !has_substring("load out"));
}

TEST_CASE("verify reports the violated invariant") {
    const Kernel kernel{"valid", [](Array<float> x) {
        WEFT_IF (x[0] > 0) {
            x[1] = x[0] * 2;
        }
    }};
    ir::Function function = *kernel.ir();
    const auto find_instr = [&](ir::Op op) -> ir::Instr& {
        ir::Instr* found = nullptr;
        ir::for_each_instr(function.body, [&](ir::Instr& instr) { found = instr.op == op ? &instr : found; });
        return *found;
    };
    const auto check_invalid = [&](const char* message) {
        CHECK_FAILS(InternalError, message, ir::verify(function));
    };
    SECTION("types") {
        find_instr(ir::Op::Mul).operands[1] = find_instr(ir::Op::Lt).result();
        check_invalid("wrong operand types");
    }
    SECTION("operand scope") {
        find_instr(ir::Op::Lt).operands[0] = find_instr(ir::Op::Mul).result();
        check_invalid("an operand is not in scope");
    }
    SECTION("single definition") {
        find_instr(ir::Op::Mul).results[0] = find_instr(ir::Op::Mul).operands[0];
        check_invalid("a value is defined twice");
    }
    SECTION("terminators") {
        function.body.instrs.pop_back();
        check_invalid("a block must end in its only terminator");
    }
    SECTION("jump targets") {
        find_instr(ir::Op::Yield).op = ir::Op::Break;
        check_invalid("jump target is not an enclosing loop");
    }
    SECTION("writes") {
        function.symbols[0].writable = false;
        check_invalid("the array is read-only");
    }
}

} // namespace
} // namespace weft::test
