#pragma once

#include <weft/dsl/var.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names

// WEFT_DETAIL_EACH expands `each(field)` for up to 64 names. Each preprocessor rescan expands one more.
#define WEFT_DETAIL_SCAN4(...)                                                                               \
    WEFT_DETAIL_SCAN(WEFT_DETAIL_SCAN(WEFT_DETAIL_SCAN(WEFT_DETAIL_SCAN(__VA_ARGS__))))
#define WEFT_DETAIL_SCAN16(...)                                                                              \
    WEFT_DETAIL_SCAN4(WEFT_DETAIL_SCAN4(WEFT_DETAIL_SCAN4(WEFT_DETAIL_SCAN4(__VA_ARGS__))))
#define WEFT_DETAIL_SCAN64(...)                                                                              \
    WEFT_DETAIL_SCAN16(WEFT_DETAIL_SCAN16(WEFT_DETAIL_SCAN16(WEFT_DETAIL_SCAN16(__VA_ARGS__))))
#define WEFT_DETAIL_SCAN(...) __VA_ARGS__
#define WEFT_DETAIL_PARENS ()
#define WEFT_DETAIL_RECURSE() WEFT_DETAIL_STEP
#define WEFT_DETAIL_STEP(each, field, ...)                                                                   \
    each(field) __VA_OPT__(WEFT_DETAIL_RECURSE WEFT_DETAIL_PARENS(each, __VA_ARGS__))
#define WEFT_DETAIL_EACH(each, ...) WEFT_DETAIL_SCAN64(WEFT_DETAIL_STEP(each, __VA_ARGS__))

#define WEFT_DETAIL_FIELD(field) Field{#field, type_descriptor<decltype(Host::field)>, offsetof(Host, field)},
#define WEFT_DETAIL_MEMBER(field) Var<decltype(Host::field)> field;
#define WEFT_DETAIL_INIT(field) , field(weft_cursor)
#define WEFT_DETAIL_VISIT(field) weft_visit(field);

/// Registers a plain struct for use in kernels and arrays: `WEFT_STRUCT(Particle, position, velocity, mass);`
/// It must appear in the global namespace and list every field in declaration order. `Var<Particle>` then has
/// the same fields.
#define WEFT_STRUCT(Name, ...)                                                                               \
    template <>                                                                                              \
    struct weft::detail::HostTraits<Name> {                                                                  \
        using Host = Name;                                                                                   \
        using Component = Name;                                                                              \
        static constexpr Field fields[]{WEFT_DETAIL_EACH(WEFT_DETAIL_FIELD, __VA_ARGS__)};                   \
        static constexpr Record record{#Name, fields, sizeof(Name), alignof(Name)};                          \
        static constexpr Type type{record};                                                                  \
        static_assert(has_sorted_offsets(record), "WEFT_STRUCT must list fields in declaration order");      \
        /* Fails to compile if a field is omitted, because kernels would not copy it. */                     \
        static void check_field_count(const Name& weft_host) {                                               \
            [[maybe_unused]] const auto& [__VA_ARGS__] = weft_host;                                          \
        }                                                                                                    \
    };                                                                                                       \
    template <>                                                                                              \
    struct weft::detail::Members<Name> : weft::detail::EmptyBase {                                           \
        using Host = Name;                                                                                   \
        explicit Members(ComponentCursor& weft_cursor)                                                       \
            : EmptyBase() WEFT_DETAIL_EACH(WEFT_DETAIL_INIT, __VA_ARGS__) {}                                 \
        template <class Visit>                                                                               \
        void for_each_member(const Visit& weft_visit) const {                                                \
            WEFT_DETAIL_EACH(WEFT_DETAIL_VISIT, __VA_ARGS__)} WEFT_DETAIL_EACH(WEFT_DETAIL_MEMBER,           \
                                                                               __VA_ARGS__)                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(default)

namespace weft::detail {

/// The first entry of the member initializer list, so that each field's initializer can start with a comma.
struct EmptyBase {};

constexpr bool has_sorted_offsets(const Record& record) {
    for (std::size_t k = 1; k < record.fields.size(); ++k) {
        if (record.fields[k].offset < record.fields[k - 1].offset) {
            return false;
        }
    }
    return true;
}

} // namespace weft::detail

#pragma GCC visibility pop
