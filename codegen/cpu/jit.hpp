#pragma once

#include "codegen/cpu/abi.hpp"

#include <memory>
#include <string_view>

namespace weft::codegen::cpu {

/// A kernel's object code, linked into this process. Destroying the last copy unloads it.
class LoadedCode {
public:
    explicit LoadedCode(std::string_view object);

    Entry entry() const { return entry_; }

private:
    std::shared_ptr<void> library_;
    Entry entry_ = nullptr;
};

} // namespace weft::codegen::cpu
