#pragma once

// Umbrella header for the DSL and the runtime.
#include <weft/dsl.hpp>
#include <weft/dsl/source.hpp>
#include <weft/runtime/array.hpp>
#include <weft/runtime/cache.hpp>
#include <weft/runtime/device.hpp>
#include <weft/runtime/dlpack.hpp>
#include <weft/runtime/graph.hpp>
#include <weft/runtime/launch.hpp>
#include <weft/runtime/rows.hpp>
#include <weft/runtime/saved_graph.hpp>
#include <weft/runtime/stream.hpp>
#include <weft/runtime/tape.hpp>
