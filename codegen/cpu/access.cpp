#include "codegen/cpu/access.hpp"

namespace weft::codegen::cpu {

using llvm::Value;

llvm::Type* get_memory_type(LaneBuilder& builder, Scalar type) {
    return type == Scalar::Bool ? builder.getInt8Ty() : builder.get_scalar_type(type);
}

Value* Access::emit_address(LaneBuilder& builder, Value* element_offset, int component, Value* lane) const {
    llvm::Type* type = get_memory_type(builder, scalar);
    if (plane_stride != nullptr) {
        Value* start = builder.CreateGEP(
            type, base, builder.CreateMul(plane_stride, builder.getInt32(first + component)));
        return builder.CreateGEP(type, start, element_offset);
    }
    llvm::Type* unit = local ? llvm::ArrayType::get(type, builder.width()) : type;
    Value* start = builder.CreateGEP(llvm::ArrayType::get(unit, pitch), base,
                                     {element_offset, builder.getInt32(first + component)});
    return local && lane != nullptr ? builder.CreateGEP(type, start, lane) : start;
}

LaneBuilder::Values to_memory_vectors(LaneBuilder& builder, llvm::ArrayRef<Lanes> values) {
    LaneBuilder::Values vectors;
    for (const Lanes& lanes : values) {
        Value* vector = builder.to_vector(lanes);
        vectors.push_back(
            lanes.type == Scalar::Bool
                ? builder.CreateZExt(builder.to_i1(vector), builder.to_vector_type(builder.getInt8Ty()))
                : vector);
    }
    return vectors;
}

} // namespace weft::codegen::cpu
