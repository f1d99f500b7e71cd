#pragma once

// The kernel language. <weft/weft.hpp> also includes the runtime that launches kernels.
#include <weft/dsl/arrays.hpp>
#include <weft/dsl/control.hpp>
#include <weft/dsl/functions.hpp>
#include <weft/dsl/gradient.hpp>
#include <weft/dsl/kernel.hpp>
#include <weft/dsl/matrices.hpp>
#include <weft/dsl/operators.hpp>
#include <weft/dsl/random.hpp>
#include <weft/dsl/reductions.hpp>
#include <weft/dsl/rotations.hpp>
#include <weft/dsl/structs.hpp>
